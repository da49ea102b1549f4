import type { IncomingHttpHeaders } from 'node:http';

export type Api = 'chat' | 'responses' | 'anthropic';

/** A message as the model would read it, whatever the API. */
export interface SeenMessage {
  /** `operator` is a system or developer message within the conversation. */
  role: 'user' | 'operator' | 'assistant' | 'tool';
  text: string;
  /** On every assistant message that has any. */
  calls?: { id: string; name: string; input: any }[];
  /** The id of the call that a tool message answers. */
  call?: string;
  images?: number;
}

export interface SeenRequest {
  api: Api;
  /** With its query. */
  path: string;
  body: any;
  headers: IncomingHttpHeaders;
  system: string;
  tools: string[];
  messages: SeenMessage[];
  /** What the server counts as the input. */
  tokens: number;
  /** Resolves if the client hangs up before the response has ended. */
  closed: Promise<void>;
}

export interface Answer {
  text?: string;
  reasoning?: string;
  calls?: { name: string; input?: unknown; arguments?: string; id?: string }[];
  stop?: 'length' | 'refusal';
  /** `input` includes `cached`, and `output` includes `reasoning`. */
  usage?: { input: number; output: number; cached?: number; reasoning?: number };
  /** The reasoning and text are streamed, and the rest waits for this. */
  hold?: Promise<unknown>;
  /** Ends with no terminal event. */
  cut?: boolean;
}

export type Reply =
  | Answer
  | { status: number; body?: unknown; headers?: Record<string, string> }
  /** An object is sent as one event and a string as it is. An iterator that throws resets the connection. Nothing is added. */
  | { events: Iterable<object | string> | AsyncIterable<object | string> };

export interface ServerOptions {
  /** Behave as some Mistral servers do on the chat API. Each refusal is listed in `violations`. */
  refuseUserAfterTool?: boolean;
  /** Refuse a system or developer message within the conversation, on any API. Each refusal is listed in `violations`. */
  refuseOperatorRole?: boolean;
  /** The type of part in which the chat API takes a PDF. `file` by default, as OpenAI has it. */
  pdfPart?: 'file' | 'image_url' | 'document_url' | 'none';
  /** False takes any encrypted reasoning on the Responses API, for replies that a test writes itself. */
  checkSignatures?: boolean;
  /** False leaves `requests` empty, for long runs. */
  retain?: boolean;
}

/** An answer with everything filled in. */
export interface Script {
  text: string;
  reasoning: string;
  calls: { id: string; name: string; arguments: string }[];
  stop: Answer['stop'];
  usage: Required<NonNullable<Answer['usage']>>;
  /** Binds the reasoning to the request that it answers. */
  signature: string;
  serial: number;
}

export interface Dialect {
  system(body: any): string;
  tools(body: any): string[];
  messages(body: any): SeenMessage[];
  /** The conversation in the smallest pieces to which a later request may add, without cache breakpoints. */
  units(body: any): unknown[];
  /** Throws a `Violation`. */
  check(body: any, options: ServerOptions): void;
  errorBody(violation: { message: string; code?: string }): object;
  /** The events up to the end of the text, those of the calls, and the terminal ones. */
  stream(script: Script, body: any): [words: object[], calls: object[], end: (object | string)[]];
}
