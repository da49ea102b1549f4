import { types } from 'node:util';
import { type Attributes, context, type Span, SpanKind, trace } from '@opentelemetry/api';
import { Context } from '@temporalio/activity';
import { priced } from '../core/usage.js';
import type { ActivityInput } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import type { CallRef } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { CallPlace, HookedCall, Middleware, Place, RequestPlace } from '../protocol/middleware.js';
import type { Message, ModelInput, ModelReply, ModelRequest, TokenUsage } from '../protocol/model.js';
import { modelErrorKindOf } from '../protocol/model-error.js';
import { clip } from '../protocol/text.js';
import { DEFERRED, hasImages } from '../protocol/tool.js';
import { instruments } from './instruments.js';
import { endTimedSpan, startInTurn, type TimedSpan, type TurnPlace, usageAttributes } from './spans.js';

const traces = new WeakMap<Context, string | undefined>();

/** Remembers the running activity's trace, so that spans made anywhere within the activity go under its turn's span. */
export function placed<Input extends ActivityInput>(input: Input): Input {
  traces.set(Context.current(), input.trace);
  return input;
}

function inActivity({ threadId, agent, turn }: Place): TurnPlace {
  const activity = Context.current();
  return { threadId, agent, turn, runId: activity.info.workflowExecution?.runId ?? '', trace: traces.get(activity) };
}

/** Where the conventions' name for a provider differs from the one in our model ids. */
const PROVIDERS = new Map([
  ['openai-chat', 'openai'],
  ['openai-responses', 'openai'],
  ['azure', 'azure.ai.openai'],
  ['gemini', 'gcp.gemini'],
  ['mistral', 'mistral_ai'],
  ['kimi', 'moonshot_ai'],
  ['xai', 'x_ai'],
]);

/** The innermost middleware: a `chat` span and metrics for each request that reaches a model. */
export const requestTelemetry: Middleware = { model: observeRequest };

/** The outermost: an `execute_tool` span for each call, under which the tool's own spans nest. */
export const callTelemetry: Middleware = { tool: observeCall };

async function observeRequest(
  request: ModelRequest,
  place: RequestPlace,
  next: (request: ModelRequest) => Promise<ModelReply>,
): Promise<ModelReply> {
  const [provider = '', ...rest] = place.model.split('/');
  const name = rest.join('/') || place.model;
  const labels = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': PROVIDERS.get(provider) ?? provider,
    'gen_ai.request.model': name,
    'gen_ai.agent.name': place.agent,
  };
  const attributes = { ...labels, 'midcourse.step': place.step };
  const span = startInTurn(inActivity(place), `chat ${name}`, { kind: SpanKind.CLIENT, attributes });
  const { tokens, modelDuration: histogram } = instruments();
  const start = performance.now();
  let errorType: string | undefined;
  addContent(span, () => requestContent(request));
  try {
    const reply = await context.with(trace.setSpan(context.active(), span), () => next(request));
    const usage = priced(reply.usage, undefined);
    const finishReason = finishReasonOf(reply);
    span.setAttributes({ ...usageAttributes(usage), 'gen_ai.response.finish_reasons': [finishReason] });
    addContent(span, () => replyContent(reply, finishReason));
    for (const [kind, counter] of Object.entries(tokens)) counter.add(usage[kind as keyof TokenUsage], labels);
    return reply;
  } catch (error) {
    errorType = place.signal.aborted ? 'cancelled' : (modelErrorKindOf(error) ?? '_OTHER');
    throw error;
  } finally {
    endTimedSpan({ span, histogram, labels }, { durationMs: performance.now() - start, errorType });
  }
}

function finishReasonOf({ stop, calls }: ModelReply): string {
  if (stop === 'end') return calls.length > 0 ? 'tool_call' : 'stop';
  return stop === 'refusal' ? 'content_filter' : stop;
}

async function observeCall(
  call: HookedCall,
  place: CallPlace,
  next: (call: HookedCall) => Promise<unknown>,
): Promise<unknown> {
  const { signal } = place;
  const timed = startTool(inActivity(place), { tool: call.name, call: place.call, step: place.step });
  const start = performance.now();
  let isOver = false;
  const end = (errorType: string | undefined, result: unknown): void => {
    if (isOver) return;
    isOver = true;
    // A deferred call's wait gets its own span, and the metric measures that wait.
    if (result === DEFERRED) return timed.span.setAttribute('midcourse.tool.deferred', true).end();
    addContent(timed.span, () => callContent(call, result));
    endTimedSpan(timed, { durationMs: performance.now() - start, errorType });
  };
  // A tool that ignores its signal may never return.
  signal.addEventListener('abort', () => end(signal.reason?.name === 'TimeoutError' ? 'timeout' : 'unknown', ''));
  try {
    const result = await context.with(trace.setSpan(context.active(), timed.span), () => next(call));
    end(types.isNativeError(result) ? 'error' : undefined, result);
    return result;
  } catch (error) {
    end('error', messageOf(error));
    throw error;
  }
}

function callContent({ input }: HookedCall, result: unknown): Attributes {
  const textOf = (value: unknown): string => {
    if (hasImages(value)) return value.text;
    try {
      return typeof value === 'string' || types.isNativeError(value) ? messageOf(value) : (JSON.stringify(value) ?? '');
    } catch {
      return '(not JSON)';
    }
  };
  return {
    'gen_ai.tool.call.arguments': textOf(input),
    'gen_ai.tool.call.result': clip(textOf(result), LIMITS.resultBytes),
  };
}

export function startTool(
  place: TurnPlace,
  { tool, call, step }: Pick<CallRef, 'tool' | 'call'> & { step?: number },
  startTime?: Date,
): TimedSpan {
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

/** Adds content to a span only where the user has opted in, by the variable that other GenAI instrumentations read. */
function addContent(span: Span, content: () => Attributes): void {
  if (!span.isRecording()) return;
  const setting = process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? '';
  if (/^(true|span_only|span_and_event)$/i.test(setting)) span.setAttributes(content());
}

/** Only what is new since the previous reply: whole transcripts would make a turn's trace grow quadratically. */
function requestContent({ system, messages }: ModelInput): Attributes {
  const added = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  const opensTurn = added[0]?.role === 'user';
  return {
    'gen_ai.system_instructions': opensTurn && system ? JSON.stringify([textPart(system)]) : undefined,
    'gen_ai.input.messages': JSON.stringify(added.map((message) => ({ role: message.role, parts: [partOf(message)] }))),
  };
}

function replyContent({ text, calls }: ModelReply, finishReason: string): Attributes {
  const parts = [...(text ? [textPart(text)] : []), ...calls.map((call) => ({ type: 'tool_call', ...call }))];
  return { 'gen_ai.output.messages': JSON.stringify([{ role: 'assistant', parts, finish_reason: finishReason }]) };
}

function partOf(message: Message): object {
  if (message.role !== 'tool') return textPart(message.text);
  return { type: 'tool_call_response', id: message.call, response: message.text };
}

function textPart(content: string): object {
  return { type: 'text', content };
}
