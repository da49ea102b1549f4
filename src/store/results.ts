import type { WholeResult } from '../protocol/transcript.js';
import type { ThreadStore } from './store.js';

// The whole text of a result that was cut. It is stored in parts, so that reading a page fetches only one or two.

export const PART_CHARACTERS = 1024 * 1024;

export interface ResultPart {
  text: string;
  /** The length of the whole result. */
  characters: number;
}

/** Named after its call, so that the model can read it also after a compaction has removed the call. */
export function wholeResultRef(call: string): string {
  return `result-${call}`;
}

export function partRefsOf({ ref, characters }: WholeResult): string[] {
  return Array.from({ length: Math.ceil(characters / PART_CHARACTERS) }, (_, part) => `${ref}.${part}`);
}

export async function keepWholeResult(store: ThreadStore, call: string, text: string): Promise<WholeResult> {
  const whole = { ref: wholeResultRef(call), characters: text.length };
  for (const [index, ref] of partRefsOf(whole).entries()) {
    const part = text.slice(index * PART_CHARACTERS, (index + 1) * PART_CHARACTERS);
    await store.putJson({ text: part, characters: text.length } satisfies ResultPart, ref);
  }
  return whole;
}

/** Undefined if there is no such part. `call` comes from a model, so it may not be a valid id. */
export async function findResultPart(store: ThreadStore, call: string, index: number): Promise<ResultPart | undefined> {
  const bytes = /^[a-z\d]{1,64}$/.test(call) ? await store.find(`${wholeResultRef(call)}.${index}`) : undefined;
  return bytes && store.parseJson<ResultPart>(bytes);
}

/** The kept results whose calls a text names, as a summary or the agent's notes may. */
export async function wholeResultsNamedIn(store: ThreadStore, text: string): Promise<WholeResult[]> {
  const found = [...new Set(text.match(/\b[a-z][a-z\d]{8}\b/g))].map(async (call) => {
    const first = await findResultPart(store, call, 0);
    return first ? [{ ref: wholeResultRef(call), characters: first.characters }] : [];
  });
  return (await Promise.all(found)).flat();
}
