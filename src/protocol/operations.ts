import { EARLIER_MESSAGES } from './earlier-messages.js';
import {
  choiceField,
  type Field,
  type Fields,
  FLAG,
  IMAGES,
  type InputOf,
  jsonField,
  NAME,
  objectField,
  optional,
  parseFields,
  refuse,
  required,
  textField,
  UNREADABLE,
  WHOLE_NUMBER,
  within,
} from './fields.js';
import { isObject } from './json.js';
import { LABELS } from './labels.js';
import { LIMITS } from './limits.js';

/**
 * Something that can be sent to a thread. Its signal, its handler's description, its HTTP route and its command all
 * come from this row.
 */
export interface OperationRow {
  summary: string;
  /** A signal whose argument is a plain string sets the first field. */
  fields: Fields;
  /** The method, and the path below the thread's. A name in braces is a field. */
  route: `${'POST' | 'PATCH' | 'DELETE'} /${string}`;
  /** Absent for a message to the model, which has outcomes of its own. */
  control?: Control;
  /** The client starts the thread if it does not exist yet. */
  startsThread?: boolean;
}

export interface Control {
  /** The field that holds the control's own id, which its event echoes as `controlId`. */
  idField: string;
  command: string;
  /** The fields that the command takes as operands. The others are flags. */
  operands?: readonly string[];
  /**
   * Set if `call` names a call that awaits a person. Unless `mustName`, the command picks the call when only one is
   * waiting.
   */
  waitingCall?: { state: 'approval' | 'question'; mustName?: boolean };
  /**
   * What the command prints, by the type of the event that echoes the id, the usual event first. Braces name the
   * event's fields.
   */
  done: Record<string, string>;
}

export const IF_MISSED = choiceField('keep', 'prompt', 'expire');

const ROLE = choiceField('user', 'operator', 'event');

const STEER_TEXT = textField(LIMITS.steerBytes);

const id = optional(NAME, 'The same id sent again changes nothing.');
const from = optional(NAME, 'Who sends it, for the record; the model is not told.');
const agent = optional(NAME, 'The agent of a new thread, or of one whose agent was never found.');
const images = optional(IMAGES, 'PNG, JPEG, GIF or WebP images, and PDFs.');
const role = optional(ROLE, 'Who is speaking: the user, which is the default, an operator, or a system with an event.');
const urgent = optional(FLAG, 'Puts it in a request at once. Calls that are running go on in the background.');
const key = optional(NAME, 'It replaces the pending steer with the same key and role.');
const children = optional(FLAG, 'Each child agent that is running gets it too, and so do theirs.');
const steerRole = optional(ROLE, 'Leaves a steer of any other role alone.');
const steerId = required(NAME, "The steer's id.");
const call = required(NAME, "The call's id.");

export const OPERATIONS = {
  steer: {
    summary: 'Give the running turn a message at its next boundary',
    fields: {
      text: required(STEER_TEXT, 'The message.'),
      id,
      from,
      ifMissed: optional(IF_MISSED, 'What becomes of it if it misses its turn; by default the agent decides.'),
      turn: optional(WHOLE_NUMBER, 'It expires rather than reach any other turn.'),
      images,
      urgent,
      role,
      key,
      children,
    },
    route: 'POST /steers',
  },
  prompt: {
    summary: 'Start a turn, or queue one',
    fields: {
      text: required(textField(LIMITS.promptBytes), 'The prompt.'),
      id,
      from,
      agent,
      images,
      role,
    },
    route: 'POST /prompts',
    startsThread: true,
  },
  send: {
    summary: 'Steer the running turn, or else start one',
    fields: { text: required(STEER_TEXT, 'The message.'), id, from, agent, images, urgent, role, key, children },
    route: 'POST /messages',
    startsThread: true,
  },
  editSteer: {
    summary: 'Change a pending steer',
    fields: { id: steerId, text: required(STEER_TEXT, 'Its new text.'), from, controlId: id, role: steerRole },
    route: 'PATCH /steers/{id}',
    control: { idField: 'controlId', command: 'edit', operands: ['id', 'text'], done: { 'steer.edited': 'Edited.' } },
  },
  withdrawSteer: {
    summary: 'Take back a pending steer',
    fields: { id: steerId, from, controlId: id, role: steerRole },
    route: 'DELETE /steers/{id}',
    control: { idField: 'controlId', command: 'withdraw', operands: ['id'], done: { 'steer.withdrawn': 'Withdrawn.' } },
  },
  interrupt: {
    summary: 'End the turn now, and keep its work',
    fields: {
      text: optional(STEER_TEXT, 'Starts the next turn.'),
      id,
      from,
      turn: optional(WHOLE_NUMBER, 'Leaves any other turn alone.'),
      close: optional(FLAG, 'Also closes the thread, without running its queued prompts.'),
      role,
    },
    route: 'POST /interrupt',
    control: {
      idField: 'id',
      command: 'interrupt',
      operands: ['text'],
      done: {
        'turn.interrupted': 'Interrupted.',
        'turn.started': 'No turn was running. The message has started one.',
        'prompt.queued': 'No turn was interrupted. The message gets a turn of its own.',
        'thread.abandoned': 'No turn was interrupted. The thread closes.',
      },
    },
  },
  pause: {
    summary: 'Hold the thread before its next model request',
    fields: { id, from },
    route: 'POST /pause',
    control: { idField: 'id', command: 'pause', done: { 'thread.paused': 'Paused.' } },
  },
  unpause: {
    summary: 'Let a paused thread go on',
    fields: { id, from },
    route: 'POST /unpause',
    control: { idField: 'id', command: 'unpause', done: { 'thread.unpaused': 'Unpaused.' } },
  },
  approve: {
    summary: 'Let a waiting call run',
    fields: {
      call,
      input: optional(objectField(LIMITS.replyTextBytes), "Replaces the model's input."),
      id,
      from,
      // The client sets this field. Callers cannot.
      sentAt: optional(
        WHOLE_NUMBER,
        'In ms since 1970. An approval sent in time counts, though a worker sees it late.',
      ),
    },
    route: 'POST /calls/{call}/approve',
    control: {
      idField: 'id',
      command: 'approve',
      operands: ['call'],
      // Repeated without an id, the command would approve the next call, which nobody has seen.
      waitingCall: { state: 'approval', mustName: true },
      done: { 'approval.decided': 'Approved call {call}.' },
    },
  },
  deny: {
    summary: 'Refuse a waiting call',
    fields: { call, reason: optional(STEER_TEXT, 'The model is told this.'), id, from },
    route: 'POST /calls/{call}/deny',
    control: {
      idField: 'id',
      command: 'deny',
      operands: ['call'],
      waitingCall: { state: 'approval' },
      done: { 'approval.decided': 'Denied call {call}.' },
    },
  },
  answer: {
    summary: "Answer the agent's question",
    fields: { call, text: required(STEER_TEXT, 'The answer.'), id, from },
    route: 'POST /calls/{call}/answer',
    control: {
      idField: 'id',
      command: 'answer',
      operands: ['call', 'text'],
      waitingCall: { state: 'question' },
      done: { 'question.answered': 'Answered call {call}.' },
    },
  },
  complete: {
    summary: 'Give a deferred call its result',
    fields: {
      call,
      output: optional(jsonField(LIMITS.promptBytes), 'The result: text or JSON.'),
      error: optional(STEER_TEXT, 'Why it failed, in place of an output.'),
      id,
      from,
    },
    route: 'POST /calls/{call}/complete',
    control: {
      idField: 'id',
      command: 'complete',
      operands: ['call', 'output'],
      done: { 'tool.completed': 'Completed call {call}.' },
    },
  },
  cancelCall: {
    summary: 'Stop one call, and let the turn go on',
    fields: { call, id, from },
    route: 'POST /calls/{call}/cancel',
    control: {
      idField: 'id',
      command: 'cancel',
      operands: ['call'],
      done: { 'tool.cancelled': 'Cancelled call {call}.' },
    },
  },
  handOver: {
    summary: 'Give the thread to another agent, from its next turn on',
    fields: { agent: required(NAME, 'The agent that takes over.'), id, from },
    route: 'POST /agent',
    control: {
      idField: 'id',
      command: 'hand-over',
      operands: ['agent'],
      done: { 'thread.reassigned': 'The next turn goes to {agent}.' },
    },
  },
  close: {
    summary: 'Close the thread once its turn and its queued prompts are done',
    fields: { from, id },
    route: 'POST /close',
    control: { idField: 'id', command: 'close', done: { 'thread.closing': 'It closes once its work is done.' } },
  },
} as const satisfies Record<string, OperationRow>;

export type SignalName = keyof typeof OPERATIONS;

export type ControlName = {
  [Name in SignalName]: (typeof OPERATIONS)[Name] extends { control: object } ? Name : never;
}[SignalName];

/** Each signal's argument. */
export type Signals = { [Name in SignalName]: InputOf<(typeof OPERATIONS)[Name]['fields']> };

export type SteerInput = Signals['steer'];
export type PromptInput = Signals['prompt'];
export type SendInput = Signals['send'];
export type InterruptInput = Signals['interrupt'];
export type MessageInput = Pick<SendInput, 'text' | 'id' | 'from'>;
export type Sender = Pick<SendInput, 'from'>;
export type Role = NonNullable<SteerInput['role']>;
export type IfMissed = NonNullable<SteerInput['ifMissed']>;

export function isSignalName(signal: string): signal is SignalName {
  return Object.hasOwn(OPERATIONS, signal);
}

export function operationOf(signal: SignalName): OperationRow {
  return OPERATIONS[signal];
}

export function isControl(signal: SignalName): signal is ControlName {
  return operationOf(signal).control !== undefined;
}

export const CONTROLS = Object.entries<OperationRow>(OPERATIONS).flatMap(([signal, { control }]) =>
  control ? [[signal as ControlName, control] as const] : [],
);

/** An operation with the fields that the client's callers can give. The route and the command offer the same fields. */
export function offered(signal: SignalName): OperationRow {
  const operation = operationOf(signal);
  const { sentAt, ...fields } = operation.fields;
  if (!operation.startsThread) return { ...operation, fields };
  const summary = `${operation.summary}; an unknown thread is started, and stays open`;
  return { ...operation, summary, fields: { ...fields, context: START_FIELDS.context, labels: START_FIELDS.labels } };
}

/** Throws an `invalid-input` error that names the cause. */
export function parseSignal<Name extends SignalName>(signal: Name, argument: unknown): Signals[Name] {
  const parsed = parseFields(operationOf(signal).fields, spelledOut(signal, argument));
  if (parsed.error !== undefined && parsed.output !== undefined) refuse('give an output or an error, not both');
  if (parsed.images)
    within([parsed.text, parsed.images], 'without a store, the text with its files', LIMITS.promptBytes);
  return parsed as Signals[Name];
}

function spelledOut(signal: SignalName, argument: unknown): unknown {
  const [first = ''] = Object.keys(operationOf(signal).fields);
  return typeof argument === 'string' && argument !== UNREADABLE ? { [first]: argument } : argument;
}

/**
 * Reads an id or a sender from an argument that may be malformed, so that the rejection can be reported to the sender.
 */
export function nameIn(argument: unknown, field: string): string | undefined {
  try {
    return NAME.parse(isObject(argument) ? argument[field] : undefined, field);
  } catch {
    return undefined;
  }
}

const PROMPT: Field<PromptInput> = { schema: {}, parse: (value) => parseSignal('prompt', value) };

/** The argument of the workflow. */
export const START_FIELDS = {
  agent: optional(NAME, 'May be left out where the workers have a single agent.'),
  prompt: optional(PROMPT, 'Starts the first turn.'),
  keepOpen: optional(FLAG, 'Without this the thread closes once its turn has ended and no prompt is queued.'),
  context: optional(objectField(LIMITS.contextBytes), "JSON that a new thread's tools and instructions can read."),
  history: optional(EARLIER_MESSAGES, 'The conversation so far, which the first turn goes on from.'),
  labels: optional(LABELS, 'Strings by which a new thread is listed. `tenant` is also its fairness key.'),
} satisfies Fields;
