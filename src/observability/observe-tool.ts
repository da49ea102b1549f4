import { context, trace } from '@opentelemetry/api';
import type { RunToolInput, RunToolResult } from '../protocol/activities.js';
import type { CallRef } from '../protocol/events.js';
import { activityPlace, placed } from './activity-place.js';
import { addContent } from './content.js';
import { instruments } from './instruments.js';
import { endOperation, type Operation } from './operation.js';
import { type Place, startInTurn } from './turn-trace.js';

/** Runs a tool's activity in an `execute_tool` span, under which the tool's own spans nest. */
export async function observeTool(input: RunToolInput, run: () => Promise<RunToolResult>): Promise<RunToolResult> {
  placed(input);
  const operation = startTool(activityPlace(), input);
  const { span } = operation;
  const start = performance.now();
  let errorType: string | undefined;
  try {
    const result = await context.with(trace.setSpan(context.active(), span), run);
    if (result.status !== 'ok') errorType = result.status;
    addContent(span, () => ({
      'gen_ai.tool.call.arguments': JSON.stringify(input.input),
      'gen_ai.tool.call.result': result.text,
    }));
    return result;
  } catch (error) {
    errorType = (error as { type?: string }).type ?? '_OTHER';
    throw error;
  } finally {
    endOperation(operation, { durationMs: performance.now() - start, errorType });
  }
}

export function startTool(place: Place, { tool, call, step }: CallRef, startTime?: Date): Operation {
  const labels = { 'gen_ai.tool.name': tool, 'gen_ai.tool.type': 'function', 'gen_ai.agent.name': place.agent };
  const attributes = {
    ...labels,
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.call.id': call,
    'midcourse.step': step,
  };
  const span = startInTurn(place, `execute_tool ${tool}`, { attributes, startTime });
  return { span, histogram: instruments().toolDuration, labels };
}
