import { parseJson } from '../wire/parse-json.js';

const WRAPPERS = ['error', 'errors', 'detail', 'details', 'metadata', 'raw', 'message', 'msg'];
const LABELS = ['type', 'code', 'status', 'status_code', 'error_code', 'param', 'loc'];
const LONGEST_TEXT = 20_000;

/** A failure that the server reported, by a status or inside a stream. Its message may hold a credential. */
export class ServerFailure extends Error {
  /** The server's codes and types, such as `insufficient_quota`. */
  readonly labels: string[];
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(body: unknown, status?: number, headers?: Headers) {
    const found: Findings = { sentences: new Set(), labels: new Set() };
    collect(body, found);
    const labels = [...found.labels].filter((label) => label !== 'error');
    const words = labels.filter((label) => !/^\d+$/.test(label));
    super([...found.sentences, ...(words.length ? [`(${words.join(', ')})`] : [])].join(' '));
    this.labels = labels;
    this.status = status ?? labels.map(Number).find((code) => code >= 400 && code < 600);
    this.retryAfterMs = retryAfterMs(headers) ?? found.retryAfterMs;
  }

  /** Recognises ours, and both SDKs' errors for a status. */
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
