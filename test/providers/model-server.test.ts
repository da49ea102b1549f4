import { APIS, assertExtends } from '../support/model-server/index.js';
import { ask, CALL, converse, serve, user } from './harness.js';

describe.each(APIS)('the model server, on %s', (api) => {
  test('refuses what the real API refuses', async () => {
    const server = await serve([{ calls: [CALL, CALL] }]);
    const { messages } = await converse(server.model(api), 1);
    const [prompt, reply, first, second] = messages;
    for (const broken of [
      [prompt, reply, first],
      [prompt, reply, first, user('Steer'), second],
      [prompt, first],
      [...messages, reply, first, second],
      [user(' ')],
    ]) {
      await expect(ask(server.model(api), broken)).rejects.toMatchObject({ kind: 'invalid-request', status: 400 });
    }
    await expect(ask(server.model(api, { body: { user: '\ud83d' } }))).rejects.toThrow('surrogate');
    expect(server.violations.splice(0)).toHaveLength(6);
  });

  test('notices a changed prefix', async () => {
    const server = await serve();
    await ask(server.model(api));
    await ask(server.model(api), [user('Other')]);
    await ask(server.model(api), undefined, { system: 'Other' });
    await ask(server.model(api), undefined, { tools: [] });
    const [first, ...changed] = server.requests;
    for (const later of changed) expect(() => assertExtends(first, later)).toThrow('changed part');
  });
});
