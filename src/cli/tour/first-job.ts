import type { Agent } from '../../agents/define-agent.js';
import { newThreadId } from '../../client/thread.js';
import { osUser } from '../arguments.js';
import { defaultAgent } from '../project/agents.js';
import { ensureServer, loadProject } from '../project/project.js';
import { runInForeground } from '../runs/foreground.js';
import { newRun, prepareRun } from '../runs/host.js';
import { invocation } from '../terminal/command-line.js';
import { note } from '../terminal/output.js';

const TASK =
  'Look around this folder, and read up to five of its most telling files, one at a time. ' +
  'Then say in a few sentences what it is, and where a newcomer should start.';

export async function runFirstJob(): Promise<void> {
  const project = await loadProject({});
  const id = newThreadId('first');
  const prepared = await prepareRun(project, await newRun(project, id, {}));
  // Nobody asked for the config's tools to run, so use only the agent's model, and its name, by which `resume` finds
  // that model.
  const { name, model: declared, steering } = prepared.agents[0] as Agent;
  const model = typeof declared === 'function' ? await declared({}) : declared;
  const reader = { ...(await defaultAgent(model, {})), name, steering: { delivery: steering?.delivery } };
  await ensureServer(project);
  note(`${model.id} will look around this folder, which it can only read. Meanwhile, try in another terminal:`);
  note(`  ${invocation()} steer ${id} "Answer as a limerick"\n`);
  await runInForeground({ ...prepared, agents: [reader] }, {}, (client) =>
    client.start(name, { text: TASK, from: osUser() }, { id }),
  );
  note(`\nNext: \`${invocation()} run "A task of your own"\`, or \`${invocation()} chat\`.`);
}
