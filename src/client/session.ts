import type { Client } from '@temporalio/client';
import type { LiveSubscriber } from '../live/live.js';

/** What all of one client's threads share. */
export interface Session {
  client: Client;
  taskQueue: string;
  uiUrl: string | undefined;
  /** Events in a page of history: as many as the connection's limit on message size allows. */
  pageSize: number;
  /** Loaded on first use, since most callers only send. */
  live(): Promise<LiveSubscriber>;
}

/** One thread on one server. */
export interface Address extends Session {
  threadId: string;
}

export interface Abortable {
  signal?: AbortSignal;
}
