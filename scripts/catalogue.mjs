// Takes what the providers need to know of models from two maintained catalogues. Only the build loads those.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

/** The first has the newest models and drops those that are on their way out. The second keeps them. */
export const CATALOGUES = ['@earendil-works/pi-ai', '@pydantic/genai-prices'];

/** Our name for a vendor, and the name in each catalogue. The second's other lists are too far out of date. */
const VENDORS = {
  anthropic: ['anthropic', 'anthropic'],
  openai: ['openai', 'openai'],
  azure: ['azure'],
  gemini: ['google', 'google'],
  mistral: ['mistral'],
  deepseek: ['deepseek'],
  kimi: ['moonshotai', 'moonshotai'],
  groq: ['groq', 'groq'],
  xai: ['xai', 'x-ai'],
  openrouter: ['openrouter'],
};

const readJson = (path) => JSON.parse(readFileSync(`node_modules/${path}`, 'utf8'));

/** Of these tokens, 128,000 are kept for the output. */
const OPENAI_WINDOW = { stated: 400_000, forInput: 272_000 };

export function writeCatalogue(file) {
  const vendors = {};
  for (const [vendor, [newest, older]] of Object.entries(VENDORS)) {
    const [old, current] = [olderModels(older), newestModels(newest)];
    vendors[vendor] = { ...old, ...current };
    // The first catalogue stops OpenAI's windows where the higher price begins.
    const elsewhere = vendor === 'openai' ? [old, newestModels('azure')] : [];
    for (const [name, model] of Object.entries(vendors[vendor])) {
      model.window = Math.max(model.window, ...elsewhere.map((models) => models[name]?.window ?? 0));
      if (/gpt|chat-latest/.test(name) && model.window === OPENAI_WINDOW.stated) model.window = OPENAI_WINDOW.forInput;
    }
  }
  const sources = CATALOGUES.map((name) => `${name} ${readJson(`${name}/package.json`).version}`);
  writeFileSync(file, JSON.stringify({ sources, vendors }));
}

function newestModels(provider) {
  const byApi = readJson(`${CATALOGUES[0]}/dist/providers/data/${provider}.json`);
  const models = Object.values(byApi).flatMap(Object.values);
  const entryOf = ({ id, contextWindow, maxTokens, cost, compat }) => ({
    source: 0,
    window: contextWindow,
    output: maxTokens,
    // A router, whose price is that of the model it picks, has none or a negative one.
    price: cost.input > 0 || id.endsWith(':free') ? priceOf(cost, cost.tiers) : undefined,
    takesLaterSystem: compat?.supportsMidConvoSystemMessages,
  });
  return Object.fromEntries(
    models.filter(({ type }) => type === 'chat').map((model) => [model.id.toLowerCase(), entryOf(model)]),
  );
}

function olderModels(providerId) {
  const { findProvider } = require(CATALOGUES[1]);
  const entries = {};
  for (const { id, match, context_window, prices } of providerId ? findProvider({ providerId }).models : []) {
    // A list holds prices by the date from which they apply.
    const latest = Array.isArray(prices) ? prices.at(-1).prices : prices;
    if (!context_window || !latest.input_mtok || !latest.output_mtok) continue;
    const ratesAbove = (tokens) => {
      const rate = (given) => given?.tiers?.findLast(({ start }) => start <= tokens)?.price ?? given?.base ?? given;
      const [input, output] = [rate(latest.input_mtok), rate(latest.output_mtok)];
      return { input, output, cacheRead: rate(latest.cache_read_mtok), cacheWrite: rate(latest.cache_write_mtok) };
    };
    const tiers = latest.input_mtok.tiers?.map(({ start }) => ({ inputTokensAbove: start, ...ratesAbove(start) }));
    const entry = { source: 1, window: context_window, price: priceOf(ratesAbove(0), tiers) };
    for (const name of [id, ...(match.or ?? [match]).flatMap(({ equals }) => equals ?? [])]) entries[name] = entry;
  }
  return entries;
}

function priceOf(base, tiers) {
  // Where a catalogue has no rate for the cache, those tokens cost the same as any input.
  const ratesOf = ({ input, output, cacheRead, cacheWrite }) => ({
    input,
    output,
    cachedInput: cacheRead || undefined,
    cacheWrite: cacheWrite || input,
  });
  return { ...ratesOf(base), tiers: tiers?.map((tier) => ({ above: tier.inputTokensAbove, ...ratesOf(tier) })) };
}
