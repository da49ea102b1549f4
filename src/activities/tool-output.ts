import { types } from 'node:util';
import { howToReadOn } from '../core/transcript.js';
import type { ResultBudget } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import { type Attachment, encodedBytes, fileBytes, imageProblem } from '../protocol/files.js';
import { LIMITS } from '../protocol/limits.js';
import type { Image } from '../protocol/model.js';
import { clip, fits, kilobytes } from '../protocol/text.js';
import { DEFERRED, hasImages } from '../protocol/tool.js';
import type { CallOutcome } from '../protocol/transcript.js';
import { keepWholeResult } from '../store/results.js';
import type { ThreadStore } from '../store/store.js';

const HOW_TO_GET_MORE = ' For the rest, ask for less at a time: a narrower range or filter, or fewer calls at once.';

const MOST_CAUSES = 5;

/** A generator's yields are progress. Its result is what it returns, or else its last yield. */
export async function lastOf(
  returned: unknown,
  progress: (text: string) => void,
  signal: AbortSignal,
): Promise<unknown> {
  if (!types.isGeneratorObject(returned)) return returned;
  for (let last: unknown; ; ) {
    const { done, value } = await (signal.aborted ? returned.return(undefined) : returned.next());
    if (done) return value ?? last;
    last = value;
    if (value !== DEFERRED) progress(outcomeOfOutput(value).text);
  }
}

/** Whatever was thrown, with its causes. An error's other fields stay out, since they can hold a request's credentials. */
export function describeError(thrown: unknown, depth = 0): string {
  if (!isError(thrown)) {
    const isData = typeof thrown === 'object' && thrown !== null && !('message' in thrown);
    return isData ? outcomeOfOutput(thrown).text : messageOf(thrown);
  }
  const causes =
    depth < MOST_CAUSES
      ? [thrown.cause, (thrown as AggregateError).errors].flat().filter((cause) => cause != null)
      : [];
  const because = causes
    .slice(0, MOST_CAUSES)
    .map((cause) => `\nCaused by: ${isError(cause) ? describeError(cause, depth + 1) : messageOrText(cause)}`);
  return (thrown.message || thrown.name) + because.join('');
}

/**
 * Describes a cause that is not an `Error`. It can be a whole HTTP response, of which only a message is safe to show.
 */
function messageOrText(cause: unknown): string {
  return typeof cause === 'object' && !('message' in (cause as object)) ? '(an object)' : messageOf(cause);
}

function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

export function outcomeOfOutput(output: unknown): CallOutcome {
  if (isError(output)) return { status: 'error', text: describeError(output) };
  if (hasImages(output)) return { status: 'ok', text: String(output.text), images: output.images };
  if (typeof output === 'string') return { status: 'ok', text: output };
  try {
    return { status: 'ok', text: JSON.stringify(output, plainValue) ?? '' };
  } catch (error) {
    // The tool did its work, so this must not read as a failure, which the model would try again.
    return { status: 'ok', text: `The call succeeded, but its result cannot be shown as JSON: ${messageOf(error)}` };
  }
}

/** A JSON replacer. Plain JSON would refuse a bigint, and silently empty an error, a map or a set. */
export function plainValue(_key: string, value: unknown): unknown {
  if (isError(value)) return describeError(value);
  if (typeof value === 'bigint') return value.toString();
  return /Map|Set/.test(Object.prototype.toString.call(value)) ? Array.from(value as Iterable<unknown>) : value;
}

/**
 * Cuts an outcome to its budget. This must happen in the activity, since Temporal cannot record a result over its
 * limit.
 */
export function fitOutcome(outcome: CallOutcome, budget: ResultBudget): CallOutcome {
  const { text, images } = withFilesThatFit(outcome, budget.imageBytes, encodedBytes);
  return { ...outcome, text: clip(text, budget.textBytes, HOW_TO_GET_MORE), images };
}

/** As `fitOutcome`, but files go to the store, and so does the whole of a text that is cut. */
export async function storeOutcome(
  store: ThreadStore,
  call: string,
  outcome: CallOutcome,
  budget: ResultBudget,
  keptLength: number,
): Promise<CallOutcome> {
  const chosen = withFilesThatFit(outcome, budget.fileBytes ?? 0, fileBytes);
  const { text } = chosen;
  const keepsText = keptLength > 0 && !fits(text, budget.textBytes);
  if (keepsText || chosen.images) await store.claimAnew();
  const images = chosen.images && (await Promise.all(chosen.images.map((file) => store.putFile(file))));
  if (!keepsText) return { ...outcome, text: clip(text, budget.textBytes, HOW_TO_GET_MORE), images };
  const whole = await keepWholeResult(store, call, text.slice(0, keptLength));
  const lost = text.length > whole.characters ? ` Only the first ${whole.characters} characters are kept.` : '';
  const advice = (offset: number): string => howToReadOn(call)(offset) + lost;
  return { ...outcome, text: clip(text, budget.textBytes, advice), images, whole };
}

function withFilesThatFit(
  outcome: CallOutcome,
  maxBytes: number,
  measure: (file: Attachment) => number,
): Pick<CallOutcome, 'text' | 'images'> {
  const images: Image[] = [];
  const notes = new Map<string, number>();
  let room = maxBytes;
  for (const image of (outcome.images ?? []) as Image[]) {
    const problem =
      imageProblem(image) ||
      (measure(image) > room && `does not fit this call's ${kilobytes(maxBytes)} for files`) ||
      (images.length === LIMITS.filesPerMessage && `comes after the first ${images.length}`);
    if (problem) {
      notes.set(problem, (notes.get(problem) ?? 0) + 1);
    } else {
      images.push({ mediaType: image.mediaType, data: image.data });
      room -= measure(image);
    }
  }
  const told = [...notes].map(([problem, count]) =>
    count === 1 ? `(A file was left out: it ${problem}.)` : `(${count} files were left out: each ${problem}.)`,
  );
  return { text: [outcome.text, ...told].join('\n'), images: images.length > 0 ? images : undefined };
}
