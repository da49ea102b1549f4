import type { DurableEvent, LiveEvent, ThreadEvent } from '../protocol/events.js';
import type { Position } from '../protocol/transcript.js';
import { type Message, sizeOf } from './message.js';
import { ShownReply } from './shown-reply.js';
import { BACKLOG } from './transport.js';

/** Decides which live events are shown, and where among the durable ones. */
export class Merger {
  private readonly replies = new Map<string, ShownReply>();
  private readonly calls = new Set<string>();
  /** Messages of steps and calls that are not open. Late ones, and other servers', stay until they are pushed out. */
  private readonly held = new Map<string, Message[]>();
  private heldSize = 0;

  durable(event: DurableEvent): ThreadEvent[] {
    switch (event.type) {
      case 'model.started': {
        const key = keyOf(event.runId, event);
        const reply = this.replies.get(key) ?? new ShownReply({ turn: event.turn, step: event.step });
        // The step may have started before in an execution that has since rolled over.
        const voided = [...this.replies.values()].flatMap((open) => open.restart('The step was started again.'));
        this.replies.clear();
        this.replies.set(key, reply);
        return [...voided, event, ...this.release(key)];
      }
      case 'model.finished': {
        const voided = this.replies.get(keyOf(event.runId, event))?.finish(event.text) ?? [];
        this.replies.clear();
        return [...voided, event];
      }
      case 'tool.started':
        this.calls.add(keyOf(event.runId, event));
        return [event, ...this.release(keyOf(event.runId, event))];
      case 'tool.finished':
        this.calls.delete(keyOf(event.runId, event));
        return [event];
      case 'turn.finished':
      case 'thread.closed':
        this.replies.clear();
        this.calls.clear();
        return [event];
      default:
        return [event];
    }
  }

  live(message: Message): LiveEvent[] {
    const { event, runId, offset } = message;
    const key = keyOf(runId, event);
    if (this.calls.has(key)) return [event];
    const reply = this.replies.get(key);
    if (!reply) {
      this.hold(key, message);
      return [];
    }
    if ('attempt' in event) return reply.add(event, offset);
    if (event.type === 'model.retrying') reply.restart(event.reason);
    return [event];
  }

  private hold(key: string, message: Message): void {
    const messages = this.held.get(key) ?? [];
    messages.push(message);
    this.held.set(key, messages);
    this.heldSize += sizeOf(message);
    for (const oldest of this.held.keys()) {
      if (this.heldSize <= BACKLOG) break;
      this.take(oldest);
    }
  }

  private release(key: string): LiveEvent[] {
    return this.take(key).flatMap((message) => this.live(message));
  }

  private take(key: string): Message[] {
    const messages = this.held.get(key) ?? [];
    this.held.delete(key);
    for (const message of messages) this.heldSize -= sizeOf(message);
    return messages;
  }
}

function keyOf(runId: string, { turn, step, call }: Position & { call?: string }): string {
  return JSON.stringify([runId, turn, step, call]);
}
