import { createHash } from 'node:crypto';
import type { Message, Model, ModelReply, ModelRequest } from '../../protocol/model.js';
import { ModelError } from '../../protocol/model-error.js';
import { checkSettings, instanceWith, TEXT } from '../../protocol/options.js';
import { type Listing, lookUp, sizeAndPrice } from '../catalogue.js';
import { assertFitsOllama, isOwnOllama, ollamaWindow } from '../ollama.js';
import {
  addressOf,
  type Endpoint,
  LOCAL_SERVERS,
  MODEL_RULES,
  type ProviderOptions,
  resolveEndpoint,
  type SdkClient,
  type VendorName,
} from '../settings.js';
import type { Api, Send } from './api.js';
import { ChatTemplate } from './chat-template.js';
import { exchange } from './exchange.js';
import { ServerFailure, toModelError } from './failures.js';
import { encodeWithFiles, filesIn } from './files.js';
import { isKnownToTakeOperatorRole, placeOperatorRole } from './operator-role.js';

/** Reasoning models can think for minutes without sending a byte. */
const STALL_TIMEOUT_MS = 10 * 60_000;
/** How many requests one reply may take, if the server pauses it while its own tools work. */
const MOST_PASSES = 10;

export function createModel<Client extends SdkClient, Quirk extends string>(
  provider: VendorName,
  api: Api<Client, Quirk>,
  options: ProviderOptions<Client>,
): Model {
  checkOptions(provider, options);
  const id = `${provider}/${options.model}`;
  const stallTimeoutMs = options.stallTimeoutMs ?? STALL_TIMEOUT_MS;
  const listing = listingOf(provider, options);
  const isOllama = isOwnOllama(provider, options);
  let server: { endpoint: Endpoint; send: Promise<Send>; quirks: Set<Quirk>; template: ChatTemplate } | undefined;

  function connect(): NonNullable<typeof server> {
    const endpoint = resolveEndpoint(provider, options);
    const quirks = new Set(api.knownQuirks?.(endpoint.vendor, options.model));
    const template = new ChatTemplate(endpoint, options, api.name);
    return { endpoint, quirks, template, send: api.connect(endpoint, options.client) };
  }

  async function generate(request: ModelRequest): Promise<ModelReply> {
    request.signal.throwIfAborted();
    if (isOllama) assertFitsOllama(request, known.contextWindow);
    server ??= connect();
    const { endpoint, quirks } = server;
    const connected = server.template.watching(await server.send);
    // A ready client may rewrite the body, as those of Bedrock, Vertex and Azure do.
    const send = options.client || filesIn(request).length === 0 ? connected : encodingFiles(connected);
    const applied = new Set(quirks);
    const hasRole = options.operatorRole ?? isKnownToTakeOperatorRole(endpoint, options.model, listing);
    const input = placeOperatorRole(
      request,
      (previous) => hasRole && (api.operatorMayFollow?.(previous, request.system) ?? true),
    );
    const reader = api.createReader(request.onDelta);
    try {
      for (let passes = 1, soFar: Message[] = []; ; passes++) {
        const asked = { ...input, threadId: request.threadId, messages: [...input.messages, ...soFar] };
        const body = api.buildBody(asked, request.isRerun ? withoutServerTools(options) : options, applied, listing);
        await exchange({ send, body, headers: options.headers, reader, signal: request.signal, stallTimeoutMs });
        const reply = reader.reply();
        if (passes === MOST_PASSES || !reader.resume?.()) return tidy(reply, options);
        soFar = [{ role: 'assistant', text: reply.text, reasoning: reply.reasoning, native: reply.native, calls: [] }];
      }
    } catch (error) {
      request.signal.throwIfAborted();
      const refusal = error instanceof ServerFailure ? error.message : '';
      const shown = api.quirkSigns?.find(([quirk, sign]) => !applied.has(quirk) && sign.test(refusal));
      if (!shown) throw toModelError(error, { id, endpoint, options, request: input });
      // Not a retry: the request is a different one, and each quirk is learned once.
      quirks.add(shown[0]);
      return generate(request);
    }
  }

  async function rewritesAtUserMessage(): Promise<boolean | undefined> {
    server ??= connect();
    return server.template.rewritesAtUserMessage();
  }

  function account(): unknown {
    if (options.client) return options.client;
    const { baseURL, apiKey } = server?.endpoint ?? resolveEndpoint(provider, options);
    // Include the headers, which can hold a key too.
    return createHash('sha256')
      .update(JSON.stringify([baseURL, apiKey, options.headers]))
      .digest('hex');
  }

  const unlisted = isOllama && !options.contextWindow ? ollamaWindow() : { tokens: api.contextWindow };
  const { assumptions, ...known } = sizeAndPrice(options, listing, unlisted);
  const limit = api.outputLimit?.(options, listing);
  if (limit) assumptions.push(`replies of up to ${limit.tokens.toLocaleString('en')} tokens (${limit.origin})`);
  const delivery = api.losesReasoningAtUser?.(options) ? 'tool-marker' : undefined;
  return {
    id,
    ...known,
    delivery,
    assumptions: [`the ${api.name} API`, ...assumptions],
    account,
    rewritesAtUserMessage,
    generate,
  };
}

/** These providers also serve any compatible server, so their names do not identify a vendor. */
const NAMED_FOR_THEIR_API: VendorName[] = ['openai', 'openai-chat', 'anthropic'];

function listingOf(provider: VendorName, options: ProviderOptions<SdkClient>): Listing | undefined {
  const vendor = addressOf(provider, options).owner ?? (NAMED_FOR_THEIR_API.includes(provider) ? undefined : provider);
  // A local server answers to any name.
  return vendor && LOCAL_SERVERS.includes(vendor) ? undefined : lookUp(vendor, options.model);
}

function withoutServerTools<Options extends ProviderOptions<unknown>>(options: Options): Options {
  const { tools: _tools, mcp_servers: _servers, ...body } = options.body ?? {};
  return { ...options, body };
}

function encodingFiles(send: Send): Send {
  return (body, options) =>
    send(body, {
      ...options,
      body: encodeWithFiles(body),
      headers: { 'content-type': 'application/json', ...options.headers },
    });
}

function checkOptions(provider: string, options: ProviderOptions<SdkClient>): void {
  if (typeof options?.model !== 'string' || !options.model.trim()) {
    throw new TypeError(`The ${provider} provider needs a model name, as in { model: 'some-model' }.`);
  }
  const client = instanceWith('baseURL', "a client of the provider's SDK");
  checkSettings(`${provider}/${options.model}`, options, { model: TEXT, client, ...MODEL_RULES });
  if (options.client && (options.baseURL || options.apiKey)) {
    throw new TypeError(`Set baseURL and apiKey of ${provider}/${options.model} on its client, not beside it.`);
  }
}

function tidy(reply: ModelReply, { body }: ProviderOptions<unknown>): ModelReply {
  const { usage } = reply;
  if (hadNoRoom(reply)) {
    const contextWindow = usage.inputTokens || undefined;
    throw new ModelError('overflow', 'had no room left in its window for a reply.', { contextWindow });
  }
  // Gateways give only the total of what was written.
  if (Object(body?.cache_control).ttl === '1h') usage.hourCacheWriteTokens ??= usage.cacheWriteTokens;
  if (!reply.reasoning) delete reply.reasoning;
  if (!reply.native) delete reply.native;
  // Empty arguments in a finished reply mean that the tool takes none. In a reply that was cut, they never arrived.
  if (reply.stop === 'end')
    for (const call of reply.calls) call.arguments = call.arguments.trim() ? call.arguments : '{}';
  return reply;
}

/** Some servers take an input that is too long, and end the reply before its first token. */
function hadNoRoom({ stop, rawStop, text, reasoning, calls, usage }: ModelReply): boolean {
  if (stop !== 'length' || text || reasoning || calls.length > 0 || usage.outputTokens > 0) return false;
  return rawStop === 'model_context_window_exceeded' || (rawStop === 'length' && usage.inputTokens > 0);
}
