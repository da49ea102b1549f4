import { addUsage, NO_USAGE } from '../../core/usage.js';
import type { Definition } from '../../protocol/definition.js';
import type { Fact, ModelFinished } from '../../protocol/events.js';
import type { CuedSteer, RunOutline, StepOutline, TurnOutline } from '../../protocol/rerun.js';
import type { TurnResult, Usage } from '../../protocol/result.js';
import { sumOf } from '../../protocol/text.js';
import type { CallOutcome, Notes, PromptEntry } from '../../protocol/transcript.js';

/** What a request delivered beside the results of a batch. */
export type Arrival = (CuedSteer & { type: 'steer' }) | { type: 'report'; call: string; apart?: boolean };

/** A reply with all that followed it, up to the next. A turn's first stretch has no reply. */
export interface Stretch {
  reply?: ModelFinished;
  arrivals: Arrival[];
  /** The runtime's objection to the previous answer. */
  notice?: string;
  isResumed?: boolean;
}

export interface RunTurn {
  number: number;
  agent: string | undefined;
  /** Absent if the events begin later in the turn. */
  prompt?: Omit<PromptEntry, 'type'>;
  /** The steers that came ahead of the prompt. */
  along: CuedSteer[];
  stretches: Stretch[];
  result?: TurnResult;
}

/** What became of a call. */
export interface Fate {
  provisional?: string;
  outcome?: CallOutcome;
  /** The agent's notes after the call. */
  notes?: Notes;
  /** The call was skipped for a steer that the rerun leaves out, so its outcome means nothing. */
  isVoid?: boolean;
}

/** A thread's events, grouped by turn and step. The recording and the rerun are each read into a `Run`. */
export class Run {
  readonly turns: RunTurn[] = [];
  readonly fates = new Map<string, Fate>();
  readonly summaries: string[] = [];
  /** The definitions seen in events, oldest first. */
  readonly definitions: Definition[] = [];
  readonly #urgent = new Set<string>();
  #agent: string | undefined;
  #notes: Notes | undefined;
  #usage: Usage = NO_USAGE;

  constructor(agent?: string) {
    this.#agent = agent;
  }

  get definition(): Definition | undefined {
    return this.definitions.at(-1);
  }

  add(fact: Fact): void {
    if ('usage' in fact) this.#usage = addUsage(this.#usage, fact.usage);
    switch (fact.type) {
      case 'agent.changed': {
        this.definitions.push(fact.definition);
        this.#agent = fact.definition.name;
        const turn = this.turns.at(-1);
        if (turn && !turn.result) turn.agent = this.#agent;
        return;
      }
      case 'steer.queued':
        if (fact.urgent) this.#urgent.add(fact.id);
        return;
      case 'steer.kept':
        return void this.#urgent.delete(fact.id);
      case 'steer.delivered': {
        const { id, text, from, role, images, earlier, apart } = fact;
        const urgent = this.#urgent.has(id) || undefined;
        this.#latest(fact.turn).arrivals.push({ type: 'steer', id, text, from, role, images, earlier, apart, urgent });
        return;
      }
      case 'turn.started': {
        const { id, text, from, role, images } = fact;
        const along = this.#latest(fact.turn).arrivals.splice(0);
        Object.assign(this.#turn(fact.turn), { prompt: { id, text, from, role, images }, along });
        return;
      }
      case 'turn.resumed':
        this.#turn(fact.turn).result = undefined;
        this.#latest(fact.turn).isResumed = true;
        return;
      case 'turn.finished':
        this.#turn(fact.turn).result = fact.result;
        return;
      case 'model.finished':
        this.#usage = addUsage(this.#usage, fact.wasted ?? NO_USAGE);
        this.#turn(fact.turn).stretches.push({ reply: { ...fact, native: undefined, sent: undefined }, arrivals: [] });
        return;
      case 'output.invalid':
        this.#latest(fact.turn).notice = fact.text;
        return;
      case 'transcript.compacted':
        return void this.summaries.push(fact.summary.text);
      case 'notes.changed':
        this.#notes = fact.notes;
        return;
      case 'tool.backgrounded':
        return this.#learn(fact.call, { provisional: fact.text });
      case 'tool.finished':
        this.#learn(fact.call, { outcome: outcomeOf(fact), notes: this.#notes });
        this.#notes = undefined;
        return;
      case 'tool.reported':
        this.#learn(fact.call, { outcome: outcomeOf(fact) });
        this.#latest(fact.turn).arrivals.push({ type: 'report', call: fact.call, apart: fact.apart });
    }
  }

  outline(): RunOutline {
    const turns = this.turns.map(outlineOf);
    const replies = this.turns.flatMap(repliesOf);
    return {
      agents: [...new Set(this.turns.flatMap(({ agent }) => agent ?? []))],
      models: [...new Set(replies.map(({ route }) => route.model))],
      steps: sumOf(turns, ({ steps }) => steps.length),
      usage: this.#usage,
      turns,
    };
  }

  #learn(call: string, fate: Fate): void {
    this.fates.set(call, { ...this.fates.get(call), ...fate });
  }

  #turn(number: number): RunTurn {
    if (this.turns.at(-1)?.number !== number)
      this.turns.push({ number, agent: this.#agent, along: [], stretches: [{ arrivals: [] }] });
    return this.turns.at(-1) as RunTurn;
  }

  #latest(turn: number): Stretch {
    return this.#turn(turn).stretches.at(-1) as Stretch;
  }
}

/** Without `whole`, which refers to the recorded thread's part of the store. */
function outcomeOf({ status, text, images, trusted }: CallOutcome): CallOutcome {
  return { status, text, images, trusted };
}

export function repliesOf({ stretches }: RunTurn): ModelFinished[] {
  return stretches.flatMap(({ reply }) => reply ?? []);
}

export function steersOf({ along, stretches }: RunTurn): CuedSteer[] {
  return [...along, ...stretches.flatMap(({ arrivals }) => arrivals.filter((arrival) => arrival.type === 'steer'))];
}

function outlineOf(turn: RunTurn): TurnOutline {
  const { number, prompt, along, stretches, result } = turn;
  const steps = repliesOf(turn).map(({ step, text, calls }, index): StepOutline => {
    const steers = steersOf({ ...turn, along: index === 0 ? along : [], stretches: stretches.slice(index, index + 1) });
    return {
      step,
      steers: steers.map(({ id, text, role }) => ({ id, text, role })),
      text,
      calls: calls.map(({ name, input, problem }) => ({ tool: name, input, problem })),
    };
  });
  const { status = 'unfinished', text = steps.at(-1)?.text ?? '', output, reason } = result ?? {};
  return { turn: number, prompt: prompt?.text, status, text, output, reason, steps };
}
