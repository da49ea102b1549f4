import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/common';
import type { Worker } from '@temporalio/worker';
import type { Activities } from '../activities/index.js';
import { type EmbeddedServer, LOCK_FILE, presenceOf } from '../embedded/find.js';
import { NOT_ON_THIS_WORKER } from '../protocol/activities.js';
import { MidcourseError } from '../protocol/errors.js';
import { SPENT } from '../protocol/names.js';

const LOOK_EVERY_MS = 250;

/** Keeps a worker to its project's embedded server, whose port another project's server can take once it has stopped. */
export class OwnServer {
  readonly #server: EmbeddedServer;
  readonly #isPresent: () => boolean;

  constructor(server: EmbeddedServer) {
    this.#server = server;
    this.#isPresent = presenceOf(server);
  }

  around(activities: Activities): Activities {
    const checked = Object.entries(activities).map(([name, activity]) => [
      name,
      async (input: never): Promise<unknown> => {
        // `SPENT` is exempt: it runs no agent, and as a local activity it cannot go to another worker.
        if (name === SPENT || this.#isPresent()) return activity(input);
        // Wait until this worker has stopped polling, so that the task goes to another.
        await sleep(4 * LOOK_EVERY_MS);
        throw ApplicationFailure.nonRetryable("A worker of another project's server took this.", NOT_ON_THIS_WORKER);
      },
    ]);
    return Object.fromEntries(checked);
  }

  /** Watches the port until `signal` fires. If another server takes it, stops the worker and returns the reason. */
  async watch(worker: Worker, signal: AbortSignal): Promise<MidcourseError | undefined> {
    do {
      if (!(await sleep(LOOK_EVERY_MS, true, { signal, ref: false }).catch(() => false))) return undefined;
    } while (!(await this.#isDisplaced()));
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return new MidcourseError(
      'server-unreachable',
      `This project's embedded server has stopped, and another server has taken ${this.#server.address}. Start the worker again.`,
    );
  }

  async #isDisplaced(): Promise<boolean> {
    const { address, folder } = this.#server;
    if (this.#isPresent() || !(await answers(address))) return false;
    // Our own server may answer before it is on record.
    return !existsSync(join(folder, LOCK_FILE)) && !this.#isPresent();
  }
}

async function answers(address: string): Promise<boolean> {
  const [host, port] = address.split(':');
  const socket = connect(Number(port), host);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
