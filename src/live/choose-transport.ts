import { MidcourseError, messageOf } from '../protocol/errors.js';
import type { LiveOptions } from './live.js';
import { processTransport } from './process-transport.js';
import { RedisReceiver } from './redis-receiver.js';
import { RedisSender } from './redis-sender.js';
import { SocketFolder } from './socket-folder.js';
import { SocketReceiver } from './socket-receiver.js';
import { SocketSender } from './socket-sender.js';
import { nameFor, type Transport, warnNotLive } from './transport.js';

/** Opens nothing until a sender or a receiver is asked for. */
export function chooseTransport({ namespace, redisUrl = process.env.MIDCOURSE_REDIS_URL }: LiveOptions): Transport {
  const scope = nameFor(namespace);
  if (redisUrl) return redisTransport(redisUrl, scope);
  return {
    sender: (onMissed) => machineTransport(scope).sender(onMissed),
    receiver: (onLine) => machineTransport(scope).receiver(onLine),
  };
}

function redisTransport(address: string, scope: string): Transport {
  const url = URL.parse(address);
  // A bare / ? or # in a password ends the host early, and would make part of the password the address.
  if (!url?.host || !/^rediss?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}`.includes('@')) {
    // The URL is not quoted, since it may hold a password.
    throw new MidcourseError(
      'invalid-config',
      'redisUrl (or MIDCOURSE_REDIS_URL) must look like redis://host:6379 or rediss://user:password@host:6379, with the password percent-encoded.',
    );
  }
  const prefix = `midcourse:${scope}:`;
  return {
    sender: (onMissed) => new RedisSender(url, prefix, onMissed),
    receiver: (onLine) => new RedisReceiver(url, prefix, onLine),
  };
}

function machineTransport(scope: string): Transport {
  if (!process.getuid) return processTransport(scope);
  // Not os.tmpdir(): that differs between the processes of one user, and can be too long for a socket's path.
  const folder = new SocketFolder(`/tmp/midcourse-live-${process.getuid()}`, scope);
  try {
    folder.ensure();
  } catch (error) {
    warnNotLive(`Live events cannot cross processes: ${messageOf(error)}`);
    return processTransport(scope);
  }
  return {
    sender: (onMissed) => new SocketSender(folder, onMissed),
    receiver: (onLine) => new SocketReceiver(folder, onLine),
  };
}
