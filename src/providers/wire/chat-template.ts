import { type Endpoint, LOCAL_SERVERS, type ProviderOptions, VENDORS } from '../settings.js';
import type { Send } from './api.js';
import { httpFetch } from './http-fetch.js';
import { parseJson } from './values.js';

const PATIENCE_MS = 5000;
/** How long a verdict is cached, since a server can be restarted with another model. */
const TRUSTED_MS = 60_000;

/** Model families whose templates drop reasoning. Used when the server is not known to be self-hosted. */
const OPEN_MODEL = /qwen|qwq|glm|gemma|nemotron|gpt-oss|deepseek|kimi|minimax|step-?3/i;
/** These have no chat template. What a gateway passes on as their reasoning is a summary. */
const CLOSED_MODEL = /claude|gemini|grok|\bgpt-(?!oss)|\bo\d\b/i;

const TOOL = { name: 'look', description: 'Look.', parameters: { type: 'object', properties: {} } };
const STEER = { role: 'user', content: 'A steer.' };
const LAST_RESULT = 'Result 2.';
const TURN = [
  { role: 'user', content: 'A task.' },
  ...[1, 2].flatMap((step) => [
    {
      role: 'assistant',
      content: '',
      reasoning_content: `Thought ${step}.`,
      tool_calls: [{ id: `lookcall${step}`, type: 'function', function: { name: TOOL.name, arguments: '{}' } }],
    },
    { role: 'tool', tool_call_id: `lookcall${step}`, content: `Result ${step}.` },
  ]),
];

/**
 * Finds out what a server's chat template does at a user message in mid-turn. Only llama.cpp can tell, so no other
 * server is asked.
 */
export class ChatTemplate {
  /** The `Server` header of its replies. vLLM and SGLang give `uvicorn`. */
  private software: string | null = null;
  private asked: { verdict: Promise<boolean | undefined>; at: number } | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly options: ProviderOptions<unknown>,
    private readonly apiName: string,
  ) {}

  watching(send: Send): Send {
    return async (body, options) => {
      const response = await send(body, options);
      this.software = response.headers.get('server');
      return response;
    };
  }

  /** Undefined where there seems to be a template, but it cannot be asked. */
  async rewritesAtUserMessage(): Promise<boolean | undefined> {
    const { vendor, baseURL } = this.endpoint;
    const { model, client } = this.options;
    // With a ready client we lack the credentials to ask the server.
    if (client || (vendor !== 'llamacpp' && this.software !== 'llama.cpp')) {
      const isOwn = LOCAL_SERVERS.includes(vendor) || ['uvicorn', 'llama.cpp'].includes(this.software ?? '');
      // OpenRouter only passes a request on, to a host that uses the model's template.
      const isVendors = vendor !== 'openrouter' && VENDORS[vendor].host?.test(new URL(baseURL).hostname);
      return (isOwn || OPEN_MODEL.test(model)) && !isVendors && !CLOSED_MODEL.test(model) ? undefined : false;
    }
    // Here llama.cpp moves a message's text ahead of its tool results, whatever the template.
    if (this.apiName === 'Messages') return true;
    if (!this.asked || Date.now() - this.asked.at > TRUSTED_MS)
      this.asked = { verdict: this.compare(), at: Date.now() };
    return this.asked.verdict.catch(() => {
      // The server is down or still loading, which the request itself will report.
      this.asked = undefined;
      return undefined;
    });
  }

  private async compare(): Promise<boolean | undefined> {
    const unsteered = await this.render(TURN);
    if (!unsteered?.includes(LAST_RESULT)) return undefined;
    const steered = await this.render([...TURN, STEER]);
    const turn = unsteered.slice(0, unsteered.indexOf(LAST_RESULT));
    return !steered?.startsWith(turn) || !steered.includes(STEER.content);
  }

  /** The prompt that these messages would give. The model does not run. */
  private async render(messages: object[]): Promise<string | undefined> {
    const { baseURL, apiKey } = this.endpoint;
    const { model, body, headers } = this.options;
    const url = new URL(baseURL);
    url.pathname = url.pathname.replace(/(\/v1)?\/?$/, '/apply-template');
    const tools = [{ type: 'function', function: TOOL }];
    const response = await httpFetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...headers },
      body: JSON.stringify({ model, messages, tools, chat_template_kwargs: body?.chat_template_kwargs }),
      redirect: 'manual',
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const text = await response.text();
    if (response.status > 500) throw new Error(text);
    const { prompt } = Object(parseJson(text));
    return typeof prompt === 'string' ? prompt : undefined;
  }
}
