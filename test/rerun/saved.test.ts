import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent } from '../../src/index.js';
import { scriptedModelFrom, startTestEnvironment } from '../../src/testing/index.js';
import { eventsIn, modelInputIn, parseHistory } from '../../src/worker/index.js';
import { cleanUpCli, projectFolder } from '../support/cli.js';
import { afterTest, collect, tool } from '../support/harness.js';
import { address } from '../support/temporal.js';
import { filesOf, readSaved } from '../upgrade/saved.js';

afterAll(cleanUpCli);

/** The saved executions of release 0.1.0 whose names begin so, as files. */
function saved(name: string) {
  const folder = projectFolder();
  return filesOf('0.1.0')
    .filter((file) => new RegExp(`^${name}(-\\d)?\\.`).test(file))
    .map((file) => {
      writeFileSync(join(folder, file), readSaved('0.1.0', file));
      return { path: join(folder, file), history: parseHistory(readSaved('0.1.0', file)) };
    });
}

/** An environment whose agent has the recorded tools, none of which can run. */
async function environmentFor(name: string, model) {
  const events: any[] = await collect(eventsIn(saved(name.replace(/-\d$/, ''))[0].history));
  const { definition } = events.find(({ type }) => type === 'agent.changed');
  const fail = () => Promise.reject(new Error('A tool ran'));
  const { instructions, limits } = definition;
  const tools = definition.tools.map(({ name }) => tool(name, fail));
  const agent = defineAgent({
    name: definition.name,
    instructions,
    model,
    tools,
    limits: { maxSteps: limits.maxSteps },
  });
  const env = await startTestEnvironment({ agents: [agent], address });
  afterTest(env.stop);
  return env;
}

const wordsOf = ({ messages }) => messages.map(({ role, text, images }) => [role, text, images?.length]);

const NAMES = [
  'steered',
  'open',
  'interrupted',
  'waits',
  'parent',
  'resumed',
  'forked-2',
  'terminated-2',
  'deadline-after-rollover-2',
];

test.each(NAMES)('%s of 0.1.0 is rerun as it went, by a model that is scripted from it', async (name) => {
  const executions = saved(name);
  const files = executions.map(({ path }) => path).reverse();
  const model = await scriptedModelFrom(files);
  const report = await (await environmentFor(name, model)).rerun(files, { compareAnswers: true });
  expect(report.differences).toEqual([]);
  expect(report.rerun.turns).toEqual(report.recorded.turns);

  // Its provider refused a request as too long, which a script does not.
  if (name === 'open') return;
  for (const { history } of executions.reverse()) {
    const last: any = (await collect(eventsIn(history))).findLast(({ type }) => type === 'model.finished');
    if (last) return expect(wordsOf(model.requests.at(-1))).toEqual(wordsOf(await modelInputIn(history, last)));
  }
});

test('files that do not belong together are refused', async () => {
  const [first, , third] = saved('open').map(({ path }) => path);
  await expect(scriptedModelFrom([first, third])).rejects.toThrow('do not follow one another');
  await expect(scriptedModelFrom([first, first])).rejects.toThrow('do not follow one another');
  await expect(scriptedModelFrom([first, saved('steered')[0].path])).rejects.toThrow('several threads');
  await expect(scriptedModelFrom('no-such.json')).rejects.toThrow(/^no-such.json: ENOENT/);
  await expect(scriptedModelFrom([])).rejects.toMatchObject({ code: 'invalid-input' });
});
