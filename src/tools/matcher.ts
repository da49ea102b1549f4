import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** A model's regular expression. Throws if it is malformed. */
export function patternOf(source: string, flags: string): RegExp {
  // Unicode mode refuses harmless escapes such as \" and \-, so it is used only where the pattern needs it.
  return new RegExp(source, flags + (/\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source) ? 'u' : ''));
}

/**
 * Runs patterns on a worker thread that can be terminated. A pattern can backtrack for hours, which on the main thread
 * would stop every heartbeat.
 */
export class Matcher<Question, Answer> {
  readonly #thread: Worker;
  readonly #crash = new AbortController();

  /**
   * `source` is the thread's code as text, so that it needs no separate file after bundling. It sends one answer for
   * each message.
   */
  constructor(source: string, workerData: object) {
    this.#thread = new Worker(source, { eval: true, execArgv: [], workerData });
    // Between questions nothing else listens, and an unheard error would end the process.
    this.#thread.on('error', (error) => this.#crash.abort(error));
  }

  async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    this.#crash.signal.throwIfAborted();
    this.#thread.postMessage(question);
    const [answer] = await once(this.#thread, 'message', { signal });
    return answer;
  }

  async end(): Promise<void> {
    await this.#thread.terminate();
  }
}
