import { messageOf } from './errors.js';
import {
  choiceField,
  type Field,
  FLAG,
  IMAGES,
  NAME,
  objectField,
  optional,
  parseFields,
  refuse,
  textField,
  within,
} from './fields.js';
import type { JsonObject } from './json.js';
import { LIMITS } from './limits.js';
import type { Image } from './model.js';
import type { Entry } from './transcript.js';

/** A message of a conversation that took place before its thread began. Each call is followed by its result. */
export type EarlierMessage =
  | { role: 'user'; text: string; images?: Image[] }
  | { role: 'assistant'; text?: string; calls?: { id: string; name: string; input?: JsonObject }[] }
  | { role: 'tool'; call: string; text: string; images?: Image[]; isError?: boolean };

const role = choiceField('user', 'assistant', 'tool');
const images = optional(IMAGES, 'Images and PDFs.');
const ANY_TEXT: Field<string> = {
  schema: { type: 'string' },
  parse: (value, name) => (typeof value === 'string' ? value : refuse(`${name} must be a string`)),
};
const LIST: Field<unknown[]> = {
  schema: { type: 'array' },
  parse: (value, name) => (Array.isArray(value) ? value : refuse(`${name} must be a list`)),
};

const USER = { role, text: textField(LIMITS.promptBytes), images };
const ASSISTANT = { role, text: optional(ANY_TEXT, 'What it said.'), calls: optional(LIST, 'Its tool calls.') };
const CALL = { id: NAME, name: NAME, input: optional(objectField(LIMITS.replyBytes), 'Its arguments.') };
const TOOL = { role, call: NAME, text: ANY_TEXT, images, isError: optional(FLAG, 'The call failed.') };

export const EARLIER_MESSAGES: Field<EarlierMessage[]> = {
  schema: { type: 'array', items: { type: 'object' } },
  parse(value, name) {
    entriesOf(value, name);
    return within(value as EarlierMessage[], name, LIMITS.promptBytes);
  },
};

/**
 * Converts earlier messages to transcript entries. Deterministic, because the workflow and history readers each call
 * it.
 */
export function entriesOf(messages: unknown, name = 'history'): Entry[] {
  const entries: Entry[] = [];
  /**
   * The last reply's calls that have no result yet, by the caller's id, each with the index where its result belongs.
   */
  const open = new Map<string, { call: string; tool: string; index: number }>();
  const assertAnswered = (): void => {
    for (const id of open.keys()) refuse(`the call ${JSON.stringify(id)} must be followed by its result`);
  };
  const add = (message: unknown): void => {
    const kind = role.parse((message as EarlierMessage | null)?.role, 'role');
    if (kind === 'tool') {
      const { call: id, text, images, isError } = parseFields(TOOL, message);
      const { index, ...call } = open.get(id) ?? refuse(`no call with the id ${JSON.stringify(id)} awaits a result`);
      open.delete(id);
      entries[index] = { type: 'result', ...call, status: isError ? 'error' : 'ok', text, images };
      return;
    }
    assertAnswered();
    if (kind === 'user') {
      const { text, images } = parseFields(USER, message);
      entries.push({ type: 'prompt', id: idAt(entries.length), text, images });
      return;
    }
    // Some providers refuse a conversation that the assistant begins.
    if (entries.length === 0) entries.push({ type: 'notice', text: '(The conversation begins.)' });
    const { text = '', calls: given = [] } = parseFields(ASSISTANT, message);
    if (given.length > LIMITS.callsPerBatch) refuse(`it has more than ${LIMITS.callsPerBatch} calls`);
    const calls = given.map((call, nth) => {
      const { id, name: tool, input = {} } = parseFields(CALL, call);
      if (!/^[\w-]{1,64}$/.test(tool)) refuse('a tool has a name of 1 to 64 letters, digits, "_" or "-"');
      if (open.has(id)) refuse(`two calls have the id ${JSON.stringify(id)}`);
      const index = entries.length + 1 + nth;
      open.set(id, { call: idAt(index), tool, index });
      return { id: idAt(index), name: tool, input };
    });
    entries.push({ type: 'reply', id: idAt(entries.length), text, calls });
  };
  for (const [index, message] of LIST.parse(messages, name).entries()) {
    try {
      add(message);
    } catch (error) {
      refuse(`${name}[${index}]: ${messageOf(error)}`);
    }
  }
  assertAnswered();
  return entries;
}

/** An id for the entry at `index`, in a form that every provider accepts as a call id. */
function idAt(index: number): string {
  return `h${index.toString(36).padStart(8, '0')}`;
}

/** Whether a whole transcript begins with what `entriesOf` gave. */
export function beginsWithHistory(entries: Entry[]): boolean {
  return entries.slice(0, 2).some((entry, index) => 'id' in entry && entry.id === idAt(index));
}
