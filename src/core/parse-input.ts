import { MidcourseError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { isObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Image } from '../protocol/model.js';
import type { IfMissed, SignalName, Signals } from '../protocol/signals.js';
import type { TurnInput } from '../protocol/workflow.js';
import { imageProblem } from './image.js';
import { jsonBytes, kilobytes } from './text.js';

// The client and the workflow check input with this same code: one refuses before sending, the other records why.

/** Stands for a payload that could not be decoded. */
export const UNREADABLE = 'midcourse:unreadable-payload';

type Fields = Record<string, unknown>;
type Check<T> = (value: unknown, field: string) => T;

function refuse(problem: string): never {
  throw new MidcourseError('invalid-input', problem);
}

const optional =
  <T>(check: Check<T>): Check<T | undefined> =>
  (value, field) =>
    value === undefined || value === null ? undefined : check(value, field);

function within<T>(value: T, field: string, maxBytes: number): T {
  const bytes = jsonBytes(value);
  // A string's quotes do not count.
  return bytes - 2 <= maxBytes ? value : refuse(`${field} is ${kilobytes(bytes)}; the limit is ${kilobytes(maxBytes)}`);
}

const text =
  (maxBytes: number): Check<string> =>
  (value, field) => {
    if (typeof value !== 'string') return refuse(`${field} must be a string`);
    return /[^\s\p{Cf}\0]/u.test(value) ? within(value, field, maxBytes) : refuse(`${field} is blank`);
  };

export const name: Check<string> = (value, field) => {
  const given = Number.isSafeInteger(value) ? String(value) : value;
  const valid = typeof given === 'string' && given.length > 0 && given.length <= LIMITS.idLength;
  return valid ? given : refuse(`${field} must be a string of 1 to ${LIMITS.idLength} characters`);
};

const object =
  (maxBytes: number): Check<JsonObject> =>
  (value, field) =>
    isObject(value) ? within(value, field, maxBytes) : refuse(`${field} must be a JSON object`);

const flag: Check<boolean> = (value, field) =>
  typeof value === 'boolean' ? value : refuse(`${field} must be true or false`);

const wholeNumber: Check<number> = (value, field) =>
  Number.isSafeInteger(value) && (value as number) > 0
    ? (value as number)
    : refuse(`${field} must be a whole number from 1`);

export const ifMissed: Check<IfMissed> = (value, field) =>
  value === 'keep' || value === 'prompt' || value === 'expire'
    ? value
    : refuse(`${field} must be keep, prompt or expire`);

const images: Check<Image[]> = (value, field) => {
  if (!Array.isArray(value)) return refuse(`${field} must be a list`);
  return value.map((image: Image, index) => {
    const problem = imageProblem(image);
    return problem ? refuse(`${field}[${index}] ${problem}`) : { mediaType: image.mediaType, data: image.data };
  });
};

const from = optional(name);
const id = optional(name);
const steerText = text(LIMITS.steerBytes);
const promptText = text(LIMITS.promptBytes);

/** The first field of each signal is the one that a plain string stands for. */
const SIGNALS: { [Name in SignalName]: { [Field in keyof Required<Signals[Name]>]: Check<Signals[Name][Field]> } } = {
  steer: { text: steerText, id, from, ifMissed: optional(ifMissed), turn: optional(wholeNumber) },
  prompt: { text: promptText, id, from, agent: optional(name), images: optional(images) },
  send: { text: steerText, id, from, agent: optional(name) },
  editSteer: { id: name, text: steerText, from },
  withdrawSteer: { id: name, from },
  interrupt: { text: optional(steerText), id, from, turn: optional(wholeNumber), close: optional(flag) },
  pause: { id, from },
  unpause: { id, from },
  approve: { call: name, input: optional(object(LIMITS.replyTextBytes)), from, sentAt: optional(wholeNumber) },
  deny: { call: name, reason: optional(steerText), from },
  answer: { call: name, text: steerText, from },
  close: { from },
};

export function isSignalName(signal: string): signal is SignalName {
  return Object.hasOwn(SIGNALS, signal);
}

/** Throws an `invalid-input` error that names the cause. */
export function parseSignal<Name extends SignalName>(signal: Name, argument: unknown): Signals[Name] {
  const checks: Record<string, Check<unknown>> = SIGNALS[signal];
  const isShorthand = typeof argument === 'string' && argument !== UNREADABLE;
  const parsed = parseFields(checks, isShorthand ? { [Object.keys(checks)[0] as string]: argument } : argument);
  if (parsed.images) within([parsed.text, parsed.images], 'the prompt with its images', LIMITS.promptBytes);
  return parsed as unknown as Signals[Name];
}

export function parseTurnInput(argument: unknown): TurnInput {
  return parseFields(
    {
      agent: optional(name),
      keepOpen: optional(flag),
      context: optional(object(LIMITS.contextBytes)),
      parent: optional(object(LIMITS.contextBytes)),
      prompt: optional((value) => parseSignal('prompt', value)),
    },
    argument,
  );
}

function parseFields(checks: Record<string, Check<unknown>>, argument: unknown): Fields {
  if (argument === UNREADABLE) refuse('the payload is not valid JSON');
  const fields = argument ?? {};
  if (!isObject(fields)) refuse(`expected a JSON object with ${Object.keys(checks).join(', ')}`);
  return Object.fromEntries(
    Object.entries(checks)
      .map(([field, check]) => [field, check(fields[field], field)])
      .filter(([, value]) => value !== undefined),
  );
}

/** What can be trusted of a malformed argument, to tell its sender about it. */
export function senderOf(argument: unknown): { id?: string; from?: string } {
  const fields = isObject(argument) ? argument : {};
  const usable = (value: unknown): string | undefined => {
    try {
      return name(value, '');
    } catch {
      return undefined;
    }
  };
  return { id: usable(fields.id), from: usable(fields.from) };
}
