import {
  fromPayloadsAtIndex,
  type LoadedDataConverter,
  type Payload,
  type SerializationContext,
} from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { GRPC, grpcCodeOf, isOversized } from '../../connection/failures.js';
import { MidcourseError } from '../../protocol/errors.js';
import { despiteThrottling, rpcOnce } from '../rpc.js';
import type { Abortable, HistorySource } from '../session.js';
import { retrieved } from './external-storage.js';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
export type Payloads = temporal.api.common.v1.IPayload[] | null | undefined;

/** The part of a session that is needed to decode a thread's payloads. Decoding needs no server. */
export interface Decoding {
  threadId: string;
  client: { options: { namespace: string; loadedDataConverter: LoadedDataConverter } };
}

const CLOSE_EVENT_ONLY = 2;

/**
 * A reader whose long polls are refused catches up without one after the first refusal, and then once in this many:
 * every few seconds.
 */
const REFUSALS_A_LOOK = 2;

export interface ReadOptions extends Abortable {
  /** Waits for new events until the thread closes. The default. */
  follow?: boolean;
}

/** One execution's history, a page at a time. No page is fetched twice. */
export class HistoryPages {
  readonly #session: HistorySource;
  readonly #signal: AbortSignal | undefined;
  readonly #request: temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryRequest;
  #largestPage: number;
  #ahead: Promise<HistoryEvent[]> | undefined;
  #isOver = false;
  #lastEventId = 0;

  constructor(session: HistorySource, runId: string, options: ReadOptions & { closeOnly?: boolean } = {}) {
    this.#session = session;
    this.#signal = options.signal;
    this.#largestPage = session.pageSize;
    this.#request = {
      namespace: session.client.options.namespace,
      execution: { workflowId: session.threadId, runId },
      waitNewEvent: options.follow,
      historyEventFilterType: options.closeOnly ? CLOSE_EVENT_ONLY : undefined,
    };
  }

  /** Undefined after the last page. */
  async next(size?: number): Promise<HistoryEvent[] | undefined> {
    const ahead = this.#ahead;
    this.#ahead = undefined;
    return ahead ?? (this.#isOver ? undefined : this.#fetch(size));
  }

  /** Starts fetching the next page. A failure is thrown only when that page is taken. */
  readAhead(): void {
    if (this.#ahead || this.#isOver) return;
    this.#ahead = this.#fetch();
    this.#ahead.catch(() => {});
  }

  async *rest(): AsyncGenerator<HistoryEvent> {
    for (let page = await this.next(); page; page = await this.next()) yield* page;
  }

  async #fetch(maximumPageSize = this.#largestPage): Promise<HistoryEvent[]> {
    const ask = (): Promise<HistoryEvent[]> => this.#ask(maximumPageSize);
    const poll = async (refusals: number): Promise<HistoryEvent[]> =>
      (refusals % REFUSALS_A_LOOK === 1 ? await this.#catchUp() : undefined) ?? ask();
    try {
      // A reader that waits for events is in no hurry, so it retries throttling without a time limit.
      if (this.#request.waitNewEvent) return await despiteThrottling(this.#session, poll, this.#signal, Infinity);
      return await despiteThrottling(this.#session, ask, this.#signal);
    } catch (error) {
      if (grpcCodeOf(error) === GRPC.notFound) throw expired(this.#session);
      if (!isOversized(error) || maximumPageSize === 1) throw error;
      this.#largestPage = 1;
      return this.#fetch();
    }
  }

  async #ask(maximumPageSize: number): Promise<HistoryEvent[]> {
    const { workflowService } = this.#session.client;
    const request = { ...this.#request, maximumPageSize };
    const page = await rpcOnce(this.#session, () => workflowService.getWorkflowExecutionHistory(request), this.#signal);
    // A copy, since the token is a view that would keep the whole response in memory.
    this.#request.nextPageToken = Uint8Array.from(page.nextPageToken ?? []);
    this.#isOver = !page.nextPageToken?.length;
    return this.#unseen(page.history?.events ?? []);
  }

  /**
   * Reads new events without a long poll. A server refuses long polls well before other requests, and may keep doing
   * so. Only a long poll can continue from the end of a page, so this reads from the start.
   */
  async #catchUp(): Promise<HistoryEvent[] | undefined> {
    const { namespace, execution, historyEventFilterType } = this.#request;
    const { workflowService } = this.#session.client;
    const describe = () => workflowService.describeWorkflowExecution({ namespace, execution });
    const { workflowExecutionInfo: info } = await rpcOnce(this.#session, describe, this.#signal);
    const [length, isClosed] = [Number(info?.historyLength), Boolean(info?.closeTime)];
    const closeOnly = historyEventFilterType === CLOSE_EVENT_ONLY;
    if (!isClosed && (closeOnly || length <= this.#lastEventId)) return undefined;
    const events: HistoryEvent[] = [];
    const pages = new HistoryPages(this.#session, execution?.runId ?? '', { signal: this.#signal, closeOnly });
    for await (const event of pages.rest()) {
      // Events beyond `length` may belong to a workflow task that is never recorded.
      if (Number(event.eventId) > this.#lastEventId && Number(event.eventId) <= length) events.push(event);
    }
    this.#isOver = isClosed;
    return this.#unseen(events);
  }

  #unseen(events: HistoryEvent[]): HistoryEvent[] {
    const unseen = events.filter(({ eventId }) => Number(eventId) > this.#lastEventId);
    this.#lastEventId = Number(unseen.at(-1)?.eventId ?? this.#lastEventId);
    return unseen;
  }
}

export function historyOf(session: HistorySource, runId: string, options?: ReadOptions): AsyncGenerator<HistoryEvent> {
  return new HistoryPages(session, runId, options).rest();
}

/** Waits for an execution to close. */
export async function closeEventOf(
  session: HistorySource,
  runId: string,
  signal: AbortSignal | undefined,
): Promise<HistoryEvent> {
  for await (const event of new HistoryPages(session, runId, { closeOnly: true, follow: true, signal }).rest())
    return event;
  throw expired(session);
}

function expired({ threadId }: HistorySource): MidcourseError {
  const message = `That part of the thread ${JSON.stringify(threadId)} is older than the namespace's retention, and has been deleted. Read from "oldest" to get what remains.`;
  return new MidcourseError('history-expired', message);
}

/** Decodes the first payload as the SDK encoded it, since a codec may choose its key by the workflow or the activity. */
export async function decode<T>(
  { client, threadId }: Decoding,
  payloads: Payloads,
  { activity }: { activity?: { activityId: string | undefined; isLocal: boolean } } = {},
): Promise<T> {
  const owner = { namespace: client.options.namespace, workflowId: threadId };
  const context: SerializationContext = activity
    ? { type: 'activity', ...owner, ...activity }
    : { type: 'workflow', ...owner };
  const { payloadCodecs, payloadConverter, externalStorage } = client.options.loadedDataConverter;
  const throughCodecs = async (encoded: Payload[]): Promise<Payload[]> => {
    for (const codec of payloadCodecs.toReversed()) encoded = await codec.decode(encoded, context);
    return encoded;
  };
  const [stored] = payloads ?? [];
  const decoded = stored && (await throughCodecs(await retrieved(stored, externalStorage, throughCodecs)));
  return fromPayloadsAtIndex<T>(payloadConverter, 0, decoded, context);
}

/** All of a workflow's arguments. */
export function decodeAll(session: Decoding, payloads: Payloads): Promise<unknown[]> {
  return Promise.all((payloads ?? []).map((payload) => decode(session, [payload])));
}
