import { preview } from '../core/text.js';
import { messageOf } from '../protocol/errors.js';
import type { Model, ModelReply } from '../protocol/model.js';
import { ModelError, modelErrorKindOf } from '../protocol/model-error.js';
import { type RecordedRequest, recordRequest } from './recorded-request.js';
import { type ScriptedReply, toModelReply } from './scripted-reply.js';

/** Throw a `ModelError` to play a provider's failure. Anything else thrown, such as an assertion, fails the test. */
export type Respond = (request: RecordedRequest) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModel extends Model {
  readonly requests: RecordedRequest[];
  /** Throws if a request had no reply, a reply function threw, or a reply is unused. */
  assertDone(): void;
}

/** A model that gives the replies in order, or asks one function for each. */
export function scriptedModel(
  script: (ScriptedReply | Respond)[] | Respond,
  options: Partial<Pick<Model, 'id' | 'contextWindow' | 'price'>> = {},
): ScriptedModel {
  const requests: RecordedRequest[] = [];
  const failures: unknown[] = [];

  const answer = async (request: RecordedRequest): Promise<ModelReply> => {
    const count = requests.push(request);
    try {
      if (typeof script !== 'function' && count > script.length) throw surplus(request, count, script.length);
      const reply = typeof script === 'function' ? script : (script[count - 1] as ScriptedReply | Respond);
      return toModelReply(typeof reply === 'function' ? await reply(request) : reply);
    } catch (error) {
      if (modelErrorKindOf(error)) throw error;
      failures.push(error);
      // Any other error would count as a passing fault, and be retried for hours.
      throw new ModelError('invalid-request', messageOf(error));
    }
  };

  return {
    id: 'scripted',
    contextWindow: 200_000,
    // An agent with `maxCostUsd` refuses a model that has no price.
    price: { input: 0, output: 0 },
    ...options,
    requests,
    async generate(request) {
      const reply = await answer(recordRequest(request));
      if (reply.reasoning) request.onDelta({ type: 'reasoning', text: reply.reasoning });
      if (reply.text) request.onDelta({ type: 'text', text: reply.text });
      return reply;
    },
    assertDone() {
      if (failures.length > 0) throw failures[0];
      if (typeof script === 'function' || requests.length >= script.length) return;
      const next = JSON.stringify(script[requests.length]) ?? 'a function';
      throw new Error(`The scripted model used ${requests.length} of its ${script.length} replies. Next was ${next}.`);
    },
  };
}

function surplus({ messages }: RecordedRequest, count: number, length: number): Error {
  const last = messages.at(-1);
  return new Error(
    `The scripted model has no reply for request ${count}: its script has ${length}. ` +
      `The request ends with this ${last?.role} message: ${preview(last?.text ?? '')}`,
  );
}
