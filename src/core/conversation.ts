import { clip, jsonBytes } from '../protocol/text.js';
import type { Entry, KeptWords } from '../protocol/transcript.js';
import type { Transcript } from './state.js';

const MESSAGE_BYTES = 4 * 1024;
const ALL_BYTES = 256 * 1024;

const MORE = 'Earlier messages are not shown here. `midcourse transcript` has them all.';

/** What people and the agent have said, without calls and results: a line for each message, for a person to read. */
export function conversationOf({ entries, offset, compactions }: Transcript): string[] {
  const lines = entries.flatMap(linesOf);
  let from = lines.length;
  for (let bytes = 0; from > 0 && bytes < ALL_BYTES; from--) bytes += jsonBytes(lines[from - 1]);
  return [...(from > 0 || offset || compactions > 0 ? [MORE] : []), ...lines.slice(from)];
}

function linesOf(entry: Entry): string[] {
  if (entry.type === 'summary') return entry.kept.map(messageLine);
  if (entry.type === 'prompt' || entry.type === 'steer') return [messageLine(entry)];
  return entry.type === 'reply' && entry.text.trim() ? [line(entry.turn, 'agent', entry.text)] : [];
}

function messageLine({ type, turn, role, from, text, images }: KeptWords): string {
  const sender = `${role ?? 'user'}${from ? ` ${JSON.stringify(from)}` : ''}`;
  const marks = [type === 'steer' && 'steer', images?.length && `files: ${images.length}`].filter(Boolean).join(', ');
  return line(turn, marks ? `${sender} (${marks})` : sender, text);
}

function line(turn: number | undefined, speaker: string, text: string): string {
  return `${turn ? `Turn ${turn}, ` : ''}${speaker}: ${clip(text, MESSAGE_BYTES)}`;
}
