import { connect, isMidcourseError } from 'midcourse/client';

const agents = await connect({ taskQueue: 'reviews' });

await agents.schedules
  .create('nightly-review', {
    agent: 'reviewer',
    prompt: 'Check that README.md agrees with the code in this folder.',
    cron: '0 3 * * MON-FRI',
    timeZone: 'Europe/Paris',
  })
  .catch((error: unknown) => {
    if (!isMidcourseError(error, 'schedule-exists')) throw error;
  });

const { nextRuns } = await agents.schedules.describe('nightly-review');
console.log(`The next review is at ${nextRuns[0]}.`);
await agents.close();
