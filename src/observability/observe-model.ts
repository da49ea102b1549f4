import { type Attributes, context, SpanKind, trace } from '@opentelemetry/api';
import { priced } from '../core/usage.js';
import type { Model, ModelReply, ModelRequest, TokenUsage } from '../protocol/model.js';
import { modelErrorKindOf } from '../protocol/model-error.js';
import { activityPlace } from './activity-place.js';
import { addContent, replyContent, requestContent } from './content.js';
import { instruments } from './instruments.js';
import { endOperation } from './operation.js';
import { startInTurn } from './turn-trace.js';
import { usageAttributes } from './usage-attributes.js';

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

/** The same model, with a `chat` span and metrics for each request: retries, fallbacks and summaries too. */
export function observeModel(model: Model): Model {
  const { id, contextWindow, price } = model;
  const [provider = '', ...name] = id.split('/');
  const labels = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': PROVIDERS.get(provider) ?? provider,
    'gen_ai.request.model': name.join('/') || id,
  };
  return { ...model, id, contextWindow, price, generate: (request) => generate(model, request, labels) };
}

async function generate(model: Model, request: ModelRequest, modelLabels: Attributes): Promise<ModelReply> {
  const place = activityPlace();
  const labels = { ...modelLabels, 'gen_ai.agent.name': place.agent };
  const attributes = { ...labels, 'midcourse.step': place.step };
  const span = startInTurn(place, `chat ${modelLabels['gen_ai.request.model']}`, { kind: SpanKind.CLIENT, attributes });
  const { tokens, modelDuration: histogram } = instruments();
  const start = performance.now();
  let errorType: string | undefined;
  addContent(span, () => requestContent(request));
  try {
    const reply = await context.with(trace.setSpan(context.active(), span), () => model.generate(request));
    const usage = priced(reply.usage, undefined);
    const finishReason = finishReasonOf(reply);
    span.setAttributes({ ...usageAttributes(usage), 'gen_ai.response.finish_reasons': [finishReason] });
    addContent(span, () => replyContent(reply, finishReason));
    for (const [kind, counter] of Object.entries(tokens)) counter.add(usage[kind as keyof TokenUsage], labels);
    return reply;
  } catch (error) {
    errorType = request.signal.aborted ? 'cancelled' : (modelErrorKindOf(error) ?? '_OTHER');
    throw error;
  } finally {
    endOperation({ span, histogram, labels }, { durationMs: performance.now() - start, errorType });
  }
}

function finishReasonOf({ stop, calls }: ModelReply): string {
  if (stop === 'end') return calls.length > 0 ? 'tool_call' : 'stop';
  return stop === 'refusal' ? 'content_filter' : stop;
}
