import type { Span } from '@opentelemetry/api';
import type { WorkflowInfo } from '@temporalio/workflow';
import { LRUCache } from 'lru-cache';
import type { Report } from '../protocol/activities.js';
import { instruments } from './instruments.js';
import { startTool } from './observe.js';
import { endTimedSpan, usageAttributes } from './spans.js';
import type { TurnSpans } from './turn-spans.js';

/**
 * The reports already exported. Temporal reruns a closing workflow task, sink calls included, if a signal slipped in.
 */
const exported = new LRUCache<string, true>({ max: 10_000 });

/** The worker's end of the workflow's reports. */
export function reportSink(turnSpans: TurnSpans, { workflowId, runId }: WorkflowInfo, report: Report): void {
  const key = `${runId} ${report.type} ${subjectOf(report)}`;
  if (exported.has(key)) return;
  exported.set(key, true);

  const { agent, start, end } = report;
  const durationMs = end - start;
  if (report.type === 'steer') {
    const labels = { 'gen_ai.agent.name': agent, 'midcourse.steer.outcome': report.outcome };
    return instruments().steerWait.record(durationMs / 1000, labels);
  }
  const place = { threadId: workflowId, runId, turn: report.turn, agent, trace: report.trace };
  if (report.type === 'turn') return exportTurn(turnSpans.take(place, new Date(start)), report);
  const errorType = report.status === 'ok' ? undefined : report.status;
  endTimedSpan(startTool(place, report, new Date(start)), { durationMs, errorType, time: new Date(end) });
}

function subjectOf(report: Report): string | number {
  if (report.type === 'turn') return report.turn;
  return report.type === 'steer' ? report.id : report.call;
}

function exportTurn(span: Span, { agent, start, end, result }: Extract<Report, { type: 'turn' }>): void {
  const { status, steps, usage } = result;
  const { turnDuration: histogram, turnSteps } = instruments();
  const labels = { 'gen_ai.agent.name': agent, 'midcourse.turn.status': status };
  span.setAttributes({ ...usageAttributes(usage), 'midcourse.turn.status': status, 'midcourse.turn.steps': steps });
  turnSteps.record(steps, labels);
  const errorType = status === 'failed' ? status : undefined;
  endTimedSpan({ span, histogram, labels }, { durationMs: end - start, errorType });
}
