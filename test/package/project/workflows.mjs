import { proxyActivities, startChild, workflowInfo } from '@temporalio/workflow';
import { agentTurn } from 'midcourse/workflows';

export { agentTurn } from 'midcourse/workflows';

const { readTicket, closeTicket } = proxyActivities({ startToCloseTimeout: '1m' });

export async function handleTicket(ticket) {
  const args = [{ agent: 'support', prompt: await readTicket(ticket) }];
  const turn = await startChild(agentTurn, { workflowId: `${workflowInfo().workflowId}-agent`, args });
  return closeTicket(ticket, (await turn.result()).text);
}
