import type { Model, Price } from '../protocol/model.js';
import type { VendorName } from './settings.js';

/** What the catalogue says of one model. */
export interface Listing {
  source: string;
  /** The vendor whose list has the model. */
  vendor: VendorName;
  window: number;
  /** The most tokens in one reply. */
  output?: number;
  price?: Price;
  /** Whether it reads a system message within the conversation. */
  takesLaterSystem?: boolean;
}

/** Written by `scripts/catalogue.mjs`. */
interface Catalogue {
  sources: string[];
  vendors: Partial<Record<VendorName, Record<string, Omit<Listing, 'source' | 'vendor'> & { source: number }>>>;
}

/** Models that are the same behind any gateway. An open model's window and price depend on who serves it. */
const MAKERS: [RegExp, VendorName][] = [
  [/^(gpt-(?!oss)|o\d|chat-latest|chatgpt-|codex-)/, 'openai'],
  [/^claude-/, 'anthropic'],
  [/^gemini-/, 'gemini'],
  [/^grok-/, 'xai'],
  [/^~?(openai\/(?!gpt-oss)|anthropic\/|google\/gemini|x-ai\/)/, 'openrouter'],
];

/** The suffix of a dated snapshot, or of one of OpenRouter's routing modes. */
const VARIANT = /-\d{4}-?\d\d-?\d\d$|:(nitro|floor|online|exacto)$/;

/** `vendor` is undefined for a server that is no vendor's own. */
export function lookUp(vendor: VendorName | undefined, model: string): Listing | undefined {
  const name = model.trim().toLowerCase();
  for (const list of [vendor, makerOf(name)]) {
    if (!list) continue;
    const { sources, vendors } = require('../../dist/vendor/models.json') as Catalogue;
    const models = vendors[list] ?? {};
    const listed = [name, name.replace(VARIANT, '')].find((each) => Object.hasOwn(models, each));
    const entry = listed === undefined ? undefined : models[listed];
    if (entry) return { ...entry, vendor: list, source: String(sources[entry.source]) };
  }
  return undefined;
}

export function makerOf(model: string): VendorName | undefined {
  return MAKERS.find(([pattern]) => pattern.test(model.toLowerCase()))?.[1];
}

/** The number in the name of one of OpenAI's models, such as 5.6. */
export function gptVersionOf(model: string): number | undefined {
  const number = /^gpt-(\d(?:\.\d)?)(?!\d)/i.exec(model)?.[1];
  return number ? Number(number) : undefined;
}

/** The window of a model that is not listed. Without an origin, it is a guess. */
export interface DefaultWindow {
  tokens: number;
  origin?: string;
}

/** What the user has set, else what is listed, else a cautious default. */
export function sizeAndPrice(
  set: Partial<Pick<Model, 'contextWindow' | 'price'>>,
  listing: Listing | undefined,
  unlisted: DefaultWindow,
): Pick<Model, 'contextWindow' | 'price'> & { assumptions: string[] } {
  const contextWindow = set.contextWindow ?? listing?.window ?? unlisted.tokens;
  const price = set.price ?? listing?.price;
  const origin = (own: unknown): string =>
    own ? 'your setting' : (listing?.source ?? unlisted.origin ?? 'a guess: set contextWindow');
  const assumptions = [
    `a window of ${contextWindow.toLocaleString('en')} tokens (${origin(set.contextWindow)})`,
    price ? `${describePrice(price)} (${origin(set.price)})` : 'no price (set price)',
  ];
  return { contextWindow, price, assumptions };
}

function describePrice({ input, output, tiers }: Price): string {
  const higher = tiers?.map((tier) => `, $${tier.input} and $${tier.output} above ${tier.above.toLocaleString('en')}`);
  return `$${input} in and $${output} out a million tokens${higher?.join('') ?? ''}`;
}
