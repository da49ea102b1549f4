import { messageOf } from '../protocol/errors.js';
import { choiceField } from '../protocol/fields.js';
import type { Model, ModelReply, TokenUsage } from '../protocol/model.js';
import { ModelError, modelErrorKindOf } from '../protocol/model-error.js';
import {
  AMOUNT,
  applyRules,
  BOUND,
  CHECKED_LATER,
  checkSettings,
  FUNCTION,
  LIST,
  nested,
  PRICE,
  type Rules,
  TEXT,
} from '../protocol/options.js';
import { preview } from '../protocol/text.js';
import { unlessAborted } from './gate.js';
import { type RecordedRequest, recordRequest } from './recorded-request.js';

/** Throw a `ModelError` to play a provider's failure. Anything else thrown, such as an assertion, fails the test. */
export type Respond = (request: RecordedRequest) => ScriptedReply | Promise<ScriptedReply>;

export interface ScriptedModel extends Model {
  readonly requests: RecordedRequest[];
  /** Throws if a request had no reply, a reply function threw, or a reply is unused. */
  assertDone(): void;
}

export interface ScriptedModelOptions extends Partial<Pick<Model, 'id' | 'contextWindow' | 'price'>> {
  /** Answers each request for a summary, which then uses no reply of the script. */
  summarize?: Respond;
}

/** A model that gives the replies in order, or asks one function for each. */
export function scriptedModel(
  script: (ScriptedReply | Respond)[] | Respond,
  options: ScriptedModelOptions = {},
): ScriptedModel {
  checkSettings('the scripted model', options, { id: TEXT, contextWindow: BOUND, price: PRICE, summarize: FUNCTION });
  const { summarize, ...settings } = options;
  let used = 0;
  const requests: RecordedRequest[] = [];
  const failures: unknown[] = [];

  const answer = async (request: RecordedRequest): Promise<ModelReply> => {
    requests.push(request);
    try {
      if (summarize && request.asksForSummary) return toModelReply(await summarize(request));
      const count = ++used;
      if (typeof script !== 'function' && count > script.length) throw surplus(request, count, script.length);
      const reply = typeof script === 'function' ? script : (script[count - 1] as ScriptedReply | Respond);
      return toModelReply(typeof reply === 'function' ? await reply(request) : reply);
    } catch (error) {
      if (modelErrorKindOf(error)) throw error;
      failures.push(error);
      // Any other kind of error would count as transient, and be retried for hours.
      throw new ModelError('invalid-request', messageOf(error));
    }
  };

  return {
    id: 'scripted',
    contextWindow: 200_000,
    // An agent with `maxCostUsd` refuses a model that has no price.
    price: { input: 0, output: 0 },
    ...settings,
    requests,
    async generate(request) {
      const reply = await unlessAborted(answer(recordRequest(request)), request.signal);
      if (reply.reasoning) request.onDelta({ type: 'reasoning', text: reply.reasoning });
      if (reply.text) request.onDelta({ type: 'text', text: reply.text });
      for (const call of reply.calls) request.onDelta({ type: 'arguments', text: call.arguments });
      return reply;
    },
    assertDone() {
      if (failures.length > 0) throw failures[0];
      if (typeof script === 'function' || used >= script.length) return;
      const next = JSON.stringify(script[used]) ?? 'a function';
      throw new Error(`The scripted model used ${used} of its ${script.length} replies. Next was ${next}.`);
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

export interface ScriptedCall {
  tool: string;
  input?: unknown;
}

export interface FullReply {
  text?: string;
  reasoning?: string;
  calls?: ScriptedCall[];
  stop?: ModelReply['stop'];
  usage?: Partial<TokenUsage>;
}

/** A final answer, one tool call, or any reply in full. */
export type ScriptedReply = string | ScriptedCall | FullReply;

const REPLY_RULES: Rules<FullReply> = {
  text: TEXT,
  reasoning: TEXT,
  calls: LIST,
  stop: choiceField<ModelReply['stop']>('end', 'length', 'refusal'),
  usage: nested<TokenUsage>({
    inputTokens: AMOUNT,
    outputTokens: AMOUNT,
    cachedTokens: AMOUNT,
    reasoningTokens: AMOUNT,
  }),
};

function toModelReply(reply: ScriptedReply): ModelReply {
  if (typeof reply === 'string') return toModelReply({ text: reply });
  if (reply && 'tool' in reply) return toModelReply({ calls: [reply] });
  const { text, reasoning, calls = [], stop, usage } = reply ?? {};
  if ((text === undefined && !stop && calls.length === 0) || calls.some(({ tool }) => typeof tool !== 'string')) {
    throw new TypeError(`${JSON.stringify(reply)} is not a reply. Give text, { tool, input } or { text, calls }.`);
  }
  applyRules(reply, REPLY_RULES);
  for (const call of calls) applyRules(call, { tool: TEXT, input: CHECKED_LATER });
  return {
    text: text ?? '',
    reasoning,
    calls: calls.map(({ tool, input = {} }) => ({ name: tool, arguments: JSON.stringify(input) })),
    stop: stop ?? 'end',
    usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0, reasoningTokens: 0, ...usage },
  };
}
