import { isDeepStrictEqual } from 'node:util';
import type { ResolvedAgent } from '../agents/define-agent.js';
import { joinsResult, unsignedPrefixOf } from '../core/render.js';
import { plainSchema } from '../core/tool-schemas.js';
import { filesOf, lastReplyIndex, nameOf } from '../core/transcript.js';
import type { Definition } from '../protocol/definition.js';
import { messageOf } from '../protocol/errors.js';
import type { Route } from '../protocol/events.js';
import type { Model } from '../protocol/model.js';
import { type ModelError, modelErrorKindOf } from '../protocol/model-error.js';
import type { Entry } from '../protocol/transcript.js';
import { unlessAborted } from './attempts.js';

// Adapts a thread's route to how the model's server behaves. Each reply records the route that produced it.

export interface Conversation {
  definition: Definition;
  entries: Entry[];
  compactions: number;
}

/**
 * Switches to `tool-marker` if a user message in mid-turn would do harm, unless the agent sets its delivery. What the
 * server reports decides. Failing that, unsigned reasoning is the sign, since most chat templates that show reasoning
 * drop it at the next user message. That guess is made only once there is something to deliver.
 */
export async function suitedRoute(
  route: Route,
  { agent, model, signal }: { agent: ResolvedAgent; model: Model; signal: AbortSignal },
  { definition, entries, compactions }: Conversation,
): Promise<Route> {
  if (route.delivery === 'tool-marker' || agent.steering?.delivery || model.delivery) return route;
  if (!model.rewritesAtUserMessage || definition.tools.length === 0) return route;
  const known = await unlessAborted(model.rewritesAtUserMessage(), signal);
  return (known ?? wouldLoseReasoning()) ? { ...route, delivery: 'tool-marker' } : route;

  function wouldLoseReasoning(): boolean {
    const unread = entries.slice(lastReplyIndex(entries) + 1);
    if (!unread.some((entry, index) => unread[index - 1]?.type === 'result' && joinsResult(entry))) return false;
    const unsigned = unsignedPrefixOf(definition, route, compactions);
    return entries.some((entry) => entry.type === 'reply' && entry.native?.prefix === unsigned);
  }
}

const SCHEMA_REFUSAL = new RegExp(
  [
    /json.?schema|(invalid|unrecognized) schema|input_schema|grammar/,
    /function_?declarations|tools\S*\.(function\.)?parameters/,
    // xAI gives no more detail than this.
    /invalid arguments passed to the model/,
    // A chat template has failed, as some do on a schema with no `type`.
    /unable to generate parser|while executing/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'i',
);

/**
 * A changed route that may avoid this refusal, if there is one. Each repair leaves out more, so repairs come to an end.
 */
export function repairedRoute(
  route: Route,
  first: Route,
  error: unknown,
  conversation: Conversation,
): Route | undefined {
  const kind = modelErrorKindOf(error);
  const generation = route.generation + 1;
  if (kind === 'message-order' && route.delivery === 'user-turn') return { ...route, delivery: 'tool-marker' };
  if (kind === 'operator-role' && !route.operatorAsUser) return { ...route, operatorAsUser: true, generation };
  if (!route.plainSchemas && blamesSchemas(error, conversation.definition))
    return { ...route, plainSchemas: true, generation };
  if (kind === 'stale-reasoning' && (route.staleAt ?? 0) <= first.generation)
    return { ...route, staleAt: generation, generation };
  if (kind !== 'bad-image') return undefined;
  const { entries } = conversation;
  const shown = (part: Entry[]): string[] =>
    part.filter((entry) => filesOf(entry).length > 0 && !route.hiddenImages?.includes(nameOf(entry))).map(nameOf);
  // Suspect new files first: the model has accepted the others before.
  const unread = shown(entries.slice(lastReplyIndex(entries) + 1));
  const suspects = unread.length > 0 ? unread : shown(entries);
  if (suspects.length === 0) return undefined;
  return { ...route, hiddenImages: [...(route.hiddenImages ?? []), ...suspects], generation };
}

/**
 * Whether a refusal is about the tools' schemas. Its kind is unreliable, since the message quotes schema words such as
 * `image`. llama.cpp gives some such refusals as 500.
 */
function blamesSchemas(error: unknown, { tools }: Definition): boolean {
  const kind = modelErrorKindOf(error) ?? '';
  const mayBe =
    ['invalid-request', 'bad-image', 'stale-reasoning'].includes(kind) || (error as ModelError)?.status === 500;
  return (
    mayBe &&
    SCHEMA_REFUSAL.test(messageOf(error)) &&
    tools.some(({ inputSchema }) => !isDeepStrictEqual(plainSchema(inputSchema), inputSchema))
  );
}
