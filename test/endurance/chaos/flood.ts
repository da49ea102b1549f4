import { isMidcourseError } from '../../../dist/protocol/errors.js';
import { type Line, persist } from './line.js';

const SENDERS = 8;
const LONG_TEXT = 'noise '.repeat(10_000);

/**
 * Sends signals as fast as they are taken, beside the thread's own sender. None may reach the model, so the judge finds
 * any that does. Their ids take room among the 10,000 that a thread remembers.
 */
export async function flood(line: Line, name: string, size: number) {
  const { thread, tally } = line;
  const signals = [
    (id: string) => thread.steer(id, { id, turn: 1_000_000 }),
    (id: string) => thread.editSteer(id, id.endsWith('01') ? LONG_TEXT : id),
    (id: string) => thread.withdrawSteer(id),
    (id: string) => thread.interrupt({ id, turn: 1_000_000 }),
    (id: string) => thread.approve(id),
  ];
  let sent = 0;
  async function sendMany() {
    while (sent < size && !line.signal.aborted) {
      const index = sent++;
      await persist(line, () => signals[index % signals.length](`${name}-${index}`));
      tally('signals of floods');
    }
  }
  tally('floods');
  await Promise.all(Array.from({ length: SENDERS }, sendMany)).catch((error) => {
    if (!line.signal.aborted && !isMidcourseError(error, 'thread-closed')) throw error;
  });
}
