import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createPublisher, createSubscriber } from '../../src/live/live.js';
import { withLive } from '../../src/live/with-live.js';

export const RUN = 'run-1';
export const AT = { turn: 1, step: 1 };
export const delta = (text, attempt = 'a', more = {}): any => ({ type: 'text.delta', ...AT, attempt, text, ...more });
export const fact = (type, more = {}): any => ({ type, ...AT, runId: RUN, ...more });

const cleanups: (() => unknown)[] = [];
export const cleanUp = (cleanup) => cleanups.push(cleanup);
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function closing(closable) {
  cleanUp(() => closable.close());
  return closable;
}

export const newOptions = (more = {}) => ({ namespace: randomUUID(), redisUrl: '', ...more });
export const publisherFor = (options) => closing(createPublisher(options));
export const subscriberFor = (options) => closing(createSubscriber(options));

export async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** A history that yields what is pushed to it. */
export function fakeHistory() {
  const emitter = new EventEmitter();
  const ending = new AbortController();
  const pushed = on(emitter, 'event', { signal: ending.signal });
  return {
    ended: ending.signal,
    push: (event) => emitter.emit('event', event),
    async *read(signal) {
      signal.addEventListener('abort', () => ending.abort());
      for await (const [event] of pushed) yield event;
    },
  };
}

/** Follows a thread whose first step has started, as a UI would. */
export async function follow(subscriber, threadId = 't') {
  const history = fakeHistory();
  const view = { text: '', reasoning: '', retries: 0 };
  const stop = new AbortController();
  history.push(fact('model.started'));
  let joined;
  const events = withLive(history.read, (listener) => (joined = subscriber.subscribe(threadId, listener)), stop.signal);
  const reading = (async () => {
    for await (const event of events) {
      if (event.type === 'text.delta') view.text += event.text;
      if (event.type === 'reasoning.delta') view.reasoning += event.text;
      if (event.type === 'model.retrying') Object.assign(view, { text: '', reasoning: '', retries: view.retries + 1 });
    }
  })().catch((error) => expect(error.name).toBe('AbortError'));
  cleanUp(() => {
    stop.abort();
    return reading;
  });
  await joined;
  return view;
}

/** Starts a process that is killed after the test, and waits for a line that says it is ready. */
export async function start(command, args, ready, env = process.env) {
  const child = spawn(command, args, { env, stdio: ['pipe', 'pipe', 'ignore'] });
  const exited = once(child, 'exit');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  cleanUp(kill);
  await Promise.race([
    new Promise((resolve) => createInterface(child.stdout).on('line', (line) => ready.test(line) && resolve(line))),
    exited.then(() => Promise.reject(new Error(`${command} exited early`))),
  ]);
  return { child, exited, kill };
}

/** Runs `body` in another process, with `live` and `options` in scope. */
export function inProcess(options, body) {
  const source = JSON.stringify(join(__dirname, '../../dist/live/live.js'));
  const script = `
    const live = require(${source});
    const options = ${JSON.stringify(options)};
    (async () => { ${body}; console.log('ready'); })();`;
  // An environment unlike ours, as under cron or systemd.
  return start(process.execPath, ['-e', script], /^ready$/, {});
}

export const workerSaying = (options, event) =>
  inProcess(
    options,
    `live.createPublisher(options).publish('t', '${RUN}', ${JSON.stringify(event)}); process.stdin.resume()`,
  );
