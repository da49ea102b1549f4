import { workflowInfo } from '@temporalio/workflow';
import { runningTurn } from '../core/state.js';
import type { Fact } from '../protocol/events.js';
import type { Report } from '../protocol/report.js';
import { type Run, sinks } from './run.js';

// This only reads the thread, and a sink call is no command, so history is unaffected.

/** When each pending steer and each running built-in call began. Replay fills it again. */
const beginnings = new WeakMap<Run, Map<string, number>>();

/** Tells the worker about the turns, steers and built-in calls that these events end. */
export function reportEvents(run: Run, facts: Fact[]): void {
  const begun =
    beginnings.get(run) ??
    new Map(run.state.steers.map(({ id, receivedAt }) => [`steer ${id}`, Date.parse(receivedAt)]));
  beginnings.set(run, begun);
  const now = run.now();
  const span = (key: string): Pick<Report, 'agent' | 'start' | 'end'> | undefined => {
    const start = begun.get(key);
    begun.delete(key);
    return start === undefined ? undefined : { agent: run.state.definition?.name, start, end: now };
  };
  for (const fact of facts) {
    switch (fact.type) {
      case 'steer.queued':
        if (!begun.has(`steer ${fact.id}`)) begun.set(`steer ${fact.id}`, now);
        break;
      case 'steer.delivered':
      case 'steer.prompted':
      case 'steer.withdrawn':
      case 'steer.expired':
      case 'steer.undelivered': {
        const times = span(`steer ${fact.id}`);
        if (times) send({ type: 'steer', id: fact.id, outcome: fact.type.slice('steer.'.length), ...times });
        break;
      }
      case 'tool.started':
        begun.set(`call ${fact.call}`, now);
        break;
      case 'tool.finished': {
        const { turn, step, call, tool, status } = fact;
        const times = span(`call ${call}`);
        if (times) send({ type: 'call', turn, step, call, tool, status, ...times });
        break;
      }
      case 'turn.finished': {
        const { status, steps, usage } = fact.result;
        reportTurn(run, fact.turn, { status, steps, usage });
      }
    }
  }
}

/** Ends this execution's span of a turn that goes on in the next. */
export function reportRollover(run: Run): void {
  const turn = runningTurn(run.state);
  if (turn) reportTurn(run, turn.number);
}

function reportTurn({ state, now }: Run, turn: number, result?: Extract<Report, { type: 'turn' }>['result']): void {
  // The definition's name, since the thread's is any caller's text until a worker has confirmed it.
  send({
    type: 'turn',
    turn,
    result,
    agent: state.definition?.name,
    start: state.turn?.budgetFrom.time ?? now(),
    end: now(),
  });
}

function send(report: Report): void {
  // The SDK would drop it too, but a replay worker without our sink would log an error first.
  if (!workflowInfo().unsafe.isReplaying) sinks.report(report);
}
