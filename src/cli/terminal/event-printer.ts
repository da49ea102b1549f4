import type { ThreadEvent } from '../../protocol/events.js';
import { eventLine } from './event-line.js';
import { safeText } from './text.js';

/** The model's text is indented, so that it cannot pass for our own lines. */
const MARGINS = { text: '  ', reasoning: '  ~ ' };

/** Writes events as lines, and the model's words as they arrive. */
export class EventPrinter {
  /** The text of the last reply that was shown whole. */
  lastReply: string | undefined;
  readonly #stream: NodeJS.WritableStream;
  /** The background calls whose results the model has yet to get. */
  readonly #background = new Set<string>();
  #streamed = '';
  /** The kind of words on the unfinished line. */
  #open: keyof typeof MARGINS | undefined;

  constructor(stream: NodeJS.WritableStream) {
    this.#stream = stream;
  }

  show(event: ThreadEvent): void {
    if (event.type === 'reasoning.delta') this.#words('reasoning', event.text);
    else if (event.type === 'text.delta') {
      this.#words('text', event.text);
      this.#streamed += event.text;
    } else if (event.type === 'model.finished') {
      this.#words('text', event.text.slice(this.#streamed.length));
      this.endLine();
      this.lastReply = event.text;
    }
    if (event.type.startsWith('model.')) this.#streamed = '';
    if (event.type === 'tool.backgrounded') this.#background.add(event.call);
    else if (event.type === 'tool.reported') this.#background.delete(event.call);
    else if (event.type === 'turn.finished') this.#background.clear();
    const line = this.beginsWait(event) ? 'the turn waits for its calls in the background' : eventLine(event);
    if (!line) return;
    this.endLine();
    this.#stream.write(`${line}\n`);
  }

  /** A reply with no calls does not end a turn that has calls in the background. */
  protected beginsWait(event: ThreadEvent): boolean {
    return event.type === 'model.finished' && event.calls.length === 0 && this.#background.size > 0;
  }

  endLine(): void {
    if (this.#open) this.#stream.write('\n');
    this.#open = undefined;
  }

  #words(kind: keyof typeof MARGINS, text: string): void {
    for (const piece of safeText(text).match(/[^\n]*\n|[^\n]+/g) ?? []) {
      if (this.#open !== kind) this.endLine();
      this.#stream.write(this.#open || piece === '\n' ? piece : MARGINS[kind] + piece);
      this.#open = piece.endsWith('\n') ? undefined : kind;
    }
  }
}
