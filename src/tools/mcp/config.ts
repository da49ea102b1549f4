import type { OAuthClientProvider } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { MidcourseError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';

export interface StdioServer {
  command: string;
  args?: string[];
  /** All that the server gets, besides basics such as PATH and HOME. Undefined values are left out. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface HttpServer {
  /** A server over streamable HTTP. Requests follow `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  url: string;
  headers?: Record<string, string>;
  /**
   * Holds the OAuth client and its tokens, in the MCP SDK's own interface. Workers do not coordinate their refreshes.
   * The SDK signs JWTs, for `PrivateKeyJwtProvider` and DPoP, with a library that Jest's default settings cannot load.
   */
  authProvider?: OAuthClientProvider;
  /**
   * Has a person sign in on `page`, and gives the URL to which their browser was sent back. It needs a time limit of
   * its own. Without it, a request that needs a person fails, after calling the provider's `redirectToAuthorization`.
   */
  signIn?: (page: URL) => Promise<URL | string>;
}

/** Tools are named here as the server names them, without the prefix. */
export interface McpOptions {
  /**
   * If its tools cannot be listed, a turn goes on without them, and the model is told. Later turns try again, at most
   * every 5 s, and wait only 2 s for it.
   */
  optional?: boolean;
  /** Offers only the tools that it accepts. */
  filter?: (tool: string) => boolean;
  /** By default, no call needs approval. A server's hints, such as `readOnlyHint`, are ignored. */
  needsApproval?: boolean | ((tool: string, input: JsonObject, context: JsonObject) => boolean | Promise<boolean>);
  approvalTimeoutMs?: number;
  timeoutMs?: number;
  /** Runs the calls on that queue's workers. The agent's workers also connect, to read the list of tools. */
  taskQueue?: string;
}

export type McpConfig = { name: string } & (StdioServer | HttpServer) & McpOptions;

const callback = z.custom((value) => typeof value === 'function', 'must be a function');
const shared = {
  name: z.string().min(1),
  optional: z.boolean().optional(),
  filter: callback.optional(),
  needsApproval: z.union([z.boolean(), callback], 'must be a boolean or a function').optional(),
  approvalTimeoutMs: z.number().positive().optional(),
  timeoutMs: z.number().positive().optional(),
  taskQueue: z.string().min(1).optional(),
};

// Strict, since a misspelt needsApproval would otherwise let every call through.
const stdioConfig = z.strictObject({
  ...shared,
  command: z.string('give a "command" or a "url"').min(1),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
  cwd: z.string().optional(),
});

const httpConfig = z
  .strictObject({
    ...shared,
    url: z
      .url({ protocol: /^https?$/, error: 'must be an http or https URL' })
      .refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), 'put credentials in "headers", not before the host'),
    headers: z
      .record(
        z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
        z
          .string()
          .refine((value) => /^[\t -~\x80-\xff]*$/.test(value.trim()), 'has a character that no header can hold'),
      )
      .optional(),
    authProvider: z.custom(isOAuthProvider, 'must be an OAuthClientProvider of the MCP SDK').optional(),
    signIn: callback.optional(),
  })
  .refine(({ signIn, authProvider }) => !signIn || authProvider, {
    path: ['signIn'],
    error: 'needs an "authProvider"',
  });

function isOAuthProvider(value: unknown): boolean {
  const provider = value as Partial<OAuthClientProvider> | null;
  return typeof provider?.tokens === 'function' && typeof provider.clientInformation === 'function';
}

/** Checks a server's config. Errors name fields and never quote values, which may be secret. */
export function checkMcpConfig(config: McpConfig): void {
  const issue = ('url' in config ? httpConfig : stdioConfig).safeParse(config).error?.issues[0];
  if (!issue) return;
  const field = issue.path.length > 0 ? `"${issue.path.join('.')}": ` : '';
  throw new MidcourseError('invalid-config', `${labelOf(config)}: ${field}${issue.message}.`);
}

export function labelOf({ name }: { name: string }): string {
  return `MCP server ${JSON.stringify(name)}`;
}
