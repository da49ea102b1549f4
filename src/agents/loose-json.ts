import { messageOf } from '../protocol/errors.js';
import { isTooDeep, type Json } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { preview } from '../protocol/text.js';

// Reads JSON as models write it. JSON repair libraries are not used because they guess: they close what was cut off,
// and drop backslashes.

export type ReadJson =
  | {
      value: Json;
      /** The numbers that were written otherwise than JavaScript would, as `1.0` is. */
      respelled: Set<number>;
      problem?: undefined;
    }
  /** Worded to follow "they are" or "it is". */
  | { problem: string };

const TOKEN =
  /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|[{}[\],:]|[\w$.+-]+|```(?:json[c5]?)?|<[/|｜][^<>\s]{1,40}>|\s+|\\[nrt]/gisy;
const SPACE = /^[\s\\]/;
const PYTHON = new Map([
  ['True', 'true'],
  ['False', 'false'],
  ['None', 'null'],
]);

/**
 * Also takes a code fence, Python's and JavaScript's spelling, a raw line break in a string, and what servers leave
 * around the value: a closing token, a spare bracket, an empty object, or the same object or list again.
 */
export function readJson(text: string): ReadJson {
  const tokens = onlyValueIn(text);
  let value: Json;
  try {
    value = JSON.parse(tokens?.join(' ') ?? text, (_key, part) =>
      typeof part === 'string' ? part.toWellFormed() : part,
    );
  } catch (error) {
    return { problem: `not valid JSON (${preview(messageOf(errorIn(text) ?? error))})` };
  }
  if (isTooDeep(value)) return { problem: `nested more than ${LIMITS.jsonDepth} deep` };
  const respelled = (tokens ?? []).filter((token) => /^-?\d/.test(token) && String(Number(token)) !== token);
  // JSON allows whole numbers that JavaScript would round to other digits.
  const inexact = respelled.find((number) => /^-?\d{2,}$/.test(number) || !Number.isFinite(Number(number)));
  if (inexact) {
    const advice = 'Write it as a string, if the schema allows';
    return { problem: `not exact: ${preview(inexact, 40)} has too many digits for a number. ${advice}` };
  }
  const repeated = repeatedKeyIn(tokens ?? []);
  if (repeated) return { problem: `ambiguous: the key ${preview(repeated, 40)} has two values. Give it once` };
  return { value, respelled: new Set(respelled.map(Number)) };
}

/** The parse error of the unrepaired text, so that its positions match what the model wrote. */
function errorIn(text: string): unknown {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return error;
  }
}

/** The tokens of strict JSON. Nothing if the text holds anything else, or two values that differ. */
function onlyValueIn(text: string): string[] | undefined {
  const all = text.match(TOKEN) ?? [];
  if (all.reduce((length, token) => length + token.length, 0) < text.length) return undefined;
  const tokens = all.filter((token) => !SPACE.test(token));
  const values: string[][] = [];
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    const [previous, next] = [tokens[index - 1], tokens[index + 1]];
    if (depth === 0 && (token.startsWith('```') || (values.length > 0 && /^[<}\]]/.test(token)))) continue;
    if (depth === 0) values.push([]);
    if (token === '{' || token === '[') depth += 1;
    if (token === '}' || token === ']') depth -= 1;
    const isTrailingComma = token === ',' && (next === '}' || next === ']') && !/^[[{,]/.test(previous ?? '');
    if (!isTrailingComma) values.at(-1)?.push(strictly(token, next === ':'));
  }
  // "100 100" may be one number, or two.
  if (values.length > 1 && values.some((value) => value.length === 1)) return undefined;
  const distinct = new Map(values.map((value) => [value.join(' '), value]));
  if (distinct.size > 1) distinct.delete('{ }');
  return distinct.size === 1 ? [...distinct.values()][0] : undefined;
}

function strictly(token: string, isKey: boolean): string {
  if (!/^["']/.test(token)) return isKey && /^[\w$]/.test(token) ? `"${token}"` : (PYTHON.get(token) ?? token);
  const inner = token.slice(1, -1).replace(/\\.|["\p{Cc}]/gsu, (part) => {
    if (part === "\\'" && token.startsWith("'")) return "'";
    return part.length > 1 ? part : JSON.stringify(part).slice(1, -1);
  });
  return `"${inner}"`;
}

/** Finds a key that is given twice. `JSON.parse` would silently keep only the last value. */
function repeatedKeyIn(tokens: string[]): string | undefined {
  const objects: Map<string, string | undefined>[] = [];
  return tokens.find((token, index) => {
    if (token === '{') objects.push(new Map());
    if (token === '}') objects.pop();
    const [keys, value] = [objects.at(-1), tokens[index + 2]];
    if (!keys || tokens[index + 1] !== ':') return false;
    const differs = keys.has(token) && (keys.get(token) !== value || value === '{' || value === '[');
    keys.set(token, value);
    return differs;
  });
}
