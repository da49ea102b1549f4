import { messageOf } from '../../protocol/errors.js';
import type { Model } from '../../protocol/model.js';
import { modelErrorKindOf } from '../../protocol/model-error.js';
import type { Finding } from './finding.js';

const TIMEOUT_MS = 120_000;

/** Makes one short request. `users` names the agents that have this model. */
export async function checkModel(model: Model, users: string[]): Promise<Finding> {
  const subject = `${model.id} (${users.join(', ')})`;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const messages = [{ role: 'user', text: 'Reply with the word OK.' } as const];
  try {
    await model.generate({ system: '', tools: [], messages, delivery: 'user-turn', signal, onDelta: () => {} });
    return { check: 'model', status: 'ok', detail: `${subject} answers` };
  } catch (error) {
    const problem = signal.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : messageOf(error);
    // A provider's own message says what to change, except for a fault that should pass.
    const fix = modelErrorKindOf(error) === 'transient' ? 'Try again later. An agent would wait and retry.' : undefined;
    return { check: 'model', status: 'fail', detail: `${subject}: ${problem}`, fix };
  }
}
