import { EventEmitter } from 'node:events';
import type { Transport } from './transport.js';

const hub = new EventEmitter().setMaxListeners(0);

/** Reaches this process alone. For Windows, and wherever there is no private folder for sockets. */
export function processTransport(scope: string): Transport {
  return {
    sender(onMissed) {
      hub.on(scope, onMissed);
      return {
        hasReaders: (channel) => hub.listenerCount(scope + channel) > 0,
        send: (channel, line) => void hub.emit(scope + channel, channel, line),
        close: async () => void hub.off(scope, onMissed),
      };
    },
    receiver(onLine) {
      const channels = new Set<string>();
      const leave = (channel: string): void => {
        channels.delete(channel);
        hub.off(scope + channel, onLine);
      };
      return {
        async join(channel) {
          if (!channels.has(channel)) hub.on(scope + channel, onLine);
          channels.add(channel);
          hub.emit(scope, channel);
        },
        leave,
        close: async () => channels.forEach(leave),
      };
    },
  };
}
