import { openCalls } from '../../core/transcript.js';
import type { ModelFinished } from '../../protocol/events.js';
import { isObject, type Json } from '../../protocol/json.js';
import type { Cue, Difference } from '../../protocol/rerun.js';
import { preview } from '../../protocol/text.js';
import type { CallOutcome, Entry, PlannedCall } from '../../protocol/transcript.js';
import { type Arrival, type Fate, type RunTurn, type Stretch, steersOf } from './run.js';

/** How strictly a rerun is held to its recording. */
export interface Strictness {
  /** What need not match: all arguments of a tool, `tool.argument`, `output`, or `output.field`. */
  ignore?: string[];
  /** An answer in other words is a difference too. */
  compareAnswers?: boolean;
}

interface RecordedCall extends Fate {
  planned: PlannedCall;
  /** The index of the stretch whose reply made the call. */
  place: number;
  /** The call's id in the rerun, once the rerun has made it. */
  madeAs?: string;
  isSettled?: boolean;
  /** The step at which the rerun moved on to later calls without making this one. */
  passedAt?: number;
}

/** The form of a call's id, which results and arguments can name. */
const CALL_ID = /\b[a-z][a-z\d]{8}\b/g;

/** Maps call ids between the recording and the rerun, across turns. */
export class CallIds {
  readonly #inRerun = new Map<string, string>();
  readonly #inRecording = new Map<string, string>();

  pair(recorded: string, rerun: string): void {
    this.#inRerun.set(recorded, rerun);
    this.#inRecording.set(rerun, recorded);
  }

  forRerun(text: string): string {
    return text.replace(CALL_ID, (id) => this.#inRerun.get(id) ?? id);
  }

  asRecorded(text: string): string {
    return text.replace(CALL_ID, (id) => this.#inRecording.get(id) ?? id);
  }
}

/**
 * Gives one turn of a rerun its cues, and notes where it departs from the recording. The rerun's place in the recording
 * is the latest step from which it has made a call, so a steer follows the same work however the calls are batched.
 */
export class Prompter {
  readonly differences: Difference[] = [];
  /** Why the rerun cannot go on. */
  stop: 'no-recording' | 'end-of-recording' | undefined;
  readonly #calls: RecordedCall[];
  readonly #byId = new Map<string, RecordedCall>();
  /** The recorded calls that the rerun has not made yet, by match key, oldest first. */
  readonly #unmade = new Map<string, RecordedCall[]>();
  /** The last stretch whose arrivals have been cued. */
  #place = -1;
  #step = 0;
  /** Reports of calls that the rerun has yet to make. */
  #early: Arrival[] = [];

  constructor(
    private readonly turn: RunTurn,
    private readonly fates: Map<string, Fate>,
    private readonly ids: CallIds,
    private readonly strictness: Strictness,
  ) {
    this.#calls = turn.stretches.flatMap((stretch, place) =>
      validCalls(stretch.reply).flatMap((planned) => {
        const fate = fates.get(planned.id);
        return fate?.isVoid ? [] : { ...fate, planned, place };
      }),
    );
    for (const call of this.#calls) {
      const key = this.#keyOf(call.planned.name, call.planned.input);
      this.#byId.set(call.planned.id, call);
      this.#unmade.set(key, [...(this.#unmade.get(key) ?? []), call]);
    }
  }

  /** The cues that start the turn. `opening` is used only if the recording begins in the middle of this turn. */
  begin(agent: string | undefined, opening: Entry[]): Cue[] {
    const { prompt, along, stretches } = this.turn;
    const cues: Cue[] = prompt
      ? [{ type: 'prompt', prompt, along }]
      : [{ type: 'continue', notice: stretches[0]?.notice }, ...this.#underWay(opening)];
    return [{ type: 'agent', agent: agent ?? this.turn.agent }, ...cues, ...this.#advanceTo(0), ...this.#ending()];
  }

  after(reply: ModelFinished): Cue[] {
    this.#step = reply.step;
    if (reply.calls.length === 0) return this.#afterAnswer(reply);
    const made = validCalls(reply).flatMap((call) => this.#match(call) ?? []);
    if (this.stop) return [{ type: 'close' }];
    const next = this.turn.stretches[this.#place + 1]?.reply;
    const hasStumbledToo = made.length === 0 && next?.calls.length && validCalls(next).length === 0;
    const place = Math.max(this.#place + (hasStumbledToo ? 1 : 0), ...made.map((call) => call.place));
    // Give invalid calls their results here. Otherwise they would get them last, after the arrivals.
    const refusals = reply.calls.flatMap(({ id, name, problem }): Cue[] =>
      problem ? [{ type: 'result', call: id, tool: name, outcome: { status: 'error', text: problem } }] : [],
    );
    return [...refusals, ...made.map((call) => this.#resultOf(call)), ...this.#advanceTo(place), ...this.#ending()];
  }

  /** Notes the remaining differences, once the rerun's turn has ended. */
  compareWith(played: RunTurn): void {
    if (this.stop === 'no-recording') return;
    const [recorded, rerun] = [this.turn.result, this.stop ? undefined : played.result];
    // If a fault or a limit cut the rerun short, listing the calls it never reached would only bury the cause.
    const isCutShort = !rerun || ![recorded?.status, 'completed'].includes(rerun.status);
    const isCutOff = (call: RecordedCall): boolean => isCutShort && call.place >= this.#place;
    for (const call of this.#calls.filter((each) => !each.madeAs && !isCutOff(each)))
      this.#note('missing-call', `It did not call ${describe(call.planned)}.`, call.passedAt);
    this.differences.sort((a, b) => a.step - b.step);
    if (!rerun) return;
    const delivered = new Set(steersOf(played).map(({ id }) => id));
    for (const { id, text } of steersOf(this.turn).filter((steer) => !isCutShort && !delivered.has(steer.id)))
      this.#note('missed-steer', `It ended before the steer ${id}: ${preview(text)}`);
    if (rerun.status !== (recorded?.status ?? 'completed')) {
      const text = `It ended as ${rerun.status}, and the recorded turn as ${recorded?.status ?? 'unfinished'}.`;
      return this.#note('status', [text, rerun.reason].filter(Boolean).join(' '));
    }
    if (!recorded) return;
    if (this.#keyOf('output', rerun.output) !== this.#keyOf('output', recorded.output)) {
      const [ours, theirs] = [rerun, recorded].map(({ output }) => preview(JSON.stringify(output) ?? 'none', 300));
      this.#note('output', `Its output is ${ours}, and was ${theirs}.`);
    } else if (this.strictness.compareAnswers && this.ids.asRecorded(rerun.text).trim() !== recorded.text.trim()) {
      this.#note('answer', 'It answered in other words.');
    }
  }

  #afterAnswer({ stop, outputProblem }: ModelFinished): Cue[] {
    const { stretches } = this.turn;
    const index = stretches.findIndex(
      ({ reply }, place) => place > this.#place && (reply?.calls.length === 0 || validCalls(reply).length > 0),
    );
    const recorded = stretches[index]?.reply;
    const cues = recorded?.calls.length === 0 ? this.#advanceTo(index) : [];
    if (recorded?.objection && stop === 'end' && !outputProblem)
      cues.push({ type: 'objection', objection: recorded.objection });
    const isWaiting = [...this.#byId.values()].some(({ madeAs, isSettled }) => madeAs && !isSettled);
    // A turn that waits for a background call is woken by whatever came next.
    const wakes = (): boolean => cues.some(({ type }) => type === 'steer' || type === 'report');
    while (isWaiting && !wakes() && this.#place < stretches.length - 1) cues.push(...this.#advanceTo(this.#place + 1));
    const isStuck = isWaiting && !wakes();
    const ending = isWaiting || wakes() || recorded?.objection ? this.#ending(isStuck) : [];
    return [...cues, ...ending];
  }

  /** The cues for calls that were made in the opening and have no result there. */
  #underWay(opening: Entry[]): Cue[] {
    const reported = new Set(opening.map((entry) => entry.type === 'report' && entry.call));
    const inBackground = opening.flatMap((entry) =>
      entry.type === 'result' && entry.status === 'running' && !reported.has(entry.call) ? entry : [],
    );
    const adopt = (planned: PlannedCall): RecordedCall => {
      const call = { ...this.fates.get(planned.id), planned, place: 0, madeAs: planned.id };
      this.#byId.set(planned.id, call);
      return call;
    };
    return [
      ...inBackground.map(({ call, tool }): Cue => {
        adopt({ id: call, name: tool, input: {} });
        return { type: 'background', call, tool };
      }),
      ...openCalls(opening).map((planned) => this.#resultOf(adopt(planned))),
    ];
  }

  #match(planned: PlannedCall): RecordedCall | undefined {
    const input = JSON.parse(this.ids.asRecorded(JSON.stringify(planned.input)));
    const call = this.#unmade.get(this.#keyOf(planned.name, input))?.shift();
    if (!call) {
      this.stop = 'no-recording';
      return void this.#note('unrecorded-call', `It called ${describe(planned)}, which has no recording.`);
    }
    if (call.place < this.#place) {
      const later = this.#calls.find(({ place, madeAs }) => madeAs && place > call.place && place <= this.#place);
      if (later) this.#note('order', `It called ${describe(planned)} after ${describe(later.planned)}, not before.`);
    }
    call.madeAs = planned.id;
    this.ids.pair(call.planned.id, planned.id);
    return call;
  }

  #resultOf(recorded: RecordedCall): Cue {
    const { madeAs: call = '', planned, provisional, outcome, notes } = recorded;
    const tool = planned.name;
    if (provisional) return { type: 'background', call, tool, provisional: this.ids.forRerun(provisional) };
    recorded.isSettled = true;
    if (outcome) return { type: 'result', call, tool, outcome: this.#forRerun(outcome), notes };
    this.stop ??= 'end-of-recording';
    return { type: 'close' };
  }

  /** The cues for all that arrived up to the end of that stretch. */
  #advanceTo(place: number): Cue[] {
    const passed: Stretch[] = this.turn.stretches.slice(this.#place + 1, place + 1);
    const left = this.turn.stretches.slice(Math.max(0, this.#place), place).flatMap(({ reply }) => validCalls(reply));
    for (const call of left.flatMap(({ id }) => this.#byId.get(id) ?? [])) call.passedAt = this.#step;
    this.#place = Math.max(this.#place, place);
    const arrivals = [...this.#early.splice(0), ...passed.flatMap((stretch) => stretch.arrivals)];
    const cues = arrivals.flatMap((arrival): Cue[] => {
      if (arrival.type === 'steer') return [arrival];
      const call = this.#byId.get(arrival.call);
      if (call && !call.madeAs) this.#early.push({ ...arrival, apart: undefined });
      if (!call?.madeAs || !call.outcome || call.isSettled) return [];
      call.isSettled = true;
      return [{ ...arrival, call: call.madeAs, tool: call.planned.name, outcome: this.#forRerun(call.outcome) }];
    });
    return passed.some(({ isResumed }) => isResumed) ? [{ type: 'resume' }, ...cues] : cues;
  }

  /**
   * The cue for an ending that came from outside: an interrupt or the time limit. The rerun must reach any other ending
   * itself.
   */
  #ending(isStuck = false): Cue[] {
    const { result, stretches } = this.turn;
    const last = stretches.length - 1;
    const hasCaughtUp = this.#place === last && this.#calls.every(({ place, madeAs }) => madeAs || place < last);
    if (!hasCaughtUp && !isStuck) return [];
    if (!result) {
      this.stop ??= 'end-of-recording';
      return [{ type: 'close' }];
    }
    const { status, reason } = result;
    const isFromOutside = status === 'interrupted' || (status === 'limit' && reason?.includes('maxDurationMs'));
    return isFromOutside || isStuck ? [{ type: 'end', status, reason }] : [];
  }

  #forRerun(outcome: CallOutcome): CallOutcome {
    return { ...outcome, text: this.ids.forRerun(outcome.text) };
  }

  /** A match key, equal for values that differ only in the order of their keys or in what is ignored. */
  #keyOf(name: string, value: Json | undefined): string {
    const ignored = this.strictness.ignore ?? [];
    const canonical = (part: Json | undefined, path: string): unknown => {
      if (Array.isArray(part)) return part.map((item) => canonical(item, path));
      if (!isObject(part)) return part;
      const keys = Object.keys(part).filter((key) => !ignored.includes(`${path}.${key}`));
      return { fields: keys.sort().map((key) => [key, canonical(part[key], `${path}.${key}`)]) };
    };
    return JSON.stringify([name, ignored.includes(name) || canonical(value, name)]);
  }

  #note(kind: Difference['kind'], text: string, step = this.#step): void {
    this.differences.push({ kind, turn: this.turn.number, step, text });
  }
}

/** An invalid call never ran, so it counts on neither side. */
function validCalls(reply: ModelFinished | undefined): PlannedCall[] {
  return reply?.calls.filter(({ problem }) => !problem) ?? [];
}

function describe({ name, input }: PlannedCall): string {
  return `${name} ${preview(JSON.stringify(input), 300)}`;
}
