import { createInterface } from 'node:readline';
import { connect } from 'midcourse/client';

const answers = createInterface(process.stdin)[Symbol.asyncIterator]();
const agents = await connect({ taskQueue: 'refunds' });
const job = await agents.start('cashier', 'Refund $20 to customer C-1, $250 to C-2 and $900 to C-3.');
console.log(`Started ${job.id}`);

for await (const event of job.events()) {
  if (event.type !== 'approval.requested') continue;
  console.log(`Allow ${event.tool} ${JSON.stringify(event.input)}? Type yes, or a reason to refuse.`);
  const { value: answer = '' } = await answers.next();
  if (answer.trim() === 'yes') await job.approve(event.call, { from: 'reviewer' });
  else await job.deny(event.call, { from: 'reviewer', reason: answer.trim() || 'No reason was given.' });
}

console.log((await job.result()).text);
await agents.close();
process.stdin.destroy();
