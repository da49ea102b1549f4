import type { AssistantMessage, Message, ModelInput, ModelReply, ModelRequest } from '../../protocol/model.js';
import type { Listing } from '../catalogue.js';
import type { Endpoint, ProviderOptions, VendorName } from '../settings.js';

/** What differs between wire formats. A quirk is a way in which a server departs from its format. */
export interface Api<Client, Quirk extends string = never> {
  name: string;
  /** The window of a model that is not in the catalogue. */
  contextWindow: number;
  /** Whether a user message would cost the model its reasoning so far. */
  losesReasoningAtUser?(options: ProviderOptions<Client>): boolean;
  /** The output limit, for an API that requires one. */
  outputLimit?(options: ProviderOptions<Client>, listing: Listing | undefined): { tokens: number; origin: string };
  /** Loads the SDK. */
  connect(endpoint: Endpoint, client: Client | undefined): Promise<Send>;
  knownQuirks?(vendor: VendorName, model: string): Quirk[];
  /** The refusal messages that reveal a quirk of a server at an unknown address. */
  quirkSigns?: [Quirk, RegExp][];
  /** Whether a message in the operator's role may follow `previous`. Without this, it may stand anywhere. */
  operatorMayFollow?(previous: Message | undefined, system: string): boolean;
  /** Builds the request's body. Each message that is marked `operator` must go in that role. */
  buildBody(
    input: ThreadInput,
    options: ProviderOptions<Client>,
    quirks: ReadonlySet<Quirk>,
    listing?: Listing,
  ): object;
  createReader(onDelta: OnDelta): ReplyReader;
}

export type ThreadInput = ModelInput & Pick<ModelRequest, 'threadId'>;

/** Inserted between two messages that a server does not accept side by side. */
export const BRIDGE: AssistantMessage = { role: 'assistant', text: 'Go on.', calls: [] };

export type OnDelta = ModelRequest['onDelta'];

export type Send = (body: object, options: SendOptions) => Promise<Response>;

export interface SendOptions {
  signal: AbortSignal;
  headers: Record<string, string> | undefined;
  /** Sent in place of the body's own JSON. */
  body?: Buffer;
  maxRetries: 0;
  timeout: number;
}

export interface ReplyReader {
  /** Throws a `ServerFailure` for an event that reports one. */
  read(event: object): void;
  /** Called at `[DONE]`, and at the clean end of a response without it. */
  end?(marked: boolean): void;
  /** Whether the reply is whole, and nothing more of it can come. */
  readonly complete: boolean;
  reply(): ModelReply;
  /** If the server has only paused the reply, gets ready for the rest and returns true. */
  resume?(): boolean;
}

type TextKind = 'text' | 'reasoning';

/** Where a part lies in a reply's text or reasoning. `native` holds these, so that history has each word once. */
export type TextSpan = [start: number, end: number];

/** Gathers a reply's text and reasoning, and passes each piece on as it comes. */
export class ReplyText {
  text = '';
  reasoning = '';

  constructor(private readonly onDelta: OnDelta) {}

  add(type: TextKind, piece: unknown): void {
    if (typeof piece !== 'string' || !piece) return;
    this[type] += piece;
    this.onDelta({ type, text: piece });
  }

  /** Only passes the piece on: each API gathers its calls in its own way. */
  reportArguments(piece: unknown): void {
    if (typeof piece === 'string' && piece) this.onDelta({ type: 'arguments', text: piece });
  }

  /** Adds to a part, or starts one after `separator`, and returns the part's new span. */
  extend(type: TextKind, span: TextSpan | undefined, piece: unknown, separator = ''): TextSpan | undefined {
    if (typeof piece !== 'string' || !piece) return span;
    if (!span && this[type]) this.add(type, separator);
    const start = span?.[0] ?? this[type].length;
    this.add(type, piece);
    return [start, this[type].length];
  }
}

export function spanOf(whole: string | undefined, span: TextSpan | undefined): string {
  return span && whole ? whole.slice(...span).toWellFormed() : '';
}
