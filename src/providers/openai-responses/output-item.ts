import type { ReplyText, Span } from '../wire/reply-text.js';
import type { NativeItem } from './native.js';

export interface WireItem {
  type?: string;
  id?: string;
  name?: string;
  arguments?: string;
  phase?: string | null;
  encrypted_content?: string | null;
  summary?: { text?: string }[] | null;
  content?: { text?: string; refusal?: string }[] | null;
}

/** One item of a reply. Its deltas, its closing event and the final response may each be all that a server sends. */
export class OutputItem {
  readonly wire: WireItem = {};
  arguments = '';
  refused = false;
  private span: Span | undefined;
  private readonly summary: Span[] = [];

  constructor(
    readonly type: string,
    readonly index: number | undefined,
    private readonly words: ReplyText,
  ) {}

  addText(piece: unknown): void {
    this.span = this.words.extend(this.type === 'message' ? 'text' : 'reasoning', this.span, piece, '\n\n');
  }

  addSummary(index: number, piece: unknown): void {
    const span = this.words.extend('reasoning', this.summary[index], piece, '\n\n');
    if (span) this.summary[index] = span;
  }

  describe(item: WireItem): void {
    Object.assign(this.wire, Object.fromEntries(Object.entries(item).filter(([, value]) => value)));
  }

  finish(item: WireItem): void {
    this.describe(item);
    this.arguments = item.arguments || this.arguments;
    this.refused ||= Boolean(item.content?.some((part) => part.refusal));
    for (const [index, part] of (item.summary ?? []).entries()) {
      if (!this.summary[index]) this.addSummary(index, part.text);
    }
    const whole = item.content?.map((part) => part.text ?? part.refusal ?? '').join('');
    this.addText(whole?.slice(this.span ? this.span[1] - this.span[0] : 0));
  }

  /** Nothing for what a server would refuse: blank text, and reasoning that it has neither stored nor encrypted. */
  toNative(withId: boolean): NativeItem | undefined {
    const { id, phase, encrypted_content: encrypted } = this.wire;
    const named = withId && id ? { id } : {};
    if (this.type === 'function_call') return { type: 'function_call', ...named };
    if (this.type === 'reasoning' && encrypted) {
      return { type: 'reasoning', ...named, encrypted, summary: this.summary.filter(Boolean) };
    }
    if (this.type !== 'message' || !this.span || !this.words.text.slice(...this.span).trim()) return undefined;
    return { type: 'message', ...named, span: this.span, ...(phase && { phase }) };
  }
}
