// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what is taken out
import { preview } from '../core/text.js';

const COLOURS = /\x1b\[[\d;]{0,64}m/g;
/** Controls other than tab and line feed, line separators, and the marks that reorder text. */
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** Text that cannot drive a terminal, however it is split into pieces. Colours go; other controls become `�`. */
export function safeText(text: string): string {
  return text
    .replace(COLOURS, '')
    .replace(/\r(?=\n|$)/g, '')
    .replaceAll('\r', '\n')
    .replace(UNSAFE, '\ufffd');
}

/** One safe line of at most `length` characters. */
export function safeLine(text: string, length?: number): string {
  return safeText(preview(text, length));
}

/** JSON that is safe for a terminal and parses to exactly `value`. */
export function safeJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
