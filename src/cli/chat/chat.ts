import { randomUUID } from 'node:crypto';
import type { Thread } from '../../client/index.js';
import { isMidcourseError, messageOf } from '../../protocol/errors.js';
import type { ThreadEvent } from '../../protocol/events.js';
import type { Image } from '../../protocol/model.js';
import type { Status } from '../../protocol/workflow.js';
import { readAttachment } from '../arguments.js';
import type { Marks } from '../terminal/event-line.js';
import type { ConnectedThread } from '../thread/command.js';
import { awaitsPerson, descendantsOf } from '../thread/waiting-calls.js';
import { reconnecting } from '../thread/watch.js';
import { endCall } from './end-call.js';
import { HELP, type Intent, lineOf } from './input.js';
import { askLines, entryLines, type Line, linesOf, notesLines } from './lines.js';
import { ChatState, type WaitingCall } from './state.js';

/** Rejoining reads the events of this many executions before the current one, and then only the transcript. */
const HISTORY_EXECUTIONS = 2;
const HISTORY_ENTRIES = 20;
const HISTORY_LINES = 60;

/** No event tells that a call cannot start, so the status is asked for after this much silence. */
const SILENCE_MS = 10_000;

export interface Display {
  /** Also called with no lines, when only the state has changed. */
  show(lines: Line[]): void;
  /** Returns a text to the input line. */
  giveBack(text: string): void;
  fail(error: unknown): void;
}

export interface Participant extends ConnectedThread {
  /** The agent, if the thread has yet to start. */
  agent: string | undefined;
  me: string | undefined;
}

/** Joins a thread to a display: events in, signals out. */
export class Chat {
  readonly state = new ChatState();
  /** The last waiting call that was printed in full. */
  #shownAsk: WaitingCall | undefined;
  readonly #participant: Participant;
  readonly #display: Display;
  readonly #left = new AbortController();
  /** By a steer's id, the id of the control that takes it back. */
  readonly #takingBack = new Map<string, string>();
  readonly #followed = new Set<string>();
  /** The files attached to the next message. */
  readonly #attached: Image[] = [];
  /** By their ids, the files of messages that may yet be taken back. */
  readonly #sentFiles = new Map<string, Image[]>();
  #outbox: Promise<unknown> = Promise.resolve();
  #isFollowing = false;
  #silence: NodeJS.Timeout | undefined;
  #shownBlock: string | undefined;

  constructor(participant: Participant, display: Display) {
    this.#participant = participant;
    this.#display = display;
  }

  /** Shows the thread's recent past, if it has one, and follows it from there. */
  join(): void {
    this.#inOrder(async () => {
      const { client, thread } = this.#participant;
      const { signal } = this.#left;
      let children: string[] = [];
      let after: string | undefined;
      const showPast = async (): Promise<void> => {
        let past: Line[] = [];
        let isFirst = after === undefined;
        for await (const event of thread.events({ after, from: HISTORY_EXECUTIONS, follow: false, signal })) {
          if (isFirst && 'cursor' in event) past = await this.#linesBefore(event.cursor);
          isFirst = false;
          past = [...past, ...this.#take(event)].slice(-HISTORY_LINES);
          if ('cursor' in event) after = event.cursor;
          if (event.type === 'child.started') children.push(event.threadId);
        }
        this.#show(past);
      };
      try {
        await showPast();
        const [status, steers] = await Promise.all([thread.status(), thread.pendingSteers()]);
        this.state.catchUp(status, steers);
        children = [];
        const descendants = await descendantsOf(client, status.calls);
        // The status may be ahead of the events, so catch up, or its calls would be shown twice.
        await showPast();
        if (status.notes?.todos.length) this.#show(notesLines(status.notes));
        this.#showBlock(status);
        for (const { thread: child, calls } of descendants) {
          for (const call of calls.filter(awaitsPerson)) this.state.asks.add({ ...call, child: child.id });
          this.#followChild(child.id);
        }
        for (const child of children) this.#followChild(child);
        this.#show([]);
      } catch (error) {
        if (isMidcourseError(error, 'thread-not-found')) return;
        if (!isMidcourseError(error, 'no-worker') && !isMidcourseError(error, 'thread-stuck'))
          return this.#display.fail(error);
        this.#show([{ kind: 'problem', text: error.message }]);
      }
      this.#follow(after);
    });
  }

  act(intent: Intent): void {
    const { thread, me: from } = this.#participant;
    const { turn } = this.state;
    switch (intent.type) {
      case 'send':
      case 'queue':
        return this.#send(intent.type === 'send' ? 'send' : 'prompt', intent.text, intent.marks);
      case 'cancel':
        return this.#inOrder(() => endCall(this.#participant, intent));
      case 'complete':
        return this.#inOrder(() => endCall(this.#participant, intent), intent.line);
      case 'attach':
        return this.#attach(intent.path);
      case 'answer':
        return this.#inOrder(
          () => this.#threadOf(intent.ask).answer(intent.ask.call, intent.text, { from }),
          intent.text,
        );
      case 'approve':
        return this.#inOrder(() => this.#threadOf(intent.ask).approve(intent.ask.call, { from }));
      case 'deny':
        return this.#inOrder(() => this.#threadOf(intent.ask).deny(intent.ask.call, { from, reason: intent.reason }));
      case 'interrupt':
        return this.#inOrder(() => thread.interrupt({ from, turn }));
      case 'pause':
        return this.#inOrder(() => thread.pause({ from }));
      case 'unpause':
        return this.#inOrder(() => thread.unpause({ from }));
      case 'back':
        return this.#takeBack();
      case 'help':
        return this.#show([{ kind: 'detail', text: HELP }]);
      case 'mistake':
        return this.#show([{ kind: 'problem', text: intent.problem }]);
    }
  }

  /** The id of the user's newest steer that can still be taken back. */
  get lastSteer(): string | undefined {
    return [...this.state.waiting].findLast(
      ([id, { kind, from }]) => kind === 'steer' && from === this.#participant.me && !this.#takingBack.has(id),
    )?.[0];
  }

  /** Resolves once all that was typed is durable, or has been reported as lost. */
  leave(): Promise<unknown> {
    this.#left.abort();
    clearInterval(this.#silence);
    return this.#outbox;
  }

  #attach(path: string): void {
    try {
      this.#show([filesLine(this.#attached.push(readAttachment(path)))]);
    } catch (error) {
      this.#show([{ kind: 'problem', text: `Not attached. ${messageOf(error)}` }]);
    }
  }

  async #linesBefore(before: string): Promise<Line[]> {
    const { thread, me } = this.#participant;
    try {
      const entries = await thread.transcript({ last: HISTORY_ENTRIES, before, from: 'oldest' });
      return entries.flatMap((entry) => entryLines(entry, me));
    } catch (error) {
      if (!isMidcourseError(error, 'store-unavailable')) throw error;
      return [{ kind: 'problem', text: error.message }];
    }
  }

  #askIfBlocked(): void {
    const { turn, paused, asks } = this.state;
    if (turn === undefined || paused || asks.first) return;
    // A lost worker or server is reported elsewhere.
    this.#participant.thread.status().then(
      (status) => this.#left.signal.aborted || this.#showBlock(status),
      () => {},
    );
  }

  #showBlock({ blocked }: Status): void {
    if (!blocked || blocked === this.#shownBlock) return;
    this.#shownBlock = blocked;
    this.#show([{ kind: 'problem', text: `waiting: ${blocked}` }]);
  }

  #send(how: 'send' | 'prompt', text: string, marks: Marks = {}): void {
    const { thread, agent, me: from } = this.#participant;
    const id = randomUUID();
    const images = this.#attached.length > 0 ? this.#attached.splice(0) : undefined;
    if (images) this.#sentFiles.set(id, images);
    this.state.waiting.set(id, { kind: 'sending', text, from, ...marks });
    this.#show([]);
    this.#inOrder(
      async () => {
        try {
          await thread[how](text, { id, agent, from, images, ...marks });
        } catch (error) {
          this.state.waiting.delete(id);
          if (images) this.#show([{ kind: 'problem', text: 'The files are no longer attached.' }]);
          throw error;
        }
        this.#follow(undefined);
      },
      lineOf(text, marks),
    );
  }

  #threadOf({ child }: WaitingCall): Thread {
    return child ? this.#participant.client.thread(child) : this.#participant.thread;
  }

  #takeBack(): void {
    const id = this.lastSteer;
    if (!id) return this.#show([{ kind: 'problem', text: 'You have no pending steer.' }]);
    const controlId = randomUUID();
    this.#takingBack.set(id, controlId);
    this.#inOrder(() =>
      this.#participant.thread.withdrawSteer(id, { from: this.#participant.me, controlId }).catch((error: unknown) => {
        this.#takingBack.delete(id);
        throw error;
      }),
    );
  }

  /** Signals arrive in the order in which they were typed. One that fails gives its `text` back. */
  #inOrder(send: () => Promise<unknown>, text?: string): void {
    this.#outbox = this.#outbox.then(send).catch((error: unknown) => {
      this.#show([{ kind: 'problem', text: `Not sent. ${messageOf(error)}` }]);
      if (text) this.#display.giveBack(text);
    });
  }

  #follow(after: string | undefined): void {
    if (this.#isFollowing) return;
    this.#isFollowing = true;
    if (!this.#left.signal.aborted) this.#silence = setInterval(() => this.#askIfBlocked(), SILENCE_MS).unref();
    this.#read(this.#participant.thread, after, (event) => this.#take(event));
  }

  /** Follows a child's approvals and questions. They hold up the parent, whose own events do not mention them. */
  #followChild(child: string): void {
    if (this.#followed.has(child)) return;
    this.#followed.add(child);
    this.#read(this.#participant.client.thread(child), undefined, (event) => {
      this.state.asks.apply(event, child);
      return event.type === 'approval.decided' || event.type === 'question.answered'
        ? linesOf(event, this.state, this.#participant.me)
        : [];
    });
  }

  #read(thread: Thread, after: string | undefined, take: (event: ThreadEvent) => Line[]): void {
    const { signal } = this.#left;
    const say = (text: string): void => this.#show([{ kind: 'problem', text }]);
    const read = async (): Promise<void> => {
      for await (const event of reconnecting(thread, { after, from: HISTORY_EXECUTIONS, signal }, say)) {
        this.#show(take(event));
        if (event.type === 'child.started') this.#followChild(event.threadId);
      }
    };
    read().catch((error: unknown) => signal.aborted || this.#display.fail(error));
  }

  #take(event: ThreadEvent): Line[] {
    this.#silence?.refresh();
    const lines = linesOf(event, this.state, this.#participant.me);
    // Only the thread knows whether the withdrawal came before the boundary.
    for (const [id, controlId] of this.#takingBack) {
      if (!('controlId' in event) || event.controlId !== controlId) continue;
      this.#takingBack.delete(id);
      const steer = this.state.waiting.get(id);
      if (event.type !== 'steer.withdrawn') continue;
      const files = this.#sentFiles.get(id);
      if (files) lines.push(filesLine(this.#attached.push(...files)));
      this.#display.giveBack(lineOf(steer?.text ?? '', steer));
    }
    if (event.type === 'turn.finished') this.#shownBlock = undefined;
    this.state.apply(event);
    for (const id of this.#sentFiles.keys()) if (!this.state.waiting.has(id)) this.#sentFiles.delete(id);
    return lines;
  }

  #show(lines: Line[]): void {
    const ask = this.state.asks.first;
    const asked = ask && ask !== this.#shownAsk ? askLines(ask) : [];
    this.#shownAsk = ask;
    this.#display.show([...lines, ...asked]);
  }
}

function filesLine(count: number): Line {
  return { kind: 'detail', text: `Files for your next message: ${count}.` };
}
