import { AT, delta, follow, inProcess, publisherFor, RUN, subscriberFor, until, workerSaying } from './helpers.js';

/** What holds with Redis and without. */
export function channelContract(setUp) {
  test('a reader that joins mid-reply is caught up, and an earlier one sees nothing twice', async () => {
    const options = await setUp();
    const publisher = publisherFor(options);
    const subscriber = subscriberFor(options);
    publisher.publish('t', RUN, delta('Hm.', 'a', { type: 'reasoning.delta' }));
    publisher.publish('t', RUN, delta('é\n\u2028\ud83d'));
    const early = await follow(subscriber);
    await until(() => early.text);
    publisher.publish('t', RUN, delta('\ude00 one'));
    const views = [early, await follow(subscriber), await follow(subscriberFor(options))];
    publisher.publish('t', RUN, delta(' two'));
    await until(() => views.every((view) => view.text.endsWith('two')));
    for (const view of views) expect(view).toEqual({ text: 'é\n\u2028😀 one two', reasoning: 'Hm.', retries: 0 });
  });

  test("other threads', namespaces' and servers' text is not shown", async () => {
    const options = await setUp();
    const view = await follow(subscriberFor(options));
    const elsewhere = { ...options, namespace: `${options.namespace}-2` };
    const other = await follow(subscriberFor(elsewhere));
    publisherFor(elsewhere).publish('t', RUN, delta('namespace', 'b'));
    await until(() => other.text);
    const publisher = publisherFor(options);
    publisher.publish('u', RUN, delta('thread', 'c'));
    publisher.publish('t', 'run-2', delta('server', 'd'));
    publisher.publish('t', RUN, delta('ours'));
    await until(() => view.text);
    expect(view).toMatchObject({ text: 'ours', retries: 0 });
  });

  test('text of a killed worker is voided when the next one speaks', async () => {
    const options = await setUp();
    const view = await follow(subscriberFor(options));
    const first = await workerSaying(options, delta('Hel'));
    await until(() => view.text);
    await first.kill();
    const publisher = publisherFor(options);
    publisher.publish('t', RUN, delta('Hello', 'b'));
    await until(() => view.text === 'Hello');
    expect(view.retries).toBe(1);
  });

  test('events pass through uneven codecs in order, and past a listener that throws', async () => {
    let calls = 0;
    const codec = (name) => ({
      async encode(payloads) {
        await new Promise((resolve) => setTimeout(resolve, (calls++ * 7) % 5));
        return payloads.map(({ data }) => ({ metadata: { by: Buffer.from(name) }, data: Buffer.from(name + data) }));
      },
      decode: async (payloads) =>
        payloads.map(({ data }) => ({ data: Buffer.from(`${data}`.startsWith(name) ? data.slice(name.length) : '') })),
    });
    const options = { ...(await setUp()), codecs: [codec('inner'), codec('outer')] };
    const publisher = publisherFor(options);
    const subscriber = subscriberFor(options);
    const seen: any[] = [];
    const seenWithoutCodecs: any[] = [];
    await subscriberFor({ ...options, codecs: [] }).subscribe('t', (event) => seenWithoutCodecs.push(event));
    await subscriber.subscribe('t', () => JSON.parse(''));
    await subscriber.subscribe('t', (event) => event.type === 'tool.progress' && seen.push(event));
    const view = await follow(subscriber);
    publisher.publish('t', RUN, delta('up'));
    await until(() => view.text);
    const sent = Array.from({ length: 50 }, (_, n) => ({
      type: 'tool.progress',
      ...AT,
      call: 'c',
      tool: 'x',
      text: `${n}`,
    }));
    for (const event of sent) publisher.publish('t', RUN, event);
    await until(() => seen.length === sent.length);
    expect(seen).toEqual(sent);
    expect(seenWithoutCodecs).toEqual([]);
  });

  test('a process ends by itself once it has unsubscribed and closed its publisher', async () => {
    const { exited } = await inProcess(
      await setUp(),
      `const publisher = live.createPublisher(options);
       const heard = new Promise((resolve) => (globalThis.left = live.createSubscriber(options).subscribe('t', resolve)));
       publisher.publish('t', 'run', ${JSON.stringify(delta('x'))});
       await heard;
       (await left)();
       await publisher.close()`,
    );
    expect(await exited).toEqual([0, null]);
  });
}
