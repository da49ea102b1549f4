import type { Command } from 'commander';
import type { SentControl } from '../../client/index.js';
import { MidcourseError } from '../../protocol/errors.js';
import { CONTROLS, type Control, type ControlName } from '../../protocol/operations.js';
import { EXIT } from '../terminal/exit.js';
import { note, printResult } from '../terminal/output.js';
import { safeJson, safeLine } from '../terminal/text.js';
import { type ConnectedThread, withThread } from '../thread/command.js';
import { missingWorkerWarning, needingWorker, watchingWorkers } from '../thread/missing-worker.js';
import { type SendingOptions, signalCommand } from '../thread/signal-command.js';
import { queryWaiting, recentEvents, waitingIn } from '../thread/waiting-calls.js';

/** How long a control waits to be confirmed, without `--wait`. It is durable either way. */
const PATIENCE_MS = 3000;

const AWAITED = { approval: 'approval', question: 'an answer' };

type Input = Record<string, unknown>;

interface Report {
  /** `sent`: it is durable, and no worker has looked at it yet. */
  status: 'applied' | 'ignored' | 'sent';
  reason?: string;
  /** For standard output. */
  text?: string;
}

export function register(program: Command): void {
  for (const [signal, control] of CONTROLS) {
    const { command: name, operands = [], waitingCall } = control;
    const withoutCall = waitingCall?.mustName
      ? '; without it, the waiting calls are listed'
      : ', unless only one waits';
    signalCommand(program, {
      signal,
      name,
      operands,
      omissible: waitingCall && { call: withoutCall },
      waitsFor: 'a worker to apply it, however long that takes',
      send: (threadId, input, options) =>
        withThread(threadId, options, async (connected) =>
          print(options, await apply(connected, signal, control, input, options)),
        ),
    });
  }
}

async function apply(
  connected: ConnectedThread,
  signal: ControlName,
  control: Control,
  given: Input,
  { wait }: SendingOptions,
): Promise<Report> {
  const call = await chooseCall(connected, control, given);
  if (typeof call === 'object') return call;
  const input = call === undefined ? given : { ...given, call };
  const [sent, warning] = await Promise.all([
    connected.thread.control(signal, input),
    wait ? undefined : missingWorkerWarning(connected).catch(() => undefined),
  ]);
  if (warning) return { status: 'sent', reason: warning };
  return watchingWorkers(connected, note, reportOn(sent, control, wait));
}

/** For a control of a call that awaits a person: that call's id, or else why nothing is sent. */
async function chooseCall(
  connected: ConnectedThread,
  { waitingCall, idField }: Control,
  input: Input,
): Promise<string | Report | undefined> {
  const named = input.call as string | undefined;
  // A retry under the same id would find the call decided, so send it anyway to get the first outcome.
  if (!waitingCall || (named && input[idField])) return named;
  const { thread } = connected;
  const { state, mustName } = waitingCall;
  const known =
    waitingIn(await recentEvents(thread)) ?? (named ? undefined : await needingWorker(connected, queryWaiting(thread)));
  if (!known) return named;
  const waiting = known.filter((call) => call.state === state);
  const listed = waiting.map(({ call, tool, input }) => `\n  ${call}  ${tool} ${safeLine(safeJson(input))}`).join('');
  if (!named && waiting.length > (mustName ? 0 : 1)) {
    throw new MidcourseError('invalid-input', `Name one of the calls that await ${AWAITED[state]}:${listed}`);
  }
  const { call } = waiting.find((each) => each.call === (named ?? each.call)) ?? {};
  if (!named && call && input.text === call)
    throw new MidcourseError('invalid-input', "Give the answer after the call's id.");
  if (call) return call;
  if (listed) note(`These calls await ${AWAITED[state]}:${listed}`);
  return { status: 'ignored', reason: `${named ? `call ${named} is not` : 'no call is'} awaiting ${AWAITED[state]}` };
}

async function reportOn(sent: SentControl, { done }: Control, wait = false): Promise<Report> {
  const signal = wait ? undefined : AbortSignal.timeout(PATIENCE_MS);
  const outcome = await sent.outcome({ signal }).catch((error: unknown) => {
    if (!signal?.aborted) throw error;
  });
  if (!outcome) return { status: 'sent', reason: 'No worker has confirmed it yet. It is durable.' };
  if (outcome.status !== 'applied') {
    return outcome.status === 'ignored'
      ? { ...outcome, status: 'ignored' }
      : { status: 'sent', reason: `Its outcome is not known: ${outcome.reason}.` };
  }
  const { event } = outcome;
  const text = done[event.type]?.replace(/\{(\w+)\}/g, (_, field: string) => String(Reflect.get(event, field)));
  if (outcome.repeated) return { status: 'applied', reason: 'Its id was sent before, so it changes nothing now.' };
  if (!text) return { status: 'applied', text: 'Applied.' };
  return event.type === Object.keys(done)[0] ? { status: 'applied', text } : { status: 'applied', reason: text };
}

function print(options: SendingOptions, { status, reason, text = '' }: Report): void {
  if (status === 'ignored') {
    process.exitCode = EXIT.refused;
    note(`midcourse: Ignored: ${reason}.`);
  } else if (reason) note(reason);
  printResult(options, { status, reason }, status === 'sent' ? 'Sent.' : text);
}
