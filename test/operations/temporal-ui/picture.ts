// Makes the README's picture: npm run picture
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../../src/index.js';
import { scriptedModel } from '../../../src/testing/index.js';
import { openUi } from './open-ui.js';

const ID = 'ticket-4711';

// Steps take time, so that they have a length on the timeline.
const after = (ms: number, value) => () => sleep(ms, value);
const tool = (name: string, execute, more = {}) =>
  defineTool({ name, description: name, input: z.looseObject({}), execute, ...more });

async function main() {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const policy = defineAgent({
    name: 'policy',
    model: scriptedModel([after(2000, 'Credit of up to $250 is allowed.')]),
  });
  const reading = [
    { tool: 'look_up_order', input: { order: 'A-1042' } },
    { tool: 'read_ticket', input: { ticket: '4711' } },
  ];
  const model = scriptedModel([
    after(2000, { calls: reading }),
    after(2000, { tool: 'check_policy', input: { task: 'May we give store credit for A-1042?' } }),
    after(2000, { tool: 'issue_credit', input: { order: 'A-1042', amount: 240 } }),
  ]);
  const steer = () => sleep(700).then(() => thread.steer('Store credit, not cash').then(after(900, 'Damaged')));
  const tools = [
    tool('look_up_order', steer),
    tool('read_ticket', after(800, 'The lamp came broken.')),
    agentTool(policy, { name: 'check_policy', description: 'Check the policy' }),
    tool('issue_credit', () => 'Issued', { needsApproval: true }),
  ];
  const { agents, page, details, showTab, close } = await openUi([defineAgent({ name: 'support', model, tools })]);
  const thread = agents.thread(ID);
  try {
    await thread.prompt('Refund the damaged order', { agent: 'support' });
    await showTab(ID, 'timeline');
    await page.getByText('Approval of issue_credit').waitFor();
    await sleep(1500);
    const timeline = await page.screenshot({ clip: { x: 204, y: 60, width: 1196, height: 840 } });
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    await details.getByText('Signals to send').waitFor();
    const shots = [timeline, await details.screenshot()];

    const [left, right] = shots.map((shot) => `data:image/png;base64,${shot.toString('base64')}`);
    await page.goto('about:blank');
    await page.setContent(
      `<div style="display: flex; align-items: center; width: max-content; background: #f8fafc"><img src="${left}"><img src="${right}" style="margin-right: 24px; padding: 0 16px; background: white; border: 1px solid #aebed9"></div>`,
    );
    await page.locator('div').screenshot({ path: join(__dirname, '../../../docs/temporal-ui.png') });
  } finally {
    await close();
  }
}

void main();
