import type { ModelInput, ModelReply, ModelRequest } from '../../protocol/model.js';
import type { ProviderOptions } from '../provider-options.js';
import type { VendorName } from '../vendors.js';
import type { Endpoint } from './endpoint.js';

/** What differs between wire formats. A quirk is a way in which a server departs from its format. */
export interface Api<Client, Quirk extends string = never> {
  contextWindow: number;
  /** Loads the SDK. */
  connect(endpoint: Endpoint, client: Client | undefined): Promise<Send>;
  knownQuirks?(vendor: VendorName, model: string): Quirk[];
  /** The refusals by which a server at an unknown address shows a quirk. */
  quirkSigns?: [Quirk, RegExp][];
  buildBody(input: ModelInput, options: ProviderOptions<Client>, quirks: ReadonlySet<Quirk>): object;
  createReader(onDelta: OnDelta): ReplyReader;
}

export type OnDelta = ModelRequest['onDelta'];

export type Send = (body: object, options: SendOptions) => Promise<Response>;

export interface SendOptions {
  signal: AbortSignal;
  headers: Record<string, string> | undefined;
  maxRetries: 0;
  timeout: number;
}

export interface ReplyReader {
  /** Throws a `ServerFailure` for an event that reports one. */
  read(event: object): void;
  /** Called at `[DONE]`, and at the clean end of a response without it, by an API that has no last event of its own. */
  end?(marked: boolean): void;
  /** Whether the reply is whole, and nothing more of it can come. */
  readonly complete: boolean;
  reply(): ModelReply;
}
