import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Redis } from 'ioredis';
import { createPublisher, createSubscriber } from '../../src/live/live.js';
import { channelContract } from './channel-contract.js';
import { cleanUp, delta, follow, newOptions, publisherFor, RUN, start, subscriberFor, until } from './helpers.js';

const PASSWORD = 'se/cret';
const program = ['valkey-server', 'redis-server'].find((name) => !spawnSync(name, ['--version']).error);

async function startServer() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as any;
  await once(probe.close(), 'close');
  const args = ['--port', `${port}`, '--bind', '127.0.0.1', '--save', '', '--requirepass', PASSWORD];
  const run = () => start(program, args, /Ready to accept/i);
  const options = newOptions({ redisUrl: `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}` });
  return { ...(await run()), restart: run, options };
}

let warn;
beforeEach(() => {
  warn = jest.spyOn(process, 'emitWarning').mockReset().mockImplementation();
});

test.each(['localhost:6379', 'http://:hunter2@localhost', 'redis://127.0.0.1:1/hunter2@localhost'])(
  '%s is refused',
  (redisUrl) => {
    for (const create of [createPublisher, createSubscriber]) {
      expect(() => create({ namespace: 'n', redisUrl })).toThrow(/^redisUrl(?!.*hunter2)/);
    }
  },
);

(program ? describe : describe.skip)('with valkey-server or redis-server on PATH', () => {
  channelContract(async () => (await startServer()).options);

  test('readers are caught up when the server comes back, also one that joined while it was away', async () => {
    const { options, kill, restart } = await startServer();
    const publisher = publisherFor(options);
    const before = await follow(subscriberFor(options));
    publisher.publish('t', RUN, delta('one'));
    await until(() => before.text);
    await kill();
    publisher.publish('t', RUN, delta(' two'));
    const during = await follow(subscriberFor(options));
    await restart();
    publisher.publish('t', RUN, delta(' three'));
    await until(() => [before, during].every((view) => view.text.endsWith('three')));
    expect([before.text, during.text]).toEqual(['one two three', 'one two three']);
  });

  test('a thread that nobody reads is not sent until a reader joins', async () => {
    const { options } = await startServer();
    const redis = new Redis(options.redisUrl);
    cleanUp(() => redis.disconnect());
    const published = async () =>
      Number(/cmdstat_publish:calls=(\d+)/.exec(await redis.info('commandstats'))?.[1] ?? 0);
    const publisher = publisherFor(options);
    publisher.publish('t', RUN, delta('x'));
    await until(published);
    for (let n = 0; n < 200; n++) {
      publisher.publish('t', RUN, delta('x'));
      await redis.ping();
    }
    expect(await published()).toBeLessThan(100);
    const view = await follow(subscriberFor(options));
    await until(() => view.text.length === 201);
  });

  test('a wrong password is reported once, without the password', async () => {
    const { options } = await startServer();
    await subscriberFor({ ...options, redisUrl: options.redisUrl.replace('cret', 'cret2') }).subscribe('t', () => {});
    await until(() => warn.mock.calls.length);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/at 127.0.0.1:\d+ \(WRONGPASS\)/), 'MidcourseWarning']]);
    expect(JSON.stringify(warn.mock.calls)).not.toContain('cret');
  });
});
