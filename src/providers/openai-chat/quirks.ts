import type { VendorName } from '../vendors.js';

export type ChatQuirk =
  /** Every assistant message needs `reasoning_content`, also one that another model wrote. */
  | 'needs-reasoning'
  /** The first call of every assistant message needs a thought signature. */
  | 'needs-signature'
  | 'refuses-reasoning'
  | 'refuses-stream-options'
  /** The chat template refuses two user messages in a row. */
  | 'alternating-roles'
  /** The model writes broken calls unless earlier ids read `functions.NAME:N`. */
  | 'numbered-ids';

const BY_VENDOR: Partial<Record<VendorName, ChatQuirk[]>> = {
  deepseek: ['needs-reasoning'],
  kimi: ['needs-reasoning', 'numbered-ids'],
  gemini: ['needs-signature'],
  groq: ['refuses-reasoning'],
  mistral: ['refuses-reasoning', 'refuses-stream-options'],
};

export function knownQuirks(vendor: VendorName, model: string): ChatQuirk[] {
  return BY_VENDOR[vendor] ?? (/kimi/i.test(model) ? ['numbered-ids'] : []);
}

export const QUIRK_SIGNS: [ChatQuirk, RegExp][] = [
  ['needs-reasoning', /reasoning_content.{0,40}(must be passed back|is missing)|missing .?reasoning_content/i],
  ['needs-signature', /missing a .?thought_signature/i],
  ['refuses-stream-options', /stream_options|include_usage/],
  ['alternating-roles', /roles must alternate|successive user/i],
];
