import { type ErrorCode, MidcourseError, messageOf } from './errors.js';
import { type Field, isRecord, refuse, refuseUnknown } from './fields.js';
import type { Price } from './model.js';

// Configs load without a type check, and JavaScript has none, so each object of options is checked where it is given.
// No message quotes a value, which may be a credential.

/** Checks an option that was given. */
export type Rule = Pick<Field, 'parse'>;

/** A rule for every option, so that a new option cannot go unchecked. */
export type Rules<Options> = Record<keyof Options, Rule>;

/** Refuses an option that is unknown or of the wrong type, by its name. One that is undefined counts as left out. */
export function applyRules(options: unknown, rules: Record<string, Rule>, prefix = ''): void {
  refuseUnknown(options as object, Object.keys(rules));
  for (const [name, value] of Object.entries(options as object))
    if (value !== undefined) rules[name]?.parse(value, prefix + name);
}

/** Checks the options of a method call. */
export function checkOptions<Options>(options: Options, rules: Rules<Options>): void {
  checkAs('invalid-input', 'options', options, rules);
}

/** Checks the settings of something that is being set up. */
export function checkSettings<Options>(what: string, options: Options, rules: Rules<Options>): void {
  checkAs('invalid-config', `options of ${what}`, options, rules);
}

function checkAs(code: ErrorCode, what: string, options: unknown, rules: Record<string, Rule>): void {
  try {
    applyRules(options, rules);
  } catch (error) {
    throw new MidcourseError(code, `Invalid ${what}: ${messageOf(error)}.`);
  }
}

/** Refuses the `others` if `main`, such as a ready connection, is given and would leave them without effect. */
export function refuseBeside<Options>(options: Options, main: keyof Options, others: (keyof Options)[]): void {
  const idle = options[main] && others.find((name) => options[name] !== undefined);
  if (!idle) return;
  const problem = `${String(idle)} has no effect beside ${String(main)}. Set it on that instead`;
  throw new MidcourseError('invalid-config', `Invalid options: ${problem}.`);
}

export function rule(expected: string, isRight: (value: unknown) => boolean): Rule {
  return { parse: (value, name) => isRight(value) || refuse(`${name} must be ${expected}`) };
}

/** An object of options within another. */
export function nested<Options>(rules: Rules<Options>): Rule {
  return {
    parse(value, name) {
      RECORD.parse(value, name);
      applyRules(value, rules, `${name}.`);
    },
  };
}

export function orFunction({ parse }: Rule): Rule {
  return { parse: (value, name) => typeof value === 'function' || parse(value, name) };
}

/** An object of a class, known by one of its members, since it may come from another copy of its package. */
export function instanceWith(member: string, expected: string): Rule {
  return rule(expected, (value) => typeof value === 'object' && value !== null && member in value);
}

/** The option is checked where it is used. */
export const CHECKED_LATER: Rule = { parse: () => {} };

export const TEXT = rule('a string', (value) => typeof value === 'string');
export const FILLED_TEXT = rule('a string that is not empty', (value) => typeof value === 'string' && value !== '');
export const FUNCTION = rule('a function', (value) => typeof value === 'function');
export const LIST = rule('a list', Array.isArray);
export const RECORD = rule('an object', isRecord);
export const AMOUNT = rule('a number from 0', (value) => typeof value === 'number' && value >= 0);
export const POSITIVE = rule('a positive number', (value) => Number.isFinite(value) && (value as number) > 0);
export const BOUND = rule('a positive number', (value) => typeof value === 'number' && value > 0);

export const ABORTABLE = { signal: instanceWith('aborted', 'an AbortSignal') };

/** Checked strictly, because a misspelt `payloadCodecs` would send conversations unencrypted. */
export const DATA_CONVERTER = nested({
  payloadCodecs: LIST,
  payloadConverterPath: TEXT,
  failureConverterPath: TEXT,
  payloadConverter: RECORD,
  failureConverter: RECORD,
  externalStorage: RECORD,
});

const RATES = { input: AMOUNT, output: AMOUNT, cachedInput: AMOUNT, cacheWrite: AMOUNT, hourCacheWrite: AMOUNT };

function checkRates(value: unknown, name: string, others: Record<string, Rule>, required: string[] = []): void {
  nested({ ...RATES, ...others }).parse(value, name);
  for (const part of ['input', 'output', ...required]) AMOUNT.parse(Object(value)[part], `${name}.${part}`);
}

/** For a price in dollars a million tokens. */
export const PRICE: Rule = {
  parse(value, name) {
    checkRates(value, name, { tiers: LIST });
    for (const [index, tier] of ((value as Price).tiers ?? []).entries()) {
      checkRates(tier, `${name}.tiers[${index}]`, { above: AMOUNT }, ['above']);
    }
  },
};
