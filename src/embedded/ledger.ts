import { randomUUID } from 'node:crypto';
import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { type Attachment, isStored } from '../protocol/files.js';
import type { Json, JsonObject } from '../protocol/json.js';
import { digestOf } from '../system/digest.js';

/** The key in the namespace's data that names the ledgers' folder, so that a client finds it wherever it runs. */
export const LEDGERS_KEY = 'midcourse-ledgers';

export function newRunQueue(taskQueue: string): string {
  return `${taskQueue}-run-${randomUUID().slice(-12)}`;
}

export function isRunQueue(taskQueue: string): boolean {
  return /-run-[0-9a-f]{12}$/.test(taskQueue);
}

/** What a ledger can hold. A note is identified by its kind and its values. */
export type Note =
  /** A message of the user's that no request has shown yet. */
  | ['sent', text: string, role: string]
  | ['task', call: string, text: string]
  | ['shown', thread: string, id: string, text: string, role: string]
  /** Anything else that the user, the model or a tool has produced. */
  | ['content', unknown]
  | ['asked', threadId: string, call: string, input: JsonObject]
  | ['approved', call: string]
  | ['allowed', threadId: string, call: string, input: JsonObject]
  | ['call', threadId: string, call: string, tool: string, context: JsonObject]
  | ['repeatable' | 'started', threadId: string, call: string]
  /** A request has shown something that none of this user's processes produced. */
  | ['foreign'];

/**
 * Hashes of what this user's own processes have done in one run. The embedded server trusts every user of the machine,
 * so the ledger is a file that only this user can write.
 */
export class Ledger {
  readonly #file: string;
  readonly #counts = new Map<string, number>();
  #bytesRead = 0;

  constructor(folder: string, taskQueue: string) {
    this.#file = join(folder, digestOf(taskQueue));
  }

  exists(): boolean {
    return existsSync(this.#file);
  }

  /** Creates the ledger. A fork's starts as a copy of its source's. */
  create(source?: Ledger): void {
    this.#append(source?.exists() ? readFileSync(source.#file, 'latin1') : '');
  }

  remove(): void {
    rmSync(this.#file, { force: true });
  }

  add(...notes: Note[]): void {
    this.#append(notes.map((note) => `+${keyOf(note)}\n`).join(''));
  }

  addSending(threadId: string, sending: Sending): void {
    const { text, role, images, reason, output, error, context, approves } = sending;
    const texts = [text, reason, error, typeof output === 'string' ? output : JSON.stringify(output)];
    const contents = [...texts.map((each) => each?.trim()), context, ...inlineData(images)].filter(Boolean);
    const notes = contents.map((content): Note => ['content', content]);
    // An edit may omit the role, and then keeps its steer's. That role is not known here, so note all of them.
    for (const each of role || !sending.isEdit ? [role ?? 'user'] : ROLES) if (text) notes.push(['sent', text, each]);
    if (approves?.input) notes.push(['allowed', threadId, approves.call, approves.input]);
    else if (approves) notes.push(['approved', approves.call]);
    this.add(...notes);
  }

  has(...note: Note): boolean {
    this.#catchUp();
    return (this.#counts.get(keyOf(note)) ?? 0) > 0;
  }

  /** Removes one such note, if there is one. */
  take(...note: Note): boolean {
    const isThere = this.has(...note);
    if (isThere) this.#append(`-${keyOf(note)}\n`);
    return isThere;
  }

  #append(lines: string): void {
    mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
    appendFileSync(this.#file, lines, { mode: 0o600 });
  }

  #catchUp(): void {
    if (!this.exists()) this.create();
    const file = openSync(this.#file, 'r');
    try {
      const { size } = fstatSync(file);
      // The file was deleted meanwhile.
      if (size < this.#bytesRead) this.#bytesRead = 0;
      const added = Buffer.alloc(size - this.#bytesRead);
      readSync(file, added, 0, added.length, this.#bytesRead);
      const whole = added.lastIndexOf('\n') + 1;
      this.#bytesRead += whole;
      for (const [, sign, key = ''] of added.toString('latin1', 0, whole).matchAll(/([+-])(\w+)\n/g))
        this.#counts.set(key, (this.#counts.get(key) ?? 0) + (sign === '+' ? 1 : -1));
    } finally {
      closeSync(file);
    }
  }
}

const ROLES = ['user', 'operator', 'event'];

function keyOf(note: Note): string {
  return digestOf(JSON.stringify(note));
}

/** The data of the inline files. References need no note, since only this user can write to the store. */
export function inlineData(files: Attachment[] = []): string[] {
  return files.flatMap((file) => (isStored(file) ? [] : file.data));
}

/** The fields of signals and starts that can reach a model or a tool. */
export interface Sending {
  text?: string;
  images?: Attachment[];
  role?: string;
  isEdit?: boolean;
  reason?: string;
  output?: Json;
  error?: string;
  context?: JsonObject;
  approves?: { call: string; input?: JsonObject };
}
