import type { UIMessageChunk } from 'ai';
import { entryOf } from '../../core/transcript.js';
import type { ThreadEvent } from '../../protocol/events.js';
import type { Entry, ReplyEntry, ReportEntry, ResultEntry } from '../../protocol/transcript.js';
import { parseJson } from '../../providers/wire/values.js';
import { type ChatGrant, mayDecide, shows } from './grant.js';

type Words = 'reasoning' | 'text';

/** `asked` awaits this caller's decision, and `held` awaits someone else's. */
type CallState = 'planned' | 'asked' | 'held' | 'decided' | 'running' | 'background' | 'finished';

/** One assistant message: turns entries and events into the chunks that `useChat` reads. */
export class Reply {
  readonly #grant: ChatGrant;
  readonly #calls = new Map<string, CallState>();
  /** What has been shown of the request that is under way. */
  #shown: Partial<Record<Words, string>> = {};
  #isStepOpen = false;

  constructor(grant: ChatGrant) {
    this.#grant = grant;
  }

  /** Whether nothing more will happen until this caller decides on a call. */
  get awaitsCaller(): boolean {
    const states = [...this.#calls.values()];
    return states.includes('asked') && !states.includes('running');
  }

  get hasBackground(): boolean {
    return [...this.#calls.values()].includes('background');
  }

  has(call: string): boolean {
    return this.#calls.has(call);
  }

  *event(event: ThreadEvent): Generator<UIMessageChunk> {
    switch (event.type) {
      case 'text.delta':
        return yield* this.#words('text', event.text);
      case 'reasoning.delta':
        return yield* this.#words('reasoning', event.text);
      case 'model.retrying':
        return yield* this.dropUnfinished();
      case 'tool.progress':
        return;
      case 'tool.started':
        if (this.has(event.call)) this.#calls.set(event.call, 'running');
        return;
      case 'approval.requested': {
        if (this.#calls.get(event.call) !== 'planned') return;
        const canDecide = mayDecide(this.#grant, event);
        this.#calls.set(event.call, canDecide ? 'asked' : 'held');
        return yield { ...approvalRequest(event.call), approvalDescriptor: { canDecide } };
      }
      case 'approval.decided': {
        const { call, tool, input, approved } = event;
        if (!this.#isWaiting(call)) return;
        this.#calls.set(call, 'decided');
        if (input) yield { type: 'tool-input-available', toolCallId: call, toolName: tool, input };
        return yield { type: 'tool-approval-response', approvalId: call, approved };
      }
      // A background call's result is shown as it comes, which may be before the model hears of it.
      case 'tool.finished':
        return yield* this.#result(event);
      default: {
        const entry = entryOf(event);
        if (entry) yield* this.entry(entry);
      }
    }
  }

  *entry(entry: Entry): Generator<UIMessageChunk> {
    if (entry.type === 'reply') yield* this.#step(entry);
    if (entry.type === 'result' || entry.type === 'report') yield* this.#result(entry);
    if (entry.type !== 'steer') return;
    yield* this.dropUnfinished();
    if (!shows(this.#grant, entry.role)) return;
    this.#isStepOpen = false;
    const providerMetadata = { midcourse: { role: entry.role ?? 'user' } };
    yield { type: 'steering-message', id: entry.id, parts: [{ type: 'text', text: entry.text, providerMetadata }] };
  }

  /** Removes the streamed text of an abandoned request, which the transcript does not keep either. */
  *dropUnfinished(): Generator<UIMessageChunk> {
    if (Object.keys(this.#shown).length > 0) yield { type: 'reset-step' };
    this.#shown = {};
  }

  *#openStep(): Generator<UIMessageChunk> {
    if (!this.#isStepOpen) yield { type: 'start-step' };
    this.#isStepOpen = true;
  }

  *#words(type: Words, delta: string): Generator<UIMessageChunk> {
    if (!delta || (type === 'reasoning' && !shows(this.#grant, type))) return;
    yield* this.#openStep();
    if (!this.#shown[type]) yield { type: `${type}-start`, id: type };
    this.#shown[type] = (this.#shown[type] ?? '') + delta;
    yield { type: `${type}-delta`, id: type, delta };
  }

  *#step(reply: ReplyEntry): Generator<UIMessageChunk> {
    yield* this.#openStep();
    for (const type of ['reasoning', 'text'] as const) {
      yield* this.#words(type, reply[type]?.slice(this.#shown[type]?.length) ?? '');
      if (this.#shown[type]) yield { type: `${type}-end`, id: type };
    }
    for (const { id, name, input } of reply.calls) {
      this.#calls.set(id, 'planned');
      yield { type: 'tool-input-available', toolCallId: id, toolName: name, input };
    }
    yield { type: 'finish-step' };
    this.#shown = {};
    this.#isStepOpen = false;
  }

  *#result({
    call,
    status,
    text,
  }: Pick<ResultEntry | ReportEntry, 'call' | 'status' | 'text'>): Generator<UIMessageChunk> {
    const state = this.#calls.get(call);
    if (!state || state === 'finished') return;
    if (status === 'denied' && state === 'planned') yield approvalRequest(call);
    // Supply the missing decision: a transcript holds no decisions, and a timeout or an interrupt records none.
    if (this.#isWaiting(call) || (status === 'denied' && state === 'planned')) {
      yield { type: 'tool-approval-response', approvalId: call, approved: status === 'ok' };
    }
    this.#calls.set(call, status === 'running' ? 'background' : 'finished');
    const toolCallId = call;
    if (status === 'denied') yield { type: 'tool-output-denied', toolCallId };
    else if (status === 'running') yield { type: 'tool-output-available', toolCallId, output: null, preliminary: true };
    else if (status === 'ok') yield { type: 'tool-output-available', toolCallId, output: outputOf(text) };
    else yield { type: 'tool-output-error', toolCallId, errorText: shows(this.#grant, 'errors') ? text : status };
  }

  #isWaiting(call: string): boolean {
    return this.#calls.get(call) === 'asked' || this.#calls.get(call) === 'held';
  }
}

function approvalRequest(call: string): Extract<UIMessageChunk, { type: 'tool-approval-request' }> {
  return { type: 'tool-approval-request', approvalId: call, toolCallId: call };
}

/** History has every result as text. */
function outputOf(text: string): unknown {
  return (/^[[{]/.test(text) ? parseJson(text) : undefined) ?? text;
}
