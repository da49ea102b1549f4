import { randomUUID } from 'node:crypto';
import { type CliOptions, cleanUpCli, cli, projectFolder, startCli } from '../support/cli.js';
import { type ModelServer, type Respond, type SeenRequest, startModelServer } from '../support/model-server/index.js';

const servers: ModelServer[] = [];

afterEach(async () => {
  await cleanUpCli();
  const used = servers.splice(0);
  await Promise.all(used.map((server) => server.close()));
  expect(used.flatMap((server) => server.violations)).toEqual([]);
});

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** How many replies the model has given since the first prompt. */
export const stepOf = ({ messages }: SeenRequest) => messages.filter(({ role }) => role === 'assistant').length;

export const lastText = ({ messages }: SeenRequest) => messages.at(-1)?.text ?? '';

export const LIST = { calls: [{ name: 'list_files', input: {} }] };

/** A folder, a model server that the CLI's environment names, and an unused thread id. */
export async function project(
  respond: Respond,
  files: Parameters<typeof projectFolder>[0] = {},
  env: CliOptions['env'] = {},
) {
  const model = await startModelServer(respond);
  servers.push(model);
  const cwd = projectFolder(files);
  const optionsOf = (more: Partial<CliOptions> = {}) => ({
    cwd,
    ...more,
    env: { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test-key', ...env, ...more.env },
  });
  const run = (args: string[], more?: Partial<CliOptions>) => cli(args, optionsOf(more));
  return {
    cwd,
    model,
    id: `cli-${randomUUID()}`,
    run,
    start: (args: string[], more?: Partial<CliOptions>) => startCli(args, optionsOf(more)),
    json: async (...args: string[]) => JSON.parse((await run([...args, '--json'])).stdout),
  };
}

/** A config with a task queue of its own, and one agent with these fields. */
export function configWith(agent: string, more = '') {
  return `import { agentTool, askUserTool, defineAgent, defineTool } from 'midcourse';
import { openaiChat } from 'midcourse/providers';
import { z } from 'zod';

const model = openaiChat({ model: 'from-config' });
const pay = defineTool({
  name: 'pay',
  description: 'Pay',
  input: z.object({ amount: z.number() }),
  needsApproval: true,
  execute: ({ amount }: { amount: number }, { context }) => \`paid \${amount} for \${context.tenant}\`,
});

export default { taskQueue: '${randomUUID()}', agents: [defineAgent({ name: 'clerk', model, ${agent} })], ${more} };
`;
}
