import type { SeenMessage } from '../../support/model-server/index.js';
import type { Item } from './logs.js';

// Spelled out and not imported, since the judge reads the wire as a stranger would.
const LABELLED = /^\[Sent by the user while you were working\]\n(.*)$/s;
const MARKED = /\n\n\[OUT-OF-BAND USER MESSAGE\]\n(.*)\n\[\/OUT-OF-BAND USER MESSAGE\]/;
const SUMMARY = '[Earlier conversation, compacted]';
const QUOTED = /(?<=<midcourse_user_words.*>\n)\S+/g;
const BRIDGE = '(stopped here)';

/** The key of a reply's call: `call-7-0` is the first of `reply-7`. */
export const keyOf = (reply: string, index: number) => `${reply.replace('reply', 'call')}-${index}`;

const message = (kind: 'steer' | 'prompt', text: string): Item => ({ kind, id: text.split(' ')[0], text });

/** Takes a request apart. A result is named by its call's place, since a compaction changes the ids on the wire. */
export function itemsOf(messages: SeenMessage[]): Item[] {
  const keys = new Map(
    messages.flatMap(({ text, calls = [] }) => calls.map(({ id }, index) => [id, keyOf(text, index)] as const)),
  );
  return messages.flatMap(({ role, text, call = '' }): Item[] => {
    if (role === 'assistant') return text === BRIDGE ? [] : [{ kind: 'reply', id: text }];
    if (role === 'tool') {
      const [output, ...marked] = text.split(MARKED).filter(Boolean);
      const start = output.replace(/<\/?untrusted_tool_result>/g, '').trim();
      return [
        { kind: 'result', id: keys.get(call) ?? call, text: start.slice(0, 160) },
        ...marked.map((steer) => message('steer', steer)),
      ];
    }
    if (text.startsWith(SUMMARY)) return [{ kind: 'summary', id: 'summary', quoted: text.match(QUOTED) ?? [] }];
    const steer = LABELLED.exec(text)?.[1];
    return [steer ? message('steer', steer) : message('prompt', text)];
  });
}
