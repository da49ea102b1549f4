import type { SentSteer } from '../client/sent.js';
import type { SteerOutcome } from '../client/steers.js';
import { EXIT } from './exit.js';
import { note, printResult } from './output.js';
import type { SendingOptions } from './thread-command.js';
import { type Subject, watchingWorkers } from './unserved.js';

export function outcomeText(outcome: SteerOutcome): string {
  if (outcome.status !== 'delivered') return `${outcome.status}: ${outcome.reason}`;
  return `delivered at turn ${outcome.turn}, step ${outcome.step}`;
}

/** Waits for what becomes of a message, and fails the command unless it reaches the model. */
export async function reportOutcome(
  subject: Subject,
  options: SendingOptions,
  sent: Pick<SentSteer, 'id' | 'outcome'>,
): Promise<void> {
  note(`Accepted as ${sent.id}. Waiting for its outcome.`);
  const outcome = await watchingWorkers(subject, note, sent.outcome());
  if (outcome.status !== 'delivered' && outcome.status !== 'prompted') process.exitCode = EXIT.refused;
  printResult(options, { id: sent.id, ...outcome }, outcomeText(outcome));
}
