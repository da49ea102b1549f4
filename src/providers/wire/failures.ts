import { unescape as decode } from 'node:querystring';
import type { ModelInput } from '../../protocol/model.js';
import { ModelError, type ModelErrorKind } from '../../protocol/model-error.js';
import { proxyFor, proxyPasswords } from '../../system/proxy.js';
import type { Endpoint, ProviderOptions, SdkClient } from '../settings.js';
import { filesIn, isPdf } from './files.js';
import { isFromOperator } from './operator-role.js';
import { parseJson, tokenCount } from './values.js';

const WRAPPERS = ['error', 'errors', 'detail', 'details', 'metadata', 'raw', 'message', 'msg'];
const LABELS = ['type', 'code', 'status', 'status_code', 'error_code', 'param', 'loc'];
const LONGEST_TEXT = 20_000;

/** A failure that the server reported, by a status or inside a stream. Its message may hold a credential. */
export class ServerFailure extends Error {
  /** The server's codes and types, such as `insufficient_quota`. */
  readonly labels: string[];
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;
  readonly contextWindow: number | undefined;

  constructor(body: unknown, status?: number, headers?: Headers) {
    const found: Findings = { sentences: new Set(), labels: new Set() };
    collect(body, found);
    const labels = [...found.labels].filter((label) => label !== 'error');
    const words = labels.filter((label) => !/^\d+$/.test(label));
    super([...found.sentences, ...(words.length ? [`(${words.join(', ')})`] : [])].join(' '));
    this.labels = labels;
    this.status = status ?? labels.map(Number).find((code) => code >= 400 && code < 600);
    this.retryAfterMs = retryAfterMs(headers) ?? found.retryAfterMs;
    this.contextWindow = found.contextWindow;
  }

  /** Converts a `ServerFailure`, or either SDK's error for an HTTP status. */
  static from(error: unknown): ServerFailure | undefined {
    if (error instanceof ServerFailure) return error;
    const { status, headers, error: body, message } = Object(error);
    return typeof status === 'number' ? new ServerFailure(body ?? message, status, headers) : undefined;
  }
}

interface Findings {
  sentences: Set<string>;
  labels: Set<string>;
  retryAfterMs?: number;
  contextWindow?: number;
}

/** Takes known fields only: validation errors echo the request, whose words must not decide the kind. */
function collect(value: unknown, found: Findings): void {
  if (typeof value === 'string') {
    const nested = parseJson(value);
    if (nested && typeof nested === 'object') collect(nested, found);
    else if (value.trim()) found.sentences.add(value.trim().slice(0, LONGEST_TEXT));
  } else if (Array.isArray(value)) {
    for (const item of value) collect(item, found);
  } else if (value && typeof value === 'object') {
    const fields = value as Record<string, unknown>;
    for (const name of WRAPPERS) collect(fields[name], found);
    for (const name of LABELS) if (fields[name]) found.labels.add([fields[name]].flat().join('.'));
    // llama.cpp's name for its window.
    if (typeof fields.n_ctx === 'number') found.contextWindow = fields.n_ctx;
    // Gemini gives its wait in the body, as in "37s".
    if (typeof fields.retryDelay === 'string') found.retryAfterMs = wait(Number.parseFloat(fields.retryDelay) * 1000);
  }
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const [milliseconds, after] = [headers?.get('retry-after-ms'), headers?.get('retry-after')];
  const exact = milliseconds ? wait(Number(milliseconds)) : undefined;
  return exact ?? (after ? (wait(Number(after) * 1000) ?? wait(Date.parse(after) - Date.now())) : undefined);
}

function wait(milliseconds: number): number | undefined {
  return Number.isFinite(milliseconds) ? Math.max(0, Math.ceil(milliseconds)) : undefined;
}

const LONGEST_QUOTE = 800;
const UNREACHABLE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT|EPROTO|HPE_INVALID_CONSTANT)$|_CERT|CERT_|^ERR_(SSL_WRONG|TLS)|^UNABLE_TO_/;
/** A proxy's permanent refusals. Its 5xx and 429 are transient, like a server's. */
const PROXY_REFUSAL = /Proxy response \((?!5|429)|Proxy Authentication Required|_PROXY is not an http/;
const CHECK_PROXY = 'Check the base URL, and HTTPS_PROXY, HTTP_PROXY and NO_PROXY.';

interface Context {
  id: string;
  endpoint: Endpoint;
  options: ProviderOptions<SdkClient>;
  request: ModelInput;
}

/** The result has no `cause`: an SDK's error can hold headers, and so the key. */
export function toModelError(error: unknown, { id, endpoint, options, request }: Context): ModelError {
  const { origin, pathname } = new URL(endpoint.baseURL);
  const subject = `${id} at ${origin}${pathname.replace(/\/$/, '')}`;
  const quote = (text: string): string =>
    redact(text, endpoint, options)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .slice(0, LONGEST_QUOTE)
      .toWellFormed();

  if (error instanceof ModelError) {
    const { contextWindow, spoilt } = error;
    return new ModelError(error.kind, `${subject} ${quote(error.message)}`, { contextWindow, spoilt });
  }
  if (error instanceof ServerFailure) {
    const kind = classify(error, request);
    const said = `${subject} answered ${error.status ?? 'with an error'}: ${quote(error.message) || 'no reason given'}`;
    const details = {
      status: error.status,
      retryAfterMs: error.retryAfterMs,
      spoilt: UNPARSED.test(error.message) ? ('malformed' as const) : undefined,
      ...(kind === 'overflow' && limitOf(error)),
    };
    const remedy =
      kind === 'overflow' && details.status === 413 ? 'Send fewer or smaller files.' : advice(kind, endpoint);
    return new ModelError(kind, remedy ? `${said.replace(/\.?$/, '.')} ${remedy}` : said, details);
  }
  const causes = causesOf(error);
  const lastWords = quote(String(causes.at(-1)?.message ?? error));
  if (PROXY_REFUSAL.test(lastWords)) {
    return new ModelError('unreachable', `${subject} cannot be reached: ${lastWords}. ${CHECK_PROXY}`);
  }
  // An SDK's copy of an error from another realm, as under jest, has its code only in its message.
  const code = causes
    .flatMap((cause) => `${cause.code} ${cause.message}`.split(/\W+/))
    .find((word) => UNREACHABLE.test(word));
  if (!code) return new ModelError('transient', `${subject} failed: ${lastWords}`);
  const remedy = /CERT|TLS|UNABLE/.test(code)
    ? 'Check the base URL, or trust its certificate with NODE_EXTRA_CA_CERTS.'
    : URL.canParse(origin) && proxyFor(new URL(origin))
      ? CHECK_PROXY
      : 'Check the base URL, and that the server is running.';
  return new ModelError('unreachable', `${subject} cannot be reached (${code}). ${remedy}`);
}

function advice(kind: ModelErrorKind, { keySource }: Endpoint): string | undefined {
  const remedies: Partial<Record<ModelErrorKind, string>> = {
    auth: `Check ${keySource}, and its access to this model.`,
    quota: "Add credit or raise the account's limit, or use another key or model.",
    'not-found': 'Check the model name and the base URL.',
    overflow: "Set contextWindow to the model's real window.",
    'message-order': "Set steering.delivery to 'tool-marker'.",
    'operator-role': 'Set operatorRole to false.',
    'bad-image': 'Use a model that reads images and PDFs, and files of a format and size that it accepts.',
    'invalid-request': "Check the model's body option and the tools' schemas against what this server accepts.",
  };
  return remedies[kind];
}

function causesOf(error: unknown): NodeJS.ErrnoException[] {
  return error && typeof error === 'object' ? [error as Error, ...causesOf((error as Error).cause)] : [];
}

/** Anything shorter is a placeholder, and would match ordinary words. */
const SHORTEST_SECRET = 6;
/** Credentials that only a ready client knows, and the half-masked keys that servers quote. */
const SECRET_SHAPES = /(?<=:\/\/)[^\s/@]+(?=@)|(?<=\b(Bearer|Basic) )[\w.~+/=-]{12,}|\bsk-[\w*.-]{8,}/g;

/** Hides the credentials in a text. Servers and proxies echo keys, headers and addresses in their errors. */
function redact(text: string, endpoint: Endpoint, options: ProviderOptions<SdkClient>): string {
  const { username, password, searchParams } = new URL(endpoint.baseURL);
  const headers = Object.values(options.headers ?? {}).map((value) => String(value).trim().replace(/^\w+ /, ''));
  const inAddress = [username, password, decode(password), ...searchParams.values()];
  return [endpoint.apiKey, options.client?.apiKey, ...headers, ...inAddress, ...proxyPasswords()]
    .filter((secret): secret is string => typeof secret === 'string' && secret.length >= SHORTEST_SECRET)
    .sort((one, other) => other.length - one.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text)
    .replace(SECRET_SHAPES, '[redacted]');
}

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const QUOTA = anyOf(
  /insufficient[_ ](quota|balance|credits?|funds)|billing_(error|hard_limit|not_active)|exceeded_current_quota/,
  /credit balance is too low|specified (workspace )?API usage limits|spend(ing)?[_ ]limit|(any|available) credits/,
  /key limit exceeded|quota exceeded for metric\S* \S+ limit: 0\b/,
  // Gemini's per-minute limit uses the same words as OpenAI's empty account.
  /exceeded your current quota(?![\s\S]*RESOURCE_EXHAUSTED)/,
);
const OVERFLOW = anyOf(
  /context[_ ]?(length|window|size)[_ ]?(has been |is )?exceed|exceed_context_size|context (the )?overflow/,
  /(prompt|input) (is )?too (long|large for)|maximum (context|prompt|model|allowed input) length|exceeded model token limit/,
  /(exceeds?|(longer|greater) than) .{0,30}context (window|length|size|limit)|context length is only|configured context size/,
  /(input|prompt) token count.{0,30} exceeds|input tokens exceed|reduce the length of the (messages|input)/,
  /(prompt|input)( length)?( \(?[\d,]+( tokens)?\)?)? exceeds (the )?max(imum)? (allowed |input )?length|range of input length/,
  /max_prompt_tokens_exceeded|tokens in request more than|exceed max message tokens|`inputs` (tokens \+|must have less)/,
  /(prompt ?|输入|上下文)(长度|内容)?(超长|过长)|超[过出].{0,12}(上下文|最大长度)/,
);
/** Rate limits use these words too, so they count only in a refusal that no wait would cure. */
const MAYBE_OVERFLOW = /too many (input |total text )?tokens|token limit exceeded/i;
/** The group that matches is the window, in tokens. */
const STATED_WINDOW = anyOf(
  /maximum (?:context|prompt|model|input|allowed input) length(?: is| of|:)? \(?(\d[\d,]*)/,
  /(\d[\d,]*) maximum context length|tokens > (\d[\d,]*) maximum|context limit: \d+ \+ \d+ > (\d+)/,
  /context (?:length|size|window)(?: is only| of only| of)? \(?(\d[\d,]*) tokens|exceed context window of (\d+)/,
  /context size is (\d[\d,]*)|input length should be \[1, ?(\d+)|allowed length \((\d+)|while limit is (\d+)/,
  /token count of \d+ exceeds the limit of (\d+)|`max_new_tokens` must be <= (\d+)|must have less than (\d+) tokens/,
  /(?:configured limit of|model token limit:|maximum number of tokens allowed) \(?(\d[\d,]*)/,
);
const TOO_MANY_BYTES = anyOf(
  /request_too_large|(entity|payload|body) (is )?too large|request exceeds the maximum (allowed )?(size|number of bytes)/,
  /(request|payload|body) size.{0,30} exceed|body exceeds \d+ bytes|(total|combined) (image |file )?size.{0,60}(exceed|limit)/,
);
const TOO_MANY_FILES = anyOf(
  /too (many|much) (images|files|documents|media)|many-image requests|maximum of \d+ (images|files|PDF pages)/,
  /at most [1-9]\d* (image|file)|max(imum)? (allowed )?number of (images|files)|number of (images|files).{0,30} exceed/,
  /\d+ images, exceeding/,
);
/** A request larger than a whole minute's allowance never passes, however long it waits. */
const OVER_ALLOWANCE = /request too large for/i;
const MESSAGE_ORDER = /invalid_request_message_order|role 'user' after role 'tool'|roles must alternate/i;
const OPERATOR_ROLE = anyOf(
  /role\W{1,3}(system|developer)\b|(unknown variant|does not support|but got) \W?(system|developer)\b/,
  /(system|developer)\W? (role|messages?) (must|(is |are )?(not|only) (supported|allowed))|messages\S*\.role\b/,
  // What chat templates raise.
  /unexpected message role|roles must alternate|only user and assistant roles|no user query found/,
);
const STALE_REASONING = anyOf(
  /signature|encrypted[_ ]content|`(redacted_)?thinking`|thinking blocks?|reasoning_(content|details)/,
  /['"`]reasoning['"`]|messages\S*\.reasoning|extra_content|\b(rs|fc|msg)_\w+|\b(ws|fs|ci)_[\da-f]+\b/,
  /srvtoolu_|server_tool_use|web_search_call|encrypted_index|input\[\d+\]\.id\b/,
);
const BAD_IMAGE = /image|multi-?modal|\bvision\b|content\W* must be a string/i;
const BAD_PDF = /\b(pdfs?|files?|documents?|file_data|input_file|document_url)\b|invalid message format/i;
const BAD_KEY = /api[_ -]?key.{0,12}(not valid|invalid|expired)|(invalid|incorrect|valid)[_ ](x-)?api[_ -]?key/i;
const UNKNOWN_MODEL = anyOf(
  /model_(not_found|decommissioned)|DeploymentNotFound|(invalid|unknown)[_ ]model|not a valid model/,
  /\bmodel\b.{0,100}(not found|not exist)/,
);
/** What local servers answer with 500, though no retry will help. */
const LASTING_FAULT = /requires --jinja|does not support tools/i;
const FILES_UNSUPPORTED = anyOf(
  /image input is not supported|required for image input|failed to (load|decode) image/,
  /unsupported content\S*\.type|(unknown|unsupported) (chat )?(content )?part type/,
);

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
/** The same in the words of llama.cpp, Ollama and vLLM, which answer 500. */
const UNPARSED = anyOf(BAD_SAMPLE, /(failed to parse|error parsing) (tool call|input)|while expecting start token/);

/** Gives a failure its kind. A kind that triggers a repair is used only if the request holds something to repair. */
function classify(failure: ServerFailure, request: ModelInput): ModelErrorKind {
  const { messages, delivery } = request;
  const { message: text, labels } = failure;
  const status = failure.status ?? IMPLIED_STATUS.find(([label]) => label.test(labels.join()))?.[1] ?? 500;
  if (status === 402 || (QUOTA.test(text) && (failure.status ?? 0) < 500)) return 'quota';
  if (status === 429) return OVER_ALLOWANCE.test(text) ? 'overflow' : 'transient';
  if (status === 401 || status === 407) return 'auth';
  if (OVERFLOW.test(text) || TOO_MANY_BYTES.test(text)) return 'overflow';
  if (status < 500 && MAYBE_OVERFLOW.test(text) && !/rate.?limit|wait|per (minute|day)|throttl/i.test(text))
    return 'overflow';
  const files = filesIn(request);
  if (TOO_MANY_FILES.test(text) && files.length > 0) {
    // A single file that is over the limit would still be so after any compaction.
    return (/PDF pages/.test(text) ? files.filter(isPdf) : files).length > 1 ? 'overflow' : 'bad-image';
  }
  if (OPERATOR_ROLE.test(text) && messages.some(isFromOperator)) return 'operator-role';
  if (MESSAGE_ORDER.test(text)) return delivery === 'user-turn' ? 'message-order' : 'invalid-request';
  if (BAD_SAMPLE.test(labels.join()) || [408, 409, 425, 498, 499].includes(status)) return 'transient';
  if (status >= 500 && !LASTING_FAULT.test(text) && !FILES_UNSUPPORTED.test(text)) return 'transient';
  if (BAD_KEY.test(text)) return 'auth';
  if (status === 403) return /moderation|flagged/i.test(text) ? 'invalid-request' : 'auth';
  if (UNKNOWN_MODEL.test(text)) return 'not-found';
  if (files.length > 0 && (BAD_IMAGE.test(text) || FILES_UNSUPPORTED.test(text))) return 'bad-image';
  if (files.some(isPdf) && BAD_PDF.test(text)) return 'bad-image';
  if (STALE_REASONING.test(text) && messages.some((sent) => sent.role === 'assistant' && sent.native)) {
    return 'stale-reasoning';
  }
  if (status === 413) return 'overflow';
  if (status < 400 || [404, 405, 410].includes(status)) return 'not-found';
  // Servers word these refusals in many ways, and it costs one request to rule each out.
  const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  if (unanswered.some(isFromOperator)) return 'operator-role';
  return unanswered.some((sent) => sent.role === 'tool' && sent.images?.length) ? 'bad-image' : 'invalid-request';
}

/** Which limit an overflow has hit. In the result, the status 413 always means bytes or files. */
function limitOf(failure: ServerFailure): { status: number | undefined; contextWindow?: number } {
  const { message: text, status } = failure;
  if (OVER_ALLOWANCE.test(text)) return { status: 429 };
  if (!OVERFLOW.test(text) && !MAYBE_OVERFLOW.test(text)) return { status: 413 };
  const stated = Number(STATED_WINDOW.exec(text)?.slice(1).find(Boolean)?.replaceAll(',', ''));
  return {
    status: status === 413 ? 400 : status,
    contextWindow: tokenCount(failure.contextWindow, stated) || undefined,
  };
}
