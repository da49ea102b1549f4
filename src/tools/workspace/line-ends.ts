export function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

/** Gives new text the line end that most of the file's lines have. */
export function withLineEndsOf(file: string, text: string): string {
  const all = occurrences(file, '\n');
  if (all === 0) return text;
  return occurrences(file, '\r\n') * 2 > all ? text.replace(/\r?\n/g, '\r\n') : toLf(text);
}

export function occurrences(text: string, part: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) count++;
  return count;
}
