import type { ThreadEvent } from '../../protocol/events.js';
import type { OpenCall, PendingSteer, Status } from '../../protocol/workflow.js';
import type { Marks } from '../terminal/event-line.js';
import { awaitsPerson, endsWait, waitBegunBy } from '../thread/waiting-calls.js';

/** A message that the model has not been given yet. Only a `steer` can be taken back. */
export interface UnreadMessage extends Marks {
  kind: 'sending' | 'steer' | 'prompt';
  text: string;
  from?: string;
}

export interface RunningCall {
  tool: string;
  progress: string;
  background?: boolean;
  deferred?: boolean;
}

/** What is still in progress in a thread. What has finished is printed and forgotten, so this does not grow. */
export class ChatState {
  /** The running turn. */
  turn: number | undefined;
  paused = false;
  stopping = false;
  closed = false;
  /** The model request under way. Its text is void if the request is made again. */
  request: { step: number; text: string; reasoning: string; retrying: boolean } | undefined;
  readonly waiting = new Map<string, UnreadMessage>();
  readonly calls = new Map<string, RunningCall>();
  readonly asks = new WaitingCalls();

  /** Adds what began before the events that were read. Later events may repeat it. */
  catchUp(status: Status, steers: PendingSteer[]): void {
    this.paused = status.paused;
    if (status.phase !== 'idle' && status.phase !== 'closed') this.turn = status.turn;
    for (const steer of steers) this.#waitAsSteer(steer);
    for (const { call, tool, state, background } of status.calls) {
      if (['queued', 'approval', 'question', 'finished'].includes(state)) continue;
      this.calls.set(call, { tool, progress: '', background, deferred: state === 'deferred' });
    }
    for (const call of status.calls.filter(awaitsPerson)) this.asks.add(call);
  }

  apply(event: ThreadEvent): void {
    this.asks.apply(event);
    switch (event.type) {
      case 'steer.queued':
        return this.#waitAsSteer(event);
      case 'steer.edited':
        // An edit does not change whose steer it is.
        return this.#wait(event.id, {
          from: event.from,
          ...this.waiting.get(event.id),
          kind: 'steer',
          text: event.text,
        });
      case 'steer.prompted':
        return this.#wait(event.id, { text: '', ...this.waiting.get(event.id), kind: 'prompt', urgent: false });
      case 'prompt.queued':
        return this.#wait(event.id, {
          ...this.waiting.get(event.id),
          kind: 'prompt',
          text: event.preview,
          from: event.from,
        });
      case 'steer.delivered':
        // Any request that was under way has been abandoned for this steer.
        this.request = undefined;
        return void this.waiting.delete(event.id);
      case 'steer.withdrawn':
      case 'steer.expired':
      case 'steer.rejected':
      case 'steer.undelivered':
      case 'prompt.rejected':
        return void this.waiting.delete(event.id);
      case 'turn.started':
        this.waiting.delete(event.id);
        return this.#reset(event.turn);
      case 'turn.resumed':
        this.paused = false;
        return this.#reset(event.turn);
      case 'turn.finished':
        return this.#reset(undefined);
      case 'thread.closed':
        this.#reset(undefined);
        this.closed = true;
        return;
      case 'turn.interrupted':
        this.stopping = true;
        return;
      case 'thread.paused':
      case 'thread.unpaused':
        this.paused = event.type === 'thread.paused';
        return;
      case 'model.started':
      case 'model.retrying':
        this.turn = event.turn;
        this.request = { step: event.step, text: '', reasoning: '', retrying: event.type === 'model.retrying' };
        return;
      case 'text.delta':
      case 'reasoning.delta':
        if (!this.request) return;
        this.request[event.type === 'text.delta' ? 'text' : 'reasoning'] += event.text;
        this.request.retrying = false;
        return;
      case 'model.finished':
        this.request = undefined;
        return;
      case 'tool.started':
        return void this.calls.set(event.call, { tool: event.tool, progress: '' });
      case 'tool.progress':
        return this.#change(event.call, { progress: event.text });
      case 'tool.backgrounded':
        return this.#change(event.call, { background: true });
      case 'tool.deferred':
        return this.#change(event.call, { deferred: true });
      case 'question.asked':
      case 'tool.finished':
        return void this.calls.delete(event.call);
    }
  }

  /** The turn has nothing to do but wait. */
  get awaitsBackground(): boolean {
    return !this.request && this.calls.size > 0 && [...this.calls.values()].every(({ background }) => background);
  }

  #change(call: string, change: Partial<RunningCall>): void {
    Object.assign(this.calls.get(call) ?? {}, change);
  }

  #waitAsSteer({ id, text, from, urgent, role, children }: Omit<PendingSteer, 'receivedAt'>): void {
    this.#wait(id, { kind: 'steer', text, from, urgent, role, children });
  }

  #wait(id: string, message: UnreadMessage): void {
    this.waiting.set(id, message);
  }

  #reset(turn: number | undefined): void {
    this.turn = turn;
    this.stopping = false;
    this.closed = false;
    this.request = undefined;
    this.calls.clear();
    this.asks.clear();
  }
}

/** A call that waits for a person. */
export interface WaitingCall extends OpenCall {
  /** The thread of the child agent that made it. */
  child?: string;
}

/** Calls that wait for a person, oldest first. Each stays the same object for as long as it waits. */
class WaitingCalls {
  #asks: WaitingCall[] = [];

  /** The oldest waiting call. Only one is shown at a time, so that it is clear what a reply is for. */
  get first(): WaitingCall | undefined {
    return this.#asks[0];
  }

  get size(): number {
    return this.#asks.length;
  }

  add(ask: WaitingCall): void {
    if (!this.#asks.some(({ call, child }) => call === ask.call && child === ask.child)) this.#asks.push(ask);
  }

  apply(event: ThreadEvent, child?: string): void {
    const begun = waitBegunBy(event);
    if (begun) this.add({ ...begun, child });
    else if (endsWait(event)) this.#asks = this.#asks.filter((ask) => ask.child !== child || ask.call !== event.call);
    else if (event.type === 'thread.closed') this.#asks = this.#asks.filter((ask) => ask.child !== child);
  }

  clear(): void {
    this.#asks = [];
  }
}
