const encoder = new TextEncoder();

/** The size of a value as Temporal stores it. */
export function jsonBytes(value: unknown): number {
  return encoder.encode(JSON.stringify(value)).length;
}

export function sumOf<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((sum, item) => sum + measure(item), 0);
}

/** One line of at most `length` characters. */
export function preview(text: string, length = 120): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, ' ')
    .trim();
  return (line.length > length || text.length > length * 4 ? `${line.slice(0, length - 1)}…` : line).toWellFormed();
}

export function fits(text: string, maxBytes: number): boolean {
  return text.length <= maxBytes && jsonBytes(text) <= maxBytes;
}

/**
 * Fits text into `maxBytes` of JSON by replacing its middle with a note, which can end in `advice`. `length` is the
 * original length, if the text was already cut.
 */
export function clip(
  text: string,
  maxBytes: number,
  advice: string | ((offset: number) => string) = '',
  length = text.length,
): string {
  if (fits(text, maxBytes)) return text;
  const note = (kept: number, offset: number): string =>
    `\n[${length - kept} of ${length} characters cut here.${typeof advice === 'string' ? advice : advice(offset)}]\n`;
  const room = maxBytes - jsonBytes(note(0, text.length));
  let kept = Math.max(0, Math.min(room, text.length - 1));
  for (;;) {
    const tailLength = Math.floor(kept / 4);
    const head = text.slice(0, kept - tailLength).toWellFormed();
    const tail = text.slice(text.length - tailLength).toWellFormed();
    const bytes = jsonBytes(head + tail);
    if (bytes <= room || kept === 0) return head + note(kept, head.length) + tail;
    kept = Math.max(0, Math.floor((kept * room) / bytes) - 1);
  }
}

/** The advice that follows any statement that a call's outcome is unknown. */
export const UNCERTAIN = 'It may still be running, and may or may not take effect: check before repeating it.';

export function editNotice(input: unknown): string {
  return `(The approver changed the input to ${JSON.stringify(input)})\n`;
}

export function kilobytes(bytes: number): string {
  return `${Math.ceil(bytes / 1024)} KB`;
}

export function shellWord(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The arguments of a command, to paste into a shell. */
export function shellWords(flags: string[], operands: string[]): string {
  const end = operands.some((operand) => operand.startsWith('-')) ? ['--'] : [];
  return [...flags, ...end, ...operands].map(shellWord).join(' ');
}
