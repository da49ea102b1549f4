import type { ReplyText } from '../wire/api.js';

const TAGS: [open: string, close: string][] = [
  ['<think>', '</think>'],
  ['<thought>', '</thought>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  // A server that has taken the reasoning out can leave its closing tag behind.
  ['</think>', ''],
];

const BARE_CLOSE = /(?:\n|(?=<\/think>\n))<\/think>\s*/;

/** The tags and white space that stood before and after the reasoning. */
export type Wrapping = [before: string, after: string];

/** Takes reasoning out of the content, for servers that leave it there. A tag counts only at the reply's start. */
export class ThinkTags {
  wrapping: Wrapping | undefined;
  private place: 'start' | 'opened' | 'inside' | 'closed' | 'answer' = 'start';
  private close = '';
  /** What may yet turn out to be a tag, or the white space beside one. */
  private held = '';

  /** `hasField` tells whether the server gives reasoning in a field too, of which the tags then hold a copy. */
  constructor(
    private readonly words: ReplyText,
    private readonly hasField: () => boolean,
  ) {}

  add(piece: unknown): void {
    if (typeof piece !== 'string') return;
    this.held += piece;
    if (this.place === 'start') this.readStart();
    if (this.place === 'opened') this.skipSpace(0, 'inside');
    if (this.place === 'inside') this.readInside();
    if (this.place === 'closed') this.skipSpace(1, 'answer');
    if (this.place === 'answer') this.words.add('text', this.take(this.held.length));
  }

  finish(): void {
    if (this.place === 'opened' || this.place === 'inside') this.add(this.close);
    this.words.add('text', this.take(this.held.length));
    if (this.hasField()) this.wrapping = undefined;
    else if (!this.wrapping) this.splitAtBareClose();
  }

  private readStart(): void {
    const start = this.held.trimStart();
    const [open, close] = TAGS.find(([tag]) => start.startsWith(tag)) ?? [];
    if (open) {
      this.wrapping = [this.take(this.held.length - start.length + open.length), ''];
      this.close = close ?? '';
      this.place = close ? 'opened' : 'closed';
    } else if (!TAGS.some(([tag]) => tag.startsWith(start))) {
      this.place = 'answer';
    }
  }

  private skipSpace(side: 0 | 1, next: 'inside' | 'answer'): void {
    (this.wrapping as Wrapping)[side] += this.take(this.held.length - this.held.trimStart().length);
    if (this.held) this.place = next;
  }

  private readInside(): void {
    const { held, close } = this;
    const at = held.indexOf(close);
    let end = at >= 0 ? at : Math.max(0, held.length - close.length);
    while (at < 0 && !close.startsWith(held.slice(end))) end++;
    const thought = this.take(held.slice(0, end).trimEnd().length);
    if (!this.hasField()) this.words.add('reasoning', thought);
    if (at < 0) return;
    (this.wrapping as Wrapping)[1] = this.take(at + close.length - thought.length);
    this.place = 'closed';
  }

  /**
   * Handles a closing tag without an opening one, which some templates write into the prompt. By then the reasoning has
   * already streamed as text.
   */
  private splitAtBareClose(): void {
    const { text, reasoning } = this.words;
    const found = reasoning ? null : BARE_CLOSE.exec(text);
    const before = text.slice(0, found?.index);
    const isInCode = before.split('```').length % 2 === 0;
    if (!found || isInCode || before.includes('<think>')) return;
    this.wrapping = ['<think>\n', found[0]];
    this.words.reasoning = before;
    this.words.text = text.slice(found.index + found[0].length);
  }

  private take(length: number): string {
    const taken = this.held.slice(0, length);
    this.held = this.held.slice(length);
    return taken;
  }
}
