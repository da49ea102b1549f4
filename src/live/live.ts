import type { PayloadCodec } from '@temporalio/common';
import type { LiveEvent } from '../protocol/events.js';
import { chooseTransport } from './choose-transport.js';
import type { LiveListener } from './message.js';
import { Publisher } from './publisher.js';
import { Subscriber } from './subscriber.js';
import { Wire } from './wire.js';

export type { LiveListener } from './message.js';

export interface LiveOptions {
  namespace: string;
  /** Defaults to `MIDCOURSE_REDIS_URL`. Without one, events reach this user's processes on this machine. */
  redisUrl?: string;
  codecs?: PayloadCodec[];
}

export interface LivePublisher {
  /** Never throws or waits: what cannot be sent is dropped. */
  publish(threadId: string, runId: string, event: LiveEvent): void;
  /** Lets go of the text kept for late readers, once a model request is over. */
  end(threadId: string): void;
  close(): Promise<void>;
}

export interface LiveSubscriber {
  /** Resolves to the function that unsubscribes, soon, whether or not the channel is up. */
  subscribe(threadId: string, listener: LiveListener): Promise<() => void>;
  close(): Promise<void>;
}

/** One for each worker. */
export function createPublisher(options: LiveOptions): LivePublisher {
  return new Publisher(chooseTransport(options), new Wire(options.namespace, options.codecs));
}

/** One for each client. It holds connections only while it has listeners. */
export function createSubscriber(options: LiveOptions): LiveSubscriber {
  return new Subscriber(chooseTransport(options), new Wire(options.namespace, options.codecs));
}
