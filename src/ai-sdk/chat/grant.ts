import type { OpenOptions } from '../../client/index.js';
import { Problem } from '../../gateway/problem.js';
import { messageOf } from '../../protocol/errors.js';
import { FLAG } from '../../protocol/fields.js';
import type { JsonObject } from '../../protocol/json.js';
import { applyRules, FILLED_TEXT, orFunction, RECORD, rule } from '../../protocol/options.js';

export interface ChatAccess {
  /** The request, for its headers. Its body has already been read. */
  request: Request;
  /** The `id` of `useChat`, which the browser chooses: letters, digits, `_` and `-`. */
  chatId: string;
}

const HIDDEN = ['operator', 'event', 'reasoning', 'errors'] as const;

/**
 * All that a request may use. Nothing of this is taken from the browser. A new thread gets the `agent`, `context` and
 * `labels`, and a request about a thread that lacks these labels is refused.
 */
export interface ChatGrant extends OpenOptions {
  threadId: string;
  /** Recorded as the sender of messages and decisions. */
  from?: string;
  /** Which waiting calls this caller may approve or deny. None by default. */
  mayApprove?: boolean | ((call: { tool: string; input: JsonObject }) => boolean);
  /** What is hidden by default: the messages of those two roles, the model's reasoning, and the text of errors. */
  show?: (typeof HIDDEN)[number][];
}

const GRANT_RULES = {
  threadId: FILLED_TEXT,
  agent: FILLED_TEXT,
  context: RECORD,
  labels: RECORD,
  from: FILLED_TEXT,
  mayApprove: orFunction(FLAG),
  show: rule(
    `a list of ${HIDDEN.join(', ')}`,
    (value) => Array.isArray(value) && value.every((what) => HIDDEN.includes(what)),
  ),
};

type Verdict = ChatGrant | 'unauthenticated' | false | undefined;

export type AuthorizeChat = (access: ChatAccess) => Verdict | Promise<Verdict>;

export async function grantFor(authorize: AuthorizeChat, request: Request, chatId: unknown): Promise<ChatGrant> {
  // A dot would reach a child agent's thread, and a slash might reach another customer's.
  if (typeof chatId !== 'string' || !/^[\w-]{1,128}$/.test(chatId)) {
    throw new Problem('invalid-input', 'A chat\'s id has 1 to 128 letters, digits, "_" or "-".');
  }
  const grant = await authorize({ request, chatId });
  if (grant === 'unauthenticated') throw new Problem('unauthenticated', 'The request has no valid credentials.');
  if (!grant) throw new Problem('forbidden', 'This chat is not open to you.');
  try {
    applyRules(grant, GRANT_RULES);
    FILLED_TEXT.parse(grant.threadId, 'threadId');
  } catch (error) {
    // A bad grant is the app's fault, so this error goes to the log.
    throw new Error(`The chat's authorize hook gave a bad grant: ${messageOf(error)}`);
  }
  return grant;
}

export function mayDecide({ mayApprove }: ChatGrant, { tool, input }: { tool: string; input: JsonObject }): boolean {
  return (typeof mayApprove === 'function' ? mayApprove({ tool, input }) : mayApprove) === true;
}

export function shows({ show }: ChatGrant, what: (typeof HIDDEN)[number] | undefined): boolean {
  return what === undefined || show?.includes(what) === true;
}
