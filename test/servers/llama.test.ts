import { z } from 'zod';
import { withImages } from '../../src/index.js';
import { modelFromName } from '../../src/providers/index.js';
import { toTools } from '../../src/tools/mcp/convert.js';
import { eventOf, eventsOf, noise, tool } from '../support/harness.js';
import { AWKWARD_SCHEMAS } from './awkward-schemas.js';
import { APIS, hasLlama } from './llama-server.js';
import { LOOKS, STEERS, serve, startRig, THOUGHT, templateWith, thinkingAndCalling } from './steered-turn.js';

const statusesOf = async (thread) =>
  Object.fromEntries((await eventsOf(thread, 'tool.finished')).map(({ tool, status }) => [tool, status]));

/** As an MCP server would list them. */
const awkwardTools = toTools(
  Object.entries(AWKWARD_SCHEMAS).map(([name, inputSchema]) => ({ name, inputSchema })),
  { name: 'odd' } as never,
  (text) => text,
  async () => ({}),
);

(hasLlama ? describe : describe.skip)('llama.cpp', () => {
  describe.each(APIS)('on the %s API', (api) => {
    test('the model calls every built-in tool', async () => {
      const calls = {
        notes: { notes: 'Remember.' },
        sleep: { seconds: 0 },
        write_file: { path: 'a.txt', content: 'one' },
        edit_file: { path: 'a.txt', old_text: 'one', new_text: 'two' },
        read_file: { path: 'a.txt' },
        list_files: {},
        search_files: { pattern: 'two' },
        shell: { command: 'true' },
        helper: { task: 'Help.' },
        ship: { agent: 'helper', prompt: 'Ship.' },
        background_calls: {},
        ask_user: { question: 'Go on?' },
      };
      const unknown = { call: 'nosuchone' };
      const failing = { cancel_call: unknown, steer_agent: { ...unknown, text: 'Hurry.' }, read_result: unknown };
      const server = await serve(templateWith('none'), thinkingAndCalling({ ...failing, ...calls }));
      const { run } = await startRig();
      const onStart = async (thread) => {
        const { call } = await eventOf(thread, 'question.asked');
        await thread.answer(call, 'Yes.');
      };
      const { thread, refusals } = await run(server, server.model(api), { maxSteps: 1, onStart });
      expect(refusals).toEqual([]);
      const all = (some: object, status: string) => Object.fromEntries(Object.keys(some).map((name) => [name, status]));
      expect(await statusesOf(thread)).toEqual({ ...all(calls, 'ok'), ...all(failing, 'error') });
    });

    test('an answer ends the job, apart from its reasoning', async () => {
      const server = await serve(templateWith('none'), `<think>${THOUGHT}</think>All is well.`);
      const { thread } = await (await startRig()).run(server, server.model(api));
      expect(await thread.result()).toMatchObject({ status: 'completed', text: 'All is well.' });
      expect(await eventOf(thread, 'model.finished')).toMatchObject({ reasoning: THOUGHT });
    });
  });

  test.each(APIS)('an image that the model cannot see costs neither the turn nor its reasoning: %s', async (api) => {
    const server = await serve(templateWith('drops thinking'), LOOKS);
    const output = (text: string, step: number) => (step === 2 ? withImages(text, [noise(100)]) : text);
    const { ending, steps } = await (await startRig()).run(server, server.model(api), { output, maxSteps: 3 });
    expect(ending).toBe('limit');
    expect(steps[2].prompt).toContain('Images left out');
    expect(steps[2].thoughts).toBe(2);
  });

  test('awkward schemas make a grammar at the first request, and arguments are checked against the whole', async () => {
    const server = await serve(templateWith('none'), thinkingAndCalling({ greet: { name: ' ' } }));
    const greet = tool('greet', () => 'Hello', { input: z.object({ name: z.string().regex(/\S/) }) });
    const tools = [greet, ...awkwardTools];
    const { thread, refusals } = await (await startRig()).run(server, server.model('chat'), { tools, maxSteps: 1 });
    expect(refusals).toEqual([]);
    expect(server.log()).not.toContain('error parsing grammar');
    expect(await statusesOf(thread)).toEqual({ greet: 'error' });
  });

  test('a template that fails on a schema gets plain ones, after one refusal', async () => {
    const server = await serve(templateWith('needs types'), LOOKS);
    const { run } = await startRig();
    const { ending, refusals, steps } = await run(server, server.model('chat'), { tools: awkwardTools, maxSteps: 2 });
    expect([ending, refusals]).toEqual(['limit', [expect.stringContaining('No type for')]]);
    expect(server.log()).not.toContain('error parsing grammar');
    expect(steps[1].reused).toBeGreaterThan(0.99);
  });

  test('under its own name, the delivery is right from the first request', async () => {
    const server = await serve(templateWith('drops thinking'), LOOKS);
    const model = modelFromName('llamacpp/tiny', { baseURL: `${server.url}/v1` });
    const { steps } = await (await startRig()).run(server, model, { maxSteps: 2 });
    expect(steps.map(({ delivery }) => delivery)).toEqual(['tool-marker', 'tool-marker']);
  });

  test('on the Messages API, a steer in a user message would come before the last result', async () => {
    const server = await serve(templateWith('none'), LOOKS);
    const options = { steered: true, delivery: 'user-turn' as const, maxSteps: 4 };
    const { steps } = await (await startRig()).run(server, server.model('messages'), options);
    expect(steps[3].prompt.split(STEERS[4])[1]).toContain('Seen in step 3');
  });

  test("the agent's own setting wins, at the cost of reasoning and cache", async () => {
    const server = await serve(templateWith('drops thinking'), LOOKS);
    const { run } = await startRig();
    const { steps } = await run(server, server.model('chat'), { steered: true, delivery: 'user-turn', maxSteps: 4 });
    expect(steps[3]).toMatchObject({ delivery: 'user-turn', thoughts: 0, prompt: expect.stringContaining(STEERS[4]) });
    expect(steps[3].reused).toBeLessThan(0.9);
  });
});
