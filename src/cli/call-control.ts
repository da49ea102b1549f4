import { MidcourseError } from '../protocol/errors.js';
import type { OpenCall } from '../protocol/workflow.js';
import { applyControl, type Control, reportVerdict } from './control.js';
import { note } from './output.js';
import { safeJson, safeLine } from './safe-text.js';
import { type SendingOptions, withThread } from './thread-command.js';
import { needingWorker } from './unserved.js';
import { queryWaiting, recentEvents, waitingIn } from './waiting-calls.js';

const AWAITED = { approval: 'approval', question: 'an answer' };

/** A control for a call that awaits a person. Without `named`, it is for the only such call, if that is harmless. */
export function controlCall(
  id: string,
  options: SendingOptions,
  { kind, named, mustName }: { kind: keyof typeof AWAITED; named: string | undefined; mustName?: boolean },
  controlFor: (call: string) => Omit<Control, 'about'>,
): Promise<void> {
  return withThread(id, options, async (subject) => {
    const { thread } = subject;
    const before = await recentEvents(thread);
    const known = waitingIn(before) ?? (named ? undefined : await needingWorker(subject, queryWaiting(thread)));
    const waiting = known?.filter(({ state }) => state === kind);
    if (!named && waiting && waiting.length > (mustName ? 0 : 1)) {
      throw new MidcourseError('invalid-input', `Name one of the calls that await ${AWAITED[kind]}:${listOf(waiting)}`);
    }
    const call = named ?? waiting?.[0]?.call;
    if (call !== undefined && (waiting?.some((each) => each.call === call) ?? true)) {
      return applyControl(subject, options, { ...controlFor(call), about: call }, before);
    }
    const reason = `${call ? `call ${call} is not` : 'no call is'} awaiting ${AWAITED[kind]}`;
    reportVerdict(options, { status: 'ignored', reason });
    if (waiting?.length) note(`These are:${listOf(waiting)}`);
  });
}

function listOf(calls: OpenCall[]): string {
  return calls.map(({ call, tool, input }) => `\n  ${call}  ${tool} ${safeLine(safeJson(input))}`).join('');
}
