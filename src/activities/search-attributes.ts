import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { GRPC, grpcCodeOf } from '../connection/failures.js';
import { BAD_SEARCH_ATTRIBUTES, eventsSinceLastTask, type Run } from '../connection/workflow-tasks.js';
import type { Searchable } from '../protocol/definition.js';
import { ATTRIBUTES_REFUSED, LABELS_ATTRIBUTE, SEARCH_ATTRIBUTES } from '../protocol/names.js';

/** How long a worker's first turns wait to learn whether the attributes exist. Later turns do not wait. */
const FIRST_ANSWER_MS = 3000;
const ASK_AGAIN_MS = { answered: 60_000, failed: 5000 };
const CALL_TIMEOUT_MS = 5000;

/** What a worker knows of midcourse's search attributes, which may come and go while it runs. */
export class SearchAttributes {
  #exist: Searchable | undefined;
  #firstAnswer: Promise<unknown> | undefined;
  #askAt = 0;
  #goneUntil = 0;
  readonly #uses = new LRUCache<string, true>({ max: 10_000 });

  /** Undefined while the server's visibility store has yet to answer. */
  async exist(client: Client): Promise<Searchable | undefined> {
    if (Date.now() >= this.#askAt) {
      const asking = this.#ask(client);
      this.#firstAnswer ??= Promise.race([asking, sleep(FIRST_ANSWER_MS, undefined, { ref: false })]);
    }
    await this.#firstAnswer;
    return this.#exist;
  }

  /** Asks by counting, since Temporal Cloud does not let workers list search attributes. */
  async #ask(client: Client): Promise<void> {
    this.#askAt = Date.now() + ASK_AGAIN_MS.answered;
    const has = async (attributes: string[]): Promise<boolean> => {
      const query = attributes.map((attribute) => `${attribute} = "-"`).join(' AND ');
      try {
        await client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () => client.workflow.count(query));
        return true;
      } catch (error) {
        if (grpcCodeOf(error) === GRPC.invalidArgument) return false;
        throw error;
      }
    };
    const keywords = Object.values(SEARCH_ATTRIBUTES);
    try {
      this.#learn((await has([...keywords, LABELS_ATTRIBUTE])) ? 'labels' : await has(keywords));
    } catch {
      this.#askAt = Date.now() + ASK_AGAIN_MS.failed;
    }
  }

  /** Tells a thread if the attributes that its workflow task names are gone. Whatever fails, the task's retry asks again. */
  async noteUse(client: Client, { workflowId, runId }: Run, use: number): Promise<void> {
    const tell = async (): Promise<void> => {
      if (await this.#areGone(client, { workflowId, runId }, use))
        await client.workflow.getHandle(workflowId, runId).signal(ATTRIBUTES_REFUSED);
    };
    await client.withDeadline(Date.now() + CALL_TIMEOUT_MS, tell).catch(() => {});
  }

  async #areGone(client: Client, run: Run, use: number): Promise<boolean> {
    if (Date.now() < this.#goneUntil) return true;
    // An execution repeats a use only if its workflow task has failed.
    const key = `${run.runId} ${use}`;
    const isRepeat = this.#uses.has(key);
    this.#uses.set(key, true);
    if (!isRepeat) return false;
    for await (const event of eventsSinceLastTask(client, run)) {
      if (event.workflowTaskFailedEventAttributes?.cause !== BAD_SEARCH_ATTRIBUTES) continue;
      this.#learn(false);
      return true;
    }
    return false;
  }

  #learn(exist: Searchable): void {
    this.#exist = exist;
    this.#askAt = Date.now() + ASK_AGAIN_MS.answered;
    this.#goneUntil = exist ? 0 : this.#askAt;
  }
}
