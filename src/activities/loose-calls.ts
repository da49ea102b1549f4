import { type ReadJson, readJson } from '../agents/loose-json.js';
import { onlyAlike } from '../agents/loose-values.js';
import { formsOf, keysOf, propertyOf } from '../agents/schema-parts.js';
import { isObject, type Json, type JsonObject } from '../protocol/json.js';

// Handles the remains of a model's own call format, when its server has parsed that format badly or not at all.

const LONGEST_NAME = 300;

/** The tool that a name stands for, without the namespace, counter, quotes or control tokens around it. */
export function toolNamed(written: string, names: string[]): string | undefined {
  if (names.includes(written)) return written;
  if (written.length > LONGEST_NAME) return undefined;
  const bare = written
    .replace(/(?<=\w\s*)<[/|｜].*/s, '')
    .replace(/^[\s"'`]*(<tool_call>\s*)?(<?function=|to=|call:)?((functions?|tools?|default_api)[.:/])?/, '')
    .replace(/(:\d+|\(\))?[\s"'`>]*$/, '');
  // Some streams repeat the name, and gpt-oss appends its channel to it. But `run_analysis` is a name in its own right.
  const readings = [bare, bare.replace(/^(.+)\1$/, '$1').replace(/(?<![_-])[. ]?(commentary|analysis)(json)?$/, '')];
  return readings.map((name) => (names.includes(name) ? name : onlyAlike(name, names))).find(Boolean);
}

/** As `readJson`, also for arguments that are encoded once more, or alone in a list. */
export function readArguments(json: string): ReadJson {
  const read = readJson(json.trim() || '{}');
  if (read.problem !== undefined) return read;
  const { value } = read;
  const inner = typeof value === 'string' ? readArguments(value) : undefined;
  if (inner && (inner.problem !== undefined || isObject(inner.value))) return inner;
  const isAlone = Array.isArray(value) && value.length === 1 && isObject(value[0]);
  return { ...read, value: isAlone ? (value[0] as Json) : (value ?? {}) };
}

const ENVELOPES = ['arguments', 'parameters', 'args', 'input'];

/** The arguments inside `{ name, arguments }`, if the tool has no such fields of its own. */
export function unwrapped(input: JsonObject, tool: string, schema: JsonObject): Json {
  const forms = formsOf(schema, [schema]);
  const [key = '', ...others] = Object.keys(input).filter((each) => each !== 'name' || input.name !== tool);
  const isOwn = forms.some((form) => propertyOf(form, key).length > 0) || keysOf(forms).length === 0;
  return ENVELOPES.includes(key) && others.length === 0 && !isOwn ? (input[key] as Json) : input;
}

/** How the families of models begin a call. */
const OPENER = new RegExp(
  [
    /<(?:\w{1,12}:)?(?:tool_?calls?|function_?calls?|tool_use|tools|start_function_call)>/,
    /<[|｜](?:tool[_▁]calls?[\w▁]{0,20}|python_(?:tag|start)|START_ACTION|DSML[|｜]\w{1,20})[|｜]?>/,
    /\[(?:TOOL_CALLS?|TOOL_REQUEST)\]/,
    /<function=|<(?:[|｜]DSML[|｜])?(?:invoke|function|tool_call) name="/,
    /(?:(?:<\|start\|>)?assistant ?)?(?:(?:<\|channel\|>)?(?:commentary|analysis) )?to=functions\./,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);
/** Openers that also occur in ordinary XML. */
const COMMON_OPENER = /^<(?:(?:\w+:)?tools>|(?:invoke|function) name=)/i;
/**
 * What follows an opener in a real call, unlike in prose about a call: data, another tag, or a name and then one of
 * those.
 */
const CALL_BODY = /^\s*(?:[{[]|<(?!\/)|[\w.:-]+(?:[([{>"]|(?: ?json)?\s*[<{]))/;
/** Some servers take away the beginning of a call, and leave its end. */
const CALL_END = /(?:<\/parameter>\s*<\/(?:function|invoke)>|(?:\}|<\/(?:function|arg_value)>)\s*<\/tool_call>)$/;
const NEARBY = 300;
/** Only this many openers are examined. A reply with more before any real call is merely about calls. */
const MOST_OPENERS = 100;

/**
 * Whether the text holds a call that was meant to run. Markup in code or in a quotation does not count. Other markup
 * needs two of three signs: it names one of the tools, it begins a line, and the text ends in markup.
 */
export function holdsCall(written: string, names: string[]): boolean {
  const text = written.trim();
  if (names.length === 0 || readJson(text).problem === undefined) return false;
  const prose = withoutQuoted(text);
  const end = prose.slice(-NEARBY);
  const endsInMarkup = /(?:<\/[^<>\s]+>|[|｜]>|\}\]?|\)\]|_REQUEST\]|<end_function_call>)$/.test(text.slice(-NEARBY));
  const namesTool = (part: string): boolean => part.split(/[^\w-]+/).some((word) => names.includes(word));
  const isCall = ({ 0: opener, index }: RegExpExecArray): boolean => {
    const body = text.slice(index + opener.length, index + opener.length + NEARBY);
    const beginsLine = /(?:^|\n)[ \t]*$/.test(text.slice(Math.max(0, index - NEARBY), index));
    if (/^\s*(?:<\/[^<>\s]+>)?$/.test(body)) return index === 0;
    if (COMMON_OPENER.test(opener) && !namesTool(body)) return false;
    return CALL_BODY.test(body) && [namesTool(body), beginsLine, endsInMarkup].filter(Boolean).length >= 2;
  };
  // Llama writes a list of Python calls, and Gemma a fence of its own.
  const python = /^\[([\w-]+)\(.*\)\]$/s.exec(text) ?? /^```tool_(?:code|call)\n(.{1,300})/ms.exec(text);
  return (
    [...prose.matchAll(OPENER)].slice(0, MOST_OPENERS).some(isCall) ||
    (CALL_END.test(end) && prose.search(OPENER) === -1) ||
    namesTool(python?.[1] ?? '')
  );
}

/** Whether the whole text is JSON in the shape of a call of one of the tools. */
export function isCallAsJson(text: string, names: string[]): boolean {
  const read = readJson(text);
  const [first] =
    read.problem === undefined
      ? [isObject(read.value) ? (read.value.tool_calls ?? read.value) : read.value].flat()
      : [];
  const call = isObject(first) && isObject(first.function) ? first.function : first;
  if (!isObject(call) || 'description' in call || !ENVELOPES.some((key) => key in call)) return false;
  return toolNamed(String(JSON.stringify(call.name ?? call.tool ?? call.function)), names) !== undefined;
}

/** Blanks Markdown's code and quotations, and keeps every position. */
function withoutQuoted(text: string): string {
  const blank = (part: string): string => ' '.repeat(part.length);
  let fence: string | undefined;
  const lines = text.split('\n').map((line) => {
    const mark = /^\s*(`{3,}|~{3,})[^`]*$/.exec(line)?.[1];
    const isQuoted = fence !== undefined || mark !== undefined || /^\s*>/.test(line);
    if (mark) fence = fence === undefined ? mark : mark.startsWith(fence) ? undefined : fence;
    return isQuoted ? blank(line) : line.replace(/`[^`]+`/g, blank);
  });
  return lines.join('\n');
}
