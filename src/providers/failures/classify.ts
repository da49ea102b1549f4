import type { ModelInput } from '../../protocol/model.js';
import type { ModelErrorKind } from '../../protocol/model-error.js';
import type { ServerFailure } from './server-failure.js';

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const QUOTA = anyOf(
  /insufficient[_ ](quota|balance|credits?|funds)|billing_(error|hard_limit|not_active)|exceeded_current_quota/,
  /credit balance is too low|specified (workspace )?API usage limits|spend(ing)?[_ ]limit|(any|available) credits/,
  /key limit exceeded|quota exceeded for metric\S* \S+ limit: 0\b/,
  // Gemini words its limit for one minute as OpenAI words an empty account.
  /exceeded your current quota(?![\s\S]*RESOURCE_EXHAUSTED)/,
);
const OVERFLOW = anyOf(
  /context[_ ](length|window|size)[_ ](has been |is )?exceed|exceed_context_size|request_too_large/,
  /(prompt|input) (is )?too long|maximum (context|prompt|model|allowed input) length|exceeded model token limit/,
  /(exceeds?|(longer|greater) than) .{0,30}context (window|length|size|limit)|context length is only/,
  /(input|prompt) token count.{0,30} exceeds|input tokens exceed|reduce the length of the (messages|input)/,
);
/** A request larger than a whole minute's allowance never passes, however long it waits. */
const OVER_ALLOWANCE = /request too large for/i;
const MESSAGE_ORDER = /invalid_request_message_order|role 'user' after role 'tool'|roles must alternate/i;
const STALE_REASONING = anyOf(
  /signature|encrypted[_ ]content|`(redacted_)?thinking`|thinking blocks?|reasoning_(content|details)/,
  /['"`]reasoning['"`]|messages\S*\.reasoning|extra_content|\b(rs|fc|msg)_\w+/,
);
const BAD_IMAGE = /image|multi-?modal|\bvision\b/i;
const BAD_KEY = /api[_ -]?key.{0,12}(not valid|invalid|expired)|(invalid|incorrect|valid)[_ ](x-)?api[_ -]?key/i;
const UNKNOWN_MODEL = anyOf(
  /model_(not_found|decommissioned)|DeploymentNotFound|(invalid|unknown)[_ ]model|not a valid model/,
  /\bmodel\b.{0,100}(not found|not exist)/,
);
/** What local servers answer with 500, though no retry will help. */
const LASTING_FAULT = /requires --jinja|does not support tools/i;
const IMAGES_UNSUPPORTED = /image input is not supported|required for image input|failed to (load|decode) image/i;

/** What a failure inside a 200 stream would have had as its status. */
const IMPLIED_STATUS: [RegExp, number][] = [
  [/rate_limit|too_many_requests|RESOURCE_EXHAUSTED/i, 429],
  [/authentication|permission|UNAUTHENTICATED/i, 401],
  [/not_found/i, 404],
  [/server_error|overloaded|api_error|timeout/i, 500],
  [/invalid|bad_?request|validation|content_filter|policy|image|mismatch/i, 400],
];
/** The model wrote a call that the server could not parse (Groq). Asked again, it writes another. */
const BAD_SAMPLE = /tool_use_failed|output_parse_failed/;

/** A kind that names a remedy is given only if the request holds something for that remedy to change. */
export function classify(failure: ServerFailure, { messages, delivery }: ModelInput): ModelErrorKind {
  const { message: text, labels } = failure;
  const status = failure.status ?? IMPLIED_STATUS.find(([label]) => label.test(labels.join()))?.[1] ?? 500;
  if (status === 402 || (QUOTA.test(text) && (failure.status ?? 0) < 500)) return 'quota';
  if (status === 429) return OVER_ALLOWANCE.test(text) ? 'overflow' : 'transient';
  if (status === 401 || status === 407) return 'auth';
  if (OVERFLOW.test(text)) return 'overflow';
  if (MESSAGE_ORDER.test(text)) return delivery === 'user-turn' ? 'message-order' : 'invalid-request';
  if (BAD_SAMPLE.test(labels.join()) || [408, 409, 425, 498, 499].includes(status)) return 'transient';
  if (status >= 500 && !LASTING_FAULT.test(text) && !IMAGES_UNSUPPORTED.test(text)) return 'transient';
  if (BAD_KEY.test(text)) return 'auth';
  if (status === 403) return /moderation|flagged/i.test(text) ? 'invalid-request' : 'auth';
  if (UNKNOWN_MODEL.test(text)) return 'not-found';
  if (BAD_IMAGE.test(text) && messages.some((sent) => sent.role !== 'assistant' && sent.images?.length)) {
    return 'bad-image';
  }
  if (STALE_REASONING.test(text) && messages.some((sent) => sent.role === 'assistant' && sent.native)) {
    return 'stale-reasoning';
  }
  if (status === 413) return 'overflow';
  return status < 400 || [404, 405, 410].includes(status) ? 'not-found' : 'invalid-request';
}
