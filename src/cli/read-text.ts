import { MidcourseError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';

/** The operand itself, or standard input for `-` and for none. */
export async function readText(operand: string | undefined): Promise<string> {
  if (operand !== undefined && operand !== '-') return operand;
  if (operand === undefined && process.stdin.isTTY) refuse('Give the text as an argument, or pipe it in.');
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > LIMITS.promptBytes) refuse(`Standard input is over the limit of ${LIMITS.promptBytes / 1024} KB.`);
    chunks.push(chunk);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).replaceAll('\r\n', '\n').trimEnd();
  } catch {
    return refuse('Standard input is not UTF-8 text.');
  }
}

function refuse(problem: string): never {
  throw new MidcourseError('invalid-input', problem);
}
