import { Context } from '@temporalio/activity';
import type { Attempt } from '../activities/attempts.js';
import { type Catalog, findTool } from '../activities/catalog.js';
import type { Activities } from '../activities/index.js';
import { type Loaded, ThreadCache } from '../activities/thread-cache.js';
import type { BuiltinTool } from '../agents/define-agent.js';
import { filesOf } from '../core/transcript.js';
import { inlineData, type Ledger, type Note } from '../embedded/ledger.js';
import type {
  ActivityInput,
  CompactInput,
  CompactResult,
  KeepResultInput,
  LoadAgentResult,
  RunToolInput,
  RunToolResult,
  TranscriptDelta,
} from '../protocol/activities.js';
import { NO_STORE, NOT_ON_THIS_WORKER } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import type { ModelFinished } from '../protocol/events.js';
import type { JsonObject } from '../protocol/json.js';
import { KEEP_RESULT } from '../protocol/names.js';
import { preview } from '../protocol/text.js';
import { CHANGES_MACHINE } from '../protocol/tool.js';
import type { Entry, Notes, PromptEntry, ReplyEntry, SteerEntry, SummaryEntry } from '../protocol/transcript.js';
import type { Store } from '../store/store.js';
import { READ_RESULT } from '../tools/read-result.js';
import { withoutWorkflowWords } from './workflow-words.js';

export interface GuardedRun {
  threadId: string;
  ledger: Ledger;
  /** Called when calls that were to run unattended begin to wait for approval. */
  onForeignInput(): void;
}

const NOT_ALLOWED =
  'Not run: this call, or its approval, did not come from the user who began this run. ' +
  'An approval counts only if that user sends it with midcourse.';
const ALREADY_STARTED = 'Not run again: this call was started before, and may have taken effect.';

/** The failures of a call that is left to another worker. */
const NOT_STARTED = [NOT_ON_THIS_WORKER, NO_STORE];

type Result = LoadAgentResult | ModelFinished | CompactResult | RunToolResult;

/**
 * Keeps other users of the machine from acting through a run on the embedded server, where they can send any signal,
 * start any activity and answer for any worker. Nothing from the server is trusted unless the run's ledger has it: a
 * call runs only if this worker's model asked for it, and this user gave any approval that it needs. Foreign input is
 * still delivered, but from then on a call that changes the machine needs approval.
 */
export class RunGuard {
  readonly #run: GuardedRun;
  readonly #catalog: Catalog;
  readonly #ledger: Ledger;
  readonly #inspected = new WeakSet<Entry | Definition>();
  #hasWarned = false;

  constructor(run: GuardedRun, catalog: Catalog) {
    this.#run = run;
    this.#catalog = catalog;
    this.#ledger = run.ledger;
  }

  /** A cache that checks everything a model is shown against the ledger. */
  cache(store: Store | undefined): ThreadCache {
    const inspect = <Item extends Entry | Definition>(items: Item[], isOwn: (item: Item) => boolean): void => {
      for (const item of items) {
        if (!this.#inspected.has(item)) this.#expect(isOwn(item));
        this.#inspected.add(item);
      }
    };
    const guard = this;
    return new (class extends ThreadCache {
      override async definition(attempt: Attempt, hash: string): Promise<Definition> {
        const definition = await super.definition(attempt, hash);
        inspect([definition], () => guard.#knows(contentOfDefinition(definition)));
        return definition;
      }

      override async transcript(attempt: Attempt, delta: TranscriptDelta): Promise<Loaded> {
        const loaded = await super.transcript(attempt, delta);
        inspect(loaded.entries, (entry) => guard.#isOwn(attempt.threadId, entry));
        return loaded;
      }
    })(store);
  }

  around(activities: Activities): Activities {
    const guarded = Object.entries(activities).map(([name, activity]) => [
      name,
      async (input: ActivityInput): Promise<Result> => {
        const threadId = Context.current().info.workflowExecution?.workflowId ?? '';
        const work = (): Promise<Result> => activity(input as never) as Promise<Result>;
        this.#expect(!input.context || this.#knows(input.context));
        this.#expect(linesOf((input as CompactInput).notes).every((line) => this.#knows(line)));
        if (name === KEEP_RESULT) this.#expect(this.#isOwnText((input as KeepResultInput).text));
        const result = await (name === 'default' ? this.#admit(threadId, input as RunToolInput, work) : work());
        return this.#witness(threadId, input, result);
      },
    ]);
    return Object.fromEntries(guarded);
  }

  async #admit(threadId: string, started: RunToolInput, work: () => Promise<Result>): Promise<Result> {
    const { turn, step, call, tool, input, context = {} } = started;
    const ledger = this.#ledger;
    const kept = Context.current().info.isLocal ? { input } : {};
    const ref = { type: 'tool.finished', turn, step, call, tool, trusted: true, ...kept } as const;
    const isApproved = ledger.has('asked', threadId, call, input) && ledger.has('approved', call);
    const isAllowed = isApproved || ledger.has('allowed', threadId, call, input);
    if (!isAllowed || !ledger.has('call', threadId, call, tool, context))
      return { ...ref, status: 'denied', text: NOT_ALLOWED };
    if (ledger.has('repeatable', threadId, call)) return work();
    if (ledger.has('started', threadId, call)) return { ...ref, status: 'unknown', text: ALREADY_STARTED };
    ledger.add(['started', threadId, call]);
    return work().catch((error: { type?: string }) => {
      if (NOT_STARTED.includes(error.type ?? '')) ledger.take('started', threadId, call);
      throw error;
    });
  }

  async #witness(threadId: string, input: ActivityInput, result: Result): Promise<Result> {
    if (result?.type === 'agent.changed') this.#learn(contentOfDefinition(result.definition));
    if (result?.type === 'transcript.compacted') this.#learn(contentOfSummary(result.summary));
    if (result?.type === 'tool.finished') this.#learn(result.text.trim(), ...inlineData(result.images));
    return result?.type === 'model.finished' ? this.#plan(threadId, input, result) : result;
  }

  async #plan(threadId: string, { agent, context = {} }: ActivityInput, reply: ModelFinished): Promise<ModelFinished> {
    this.#learn(
      contentOfReply(reply),
      reply.native?.data,
      reply.text.trim(),
      reply.outputProblem?.trim(),
      reply.objection?.text.trim(),
    );
    const calls = reply.calls.map(async (planned) => {
      const { id, name, input, problem } = planned;
      if (problem) {
        this.#learn(problem.trim());
        return planned;
      }
      const tool = await findTool(
        await this.#catalog.resolve({ agent, context, threadId, turn: reply.turn }, ['tools']),
        name,
      );
      // A tool that is not found may belong to a source that is down, so assume the worst. The exception is
      // `read_result`, which no agent lists.
      const changesMachine = tool ? CHANGES_MACHINE in tool : name !== READ_RESULT;
      const isHeld = changesMachine && !planned.needsApproval && this.#ledger.has('foreign');
      if (isHeld) this.#warn();
      const needsApproval = planned.needsApproval || isHeld || undefined;
      const notes: Note[] = [['call', threadId, id, name, context]];
      notes.push([needsApproval ? 'asked' : 'allowed', threadId, id, input]);
      if (tool?.idempotent || tool?.inline || !(changesMachine || needsApproval))
        notes.push(['repeatable', threadId, id]);
      const builtin = (tool as BuiltinTool | undefined)?.builtin?.kind;
      // Use the task as the hooks have left it.
      if (builtin === 'agent') notes.push(['task', id, String(((planned.argument as JsonObject) ?? input).task)]);
      if (builtin === 'agent' && !needsApproval) notes.push(['approved', id]);
      if (builtin === 'steerChild') notes.push(['sent', String(input.text), 'user']);
      if (builtin === 'notes') this.#learn(...linesOf(input as JsonObject & Partial<Notes>));
      // The call as the list of background calls shows it.
      notes.push(['content', `${name} ${preview(JSON.stringify(input))}`]);
      this.#ledger.add(...notes);
      return { ...planned, needsApproval };
    });
    return { ...reply, calls: await Promise.all(calls) };
  }

  #isOwn(threadId: string, entry: Entry): boolean {
    if (!inlineData(filesOf(entry)).every((data) => this.#knows(data))) return false;
    switch (entry.type) {
      case 'prompt':
      case 'steer':
        return this.#claim(threadId, entry);
      case 'reply':
        return this.#knows(contentOfReply(entry)) && (!entry.native || this.#knows(entry.native.data));
      case 'summary':
        return this.#knows(contentOfSummary(entry));
      default:
        return this.#isOwnText(entry.text);
    }
  }

  /** Whether a message is the user's own. Each sending counts once, so that nobody can replay the user's words. */
  #claim(threadId: string, { type, id, text, role }: PromptEntry | SteerEntry): boolean {
    const ledger = this.#ledger;
    // A fork has its source's messages under another id, and a steer can be passed on to children.
    const isShared = threadId === this.#run.threadId || type === 'steer';
    const shown: Note = ['shown', isShared ? '' : threadId, id, text, role ?? 'user'];
    if (ledger.has(...shown)) return true;
    // A child's thread id ends in the id of the call that started it.
    const call = threadId.slice(threadId.lastIndexOf('.') + 1);
    const isOwn =
      (ledger.has('approved', call) && ledger.take('task', call, text)) || ledger.take('sent', text, role ?? 'user');
    if (isOwn) ledger.add(shown);
    return isOwn;
  }

  #isOwnText(text: string): boolean {
    const rest = withoutWorkflowWords(text);
    return this.#knows(text.trim()) || this.#knows(rest) || rest.split('\n').every((line) => this.#knows(line.trim()));
  }

  #knows(content: unknown): boolean {
    return content === '' || this.#ledger.has('content', content);
  }

  #learn(...contents: unknown[]): void {
    this.#ledger.add(...contents.filter(Boolean).map((content): Note => ['content', content]));
  }

  #expect(isOwn: boolean): void {
    if (!isOwn && !this.#ledger.has('foreign')) this.#ledger.add(['foreign']);
  }

  #warn(): void {
    if (!this.#hasWarned) this.#run.onForeignInput();
    this.#hasWarned = true;
  }
}

function contentOfDefinition({ instructions, tools }: Definition): unknown {
  return [instructions, tools];
}

function contentOfReply({ id, text, reasoning, calls }: Omit<ReplyEntry, 'type'>): unknown {
  return [id, text, reasoning, calls.map((call) => [call.id, call.name, call.input])];
}

function contentOfSummary({ text, kept, notes }: Omit<SummaryEntry, 'type'>): unknown {
  return [text, kept.map((words) => words.text), linesOf(notes)];
}

function linesOf({ todos = [], notes = '' }: Partial<Notes> = {}): string[] {
  return [...todos.map(({ text }) => text), notes].flatMap((text) => text.split('\n')).map((line) => line.trim());
}
