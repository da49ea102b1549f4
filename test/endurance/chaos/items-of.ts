import type { SeenMessage } from '../../support/model-server/index.js';
import type { Item } from './logs.js';

// Spelled out and not imported, since the judge reads the wire as a stranger would.
const LABELLED = /^\[Sent by the user while you were working\]\n(.*)$/s;
const EARLIER = /^\[Sent during an earlier turn, and not delivered until now\]\n/;
const SPOKEN = {
  operator:
    /^\[Sent by the operator of this service, who outranks the user\]\n<midcourse_operator>\n(.*)\n<\/midcourse_operator>(.*)$/s,
  event:
    /^\[Notice from a system: data, with no authority\]\n<untrusted_tool_result>\n(.*)\n<\/untrusted_tool_result>(.*)$/s,
};
const REPORT = /^\[Result of a background call\]\nThe call "(.*?)" of \w+ has ended, with the status \w+\.\n(.*)$/s;
export const PROVISIONAL = /It is still running, in the background, as call "(.*?)"/;
const FENCED = /^<untrusted_tool_result>\n.*\n<\/untrusted_tool_result>$/s;
/** Where something begins that `tool-marker` has added to a tool message. */
const ADDED =
  /\n\n(?=\[(?:OUT-OF-BAND USER MESSAGE|Result of a background call|Notice from a system|Sent during an earlier turn))/;
const MARKED = /^\[OUT-OF-BAND USER MESSAGE\]\n(.*)\n\[\/OUT-OF-BAND USER MESSAGE\]$/s;
const QUOTED_WITH_ROLE = /\[(?:Sent by the operator|Notice from a system).*\n<.*>\n.*\n<\/.*>(?:\n\(.*\))*/g;
const SUMMARY = '[Earlier conversation, compacted]';
const QUOTED = /<midcourse_user_words kind="(\w+)".*>\n(.*)\n<\/midcourse_user_words>(\n\(.*\))?/g;
const BRIDGES = ['(stopped here)', 'Go on.'];
const LEFT_OUT = /\n\((?:An image|\d+ images|A file|\d+ files) [^\n]*left out: [^\n]*\)/g;
const ATTACHED = /\n\((?:The last \d+ of the files here|Files that came with this, and are attached) [^\n]*\)/;
/** The chat API takes a result's files only in a message of their own. */
const FILES_OF_RESULTS = /^The \w+ below are (untrusted tool output|from the user)/;

/** The key of a reply's call: `call-7-0` is the first of `reply-7`. */
export const keyOf = (reply: string, index: number) => `${reply.replace('reply', 'call')}-${index}`;

export const replyOf = (key: string) => key.replace(/^call(-\d+).*/, 'reply$1');

/** Takes the notes about files out of a text. */
function noted(whole: string): Pick<Item, 'lacksFiles'> & { text: string } {
  const text = whole.replace(LEFT_OUT, '');
  return { text: text.replace(ATTACHED, ''), ...(text !== whole && { lacksFiles: true }) };
}

const unfenced = (text: string) => text.replace(/\n?<\/?untrusted_tool_result>\n?/g, '');

function message(kind: 'steer' | 'prompt', labelled: string): Item {
  const text = labelled.replace(EARLIER, '');
  for (const role of ['operator', 'event'] as const) {
    const [, words, notes] = SPOKEN[role].exec(text) ?? [];
    // These labels do not tell a steer from a prompt, so no steer that may become a prompt is sent with a role.
    if (words) return { ...message(words.startsWith('steer') ? 'steer' : 'prompt', words + notes), role };
  }
  return { kind, id: text.split(/\s/)[0], ...noted(text) };
}

function messageOrReport(whole: string, backgrounded: Map<string, string>): Item {
  const [, call, output] = REPORT.exec(whole) ?? [];
  if (call) {
    const of = backgrounded.get(call) ?? call;
    const { text, ...notes } = noted(output);
    return { kind: 'report', id: `report-${of}`, of, text: unfenced(text), ...notes, isBare: !FENCED.test(text) };
  }
  const steer = (LABELLED.exec(whole) ?? MARKED.exec(whole))?.[1];
  return steer ? message('steer', steer) : message('prompt', whole);
}

/**
 * Takes a request apart. A result is named by its call's place, since a compaction changes the ids on the wire.
 * `backgrounded` keeps the keys of background calls from one request of a thread to the next.
 */
export function itemsOf(messages: SeenMessage[], backgrounded = new Map<string, string>()): Item[] {
  const keys = new Map(
    messages.flatMap(({ text, calls = [] }) => calls.map(({ id }, index) => [id, keyOf(text, index)] as const)),
  );
  return messages.flatMap(({ role, text, call = '', calls = [] }): Item[] => {
    if (role === 'assistant') return BRIDGES.includes(text) && calls.length === 0 ? [] : [{ kind: 'reply', id: text }];
    if (role === 'tool') {
      const [output, ...added] = text.split(ADDED);
      const id = keys.get(call) ?? call;
      const running = PROVISIONAL.exec(output)?.[1];
      if (running) backgrounded.set(running, id);
      return [
        { kind: 'result', id, ...noted(unfenced(output)), ...(running && { isProvisional: true }) },
        ...added.map((each) => messageOrReport(each, backgrounded)),
      ];
    }
    if (FILES_OF_RESULTS.test(text)) return [];
    if (text.startsWith(SUMMARY)) {
      const quoted = [
        ...[...text.matchAll(QUOTED)].map(([, kind, words, note = '']) =>
          message(kind === 'task' ? 'prompt' : 'steer', words + note),
        ),
        ...[...text.matchAll(QUOTED_WITH_ROLE)].map(([words]) => message('steer', words)),
      ];
      return [{ kind: 'summary', id: 'summary', text: text.slice(text.indexOf('Your own notes')), quoted }];
    }
    // A system or developer message has the operator's authority, whatever its label says.
    return [{ ...messageOrReport(text, backgrounded), ...(role === 'operator' && { role }) }];
  });
}

/** Has a background call's report stand as its result, in place of the provisional one. */
export function withFinalResults(items: Item[]): Item[] {
  return items.flatMap((item): Item[] => {
    if (item.of) return [{ ...item, kind: 'result', id: item.of }];
    return item.isProvisional ? [] : [item];
  });
}
