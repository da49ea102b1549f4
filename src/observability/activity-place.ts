import { Context } from '@temporalio/activity';
import type { ActivityInput } from '../protocol/activities.js';
import type { Position } from '../protocol/transcript.js';
import type { Place } from './turn-trace.js';

type Placed = ActivityInput & Partial<Position>;

const inputs = new WeakMap<Context, Placed>();

/** Notes the running activity's input, so that spans made anywhere within it find their turn. */
export function placed<Input extends Placed>(input: Input): Input {
  inputs.set(Context.current(), input);
  return input;
}

export function activityPlace(): Place & { step: number | undefined } {
  const activity = Context.current();
  const { namespace, workflowExecution } = activity.info;
  const { workflowId: threadId = '', runId = '' } = workflowExecution ?? {};
  const { agent, turn, step } = inputs.get(activity) ?? {};
  return { namespace, threadId, runId, agent, turn, step };
}
