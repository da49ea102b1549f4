import type { Price } from '../protocol/model.js';

export interface ProviderOptions<Client = never> {
  model: string;
  baseURL?: string;
  apiKey?: string;
  /** In tokens. */
  contextWindow?: number;
  price?: Price;
  /** Added to every request's body, such as `temperature`. A field set to `undefined` is left out. */
  body?: Record<string, unknown>;
  headers?: Record<string, string>;
  /** A ready SDK client, which then decides the address and the credentials. */
  client?: Client;
  /** How long the server may send nothing at all before the request counts as stalled. */
  stallTimeoutMs?: number;
}
