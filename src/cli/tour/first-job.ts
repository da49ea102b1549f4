import type { Agent } from '../../agents/define-agent.js';
import { newThreadId } from '../../client/thread.js';
import { defaultAgent } from '../default-agent.js';
import { invocation } from '../invocation.js';
import { note } from '../output.js';
import { ensureServer, loadProject } from '../project.js';
import { runInForeground } from '../runs/foreground.js';
import { newRun, setUp } from '../runs/host.js';
import { osUser } from '../sender.js';

const TASK =
  'Look around this folder, and read up to five of its most telling files, one at a time. ' +
  'Then say in a few sentences what it is, and where a newcomer should start.';

export async function runFirstJob(): Promise<void> {
  const project = await loadProject({});
  const id = newThreadId('first');
  const setup = await setUp(project, await newRun(project, id, {}));
  // Nobody asked for a config's tools to run, so only its model is used; and its name, by which `resume` finds that.
  const { name, model, steering } = setup.agents[0] as Agent;
  const reader = { ...(await defaultAgent(model, {})), name, steering: { delivery: steering?.delivery } };
  await ensureServer(project);
  note(`${model.id} will look around this folder, which it can only read. Meanwhile, try in another terminal:`);
  note(`  ${invocation()} steer ${id} "Answer as a limerick"\n`);
  await runInForeground({ ...setup, agents: [reader] }, {}, (client) =>
    client.start(name, { text: TASK, from: osUser() }, { id }),
  );
  note(`\nNext: \`${invocation()} run "A task of your own"\`, or \`${invocation()} chat\`.`);
}
