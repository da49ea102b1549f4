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

// Changes how a thread reaches its model, by what the model's server shows. A reply records the route that got it.

export interface Conversation {
  definition: Definition;
  entries: Entry[];
  compactions: number;
}

/**
 * Changes to `tool-marker` where a user message in mid-turn does harm, unless the agent names its delivery. The server's
 * own word counts first. Without it, unsigned reasoning is the sign: most chat templates that show a model its reasoning
 * drop it at the next user message. That guess waits until there is something to deliver.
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
    // All that xAI says.
    /invalid arguments passed to the model/,
    // A chat template has failed, as some do on a schema with no `type`.
    /unable to generate parser|while executing/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'i',
);

/** The route of a request that may avoid the refusal. Each repair leaves out more, so repairs come to an end. */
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
  // Files that the model has taken before are the last to be suspected.
  const unread = shown(entries.slice(lastReplyIndex(entries) + 1));
  const suspects = unread.length > 0 ? unread : shown(entries);
  if (suspects.length === 0) return undefined;
  return { ...route, hiddenImages: [...(route.hiddenImages ?? []), ...suspects], generation };
}

/** A refusal quotes a schema's own words, such as `image`, so its kind tells little. llama.cpp gives some as 500. */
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
