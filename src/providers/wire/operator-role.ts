import type { Message, ModelInput } from '../../protocol/model.js';
import { type Listing, makerOf } from '../catalogue.js';
import { type Endpoint, VENDORS } from '../settings.js';

const CLAUDE_WITHOUT_THE_ROLE = /^claude-(3|[a-z]+-4(?!-8)|sonnet-5(?!-\d\b))/;

/**
 * Whether a server either reads a later system message in place, or refuses it. Gateways and chat templates may
 * silently drop it or move it to the top, so only a vendor's own address counts.
 */
export function isKnownToTakeOperatorRole({ vendor, baseURL }: Endpoint, model: string, listing?: Listing): boolean {
  if (!VENDORS[vendor].host?.test(new URL(baseURL).hostname)) return false;
  if (listing?.takesLaterSystem && listing.vendor === vendor && vendor !== 'openrouter') return true;
  if (vendor === 'anthropic') return !CLAUDE_WITHOUT_THE_ROLE.test(model);
  return vendor === 'openai' || (vendor === 'azure' && makerOf(model) === 'openai');
}

export function isFromOperator(message: Message): boolean {
  return message.role === 'user' && message.operator === true;
}

/**
 * Keeps `operator` only on messages that can go in that role, which cannot hold files. Only the previous message is
 * considered, so that a message keeps its form in every later request.
 */
export function placeOperatorRole(
  input: ModelInput,
  mayFollow: (previous: Message | undefined) => boolean,
): ModelInput {
  const messages = input.messages.map((message, index) =>
    message.role === 'user' && message.operator && (message.images?.length || !mayFollow(input.messages[index - 1]))
      ? { ...message, operator: false }
      : message,
  );
  return { ...input, messages };
}
