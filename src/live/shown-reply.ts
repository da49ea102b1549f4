import type { LiveEvent } from '../protocol/events.js';
import type { Position } from '../protocol/transcript.js';
import type { Delta } from './message.js';

/** What a reader has been shown of one step's reply: always a gapless prefix of a single attempt. */
export class ShownReply {
  private readonly voided = new Set<string>();
  private attempt?: string;
  /** Of text and reasoning together, as offsets are. */
  private length = 0;
  private text = '';

  constructor(private readonly position: Position) {}

  /** The events to show for a delta. */
  add(delta: Delta, offset: number): LiveEvent[] {
    if (this.voided.has(delta.attempt)) return [];
    const events = delta.attempt === this.attempt ? [] : this.restart('The request was made again.');
    this.attempt = delta.attempt;
    const text = offset <= this.length ? delta.text.slice(this.length - offset) : '';
    if (text === '') return events;
    this.length += text.length;
    if (delta.type === 'text.delta') this.text += text;
    return [...events, { ...delta, text }];
  }

  /** Voids the current attempt. Returns the event that says so, if any of it was shown. */
  restart(reason: string): LiveEvent[] {
    const wasShown = this.length > 0;
    if (this.attempt !== undefined) this.voided.add(this.attempt);
    this.attempt = undefined;
    this.length = 0;
    this.text = '';
    return wasShown ? [{ type: 'model.retrying', ...this.position, reason }] : [];
  }

  /** The reply may come from an attempt of which the reader heard nothing. */
  finish(text: string): LiveEvent[] {
    return text.startsWith(this.text) ? [] : this.restart('The reply differs from the text streamed so far.');
  }
}
