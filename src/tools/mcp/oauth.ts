import {
  type AuthProvider,
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  InsufficientScopeError,
  isStrictScopeSuperset,
  type OAuthClientProvider,
  OAuthError,
  withDpopFromProvider,
} from '@modelcontextprotocol/client';
import { messageOf } from '../../protocol/errors.js';
import { proxyAwareFetch } from '../../system/proxy.js';
import type { HttpServer } from './config.js';
import { reasonOf } from './reason.js';
import type { Redactor } from './redactor.js';

const REQUEST_MS = 60_000;
const SECRET_FIELDS = /^(code|code_verifier|.*(secret|token|assertion))$/;

/** No token could be had, so the server has run nothing. */
export class NotAuthorized extends Error {}

/** Ends a request, whose timeout would otherwise run while a person signs in. */
class AwaitsSignIn extends Error {
  readonly done: Promise<void>;

  constructor(done: Promise<void>) {
    super('A sign-in is under way');
    this.done = done;
  }
}

interface Renewal {
  /** Set if a person has to sign in. Settles once the tokens are stored. */
  signIn?: Promise<void>;
}

interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
  forceReauthorization?: boolean;
}

/**
 * The SDK's OAuth flow, run once for all the requests that wait for it. Given the provider itself, the transport would
 * run one for each, and the second use of a refresh token can revoke the grant.
 */
export class OAuthSession implements AuthProvider {
  /** For requests to the MCP server. */
  readonly fetch: FetchLike;
  readonly #server: HttpServer;
  readonly #provider: OAuthClientProvider;
  readonly #redact: Redactor;
  #scope: string | undefined;
  #renewal: Promise<Renewal> | undefined;

  constructor(server: HttpServer, provider: OAuthClientProvider, redact: Redactor) {
    this.#server = server;
    this.#provider = provider;
    this.#redact = redact;
    this.fetch = provider.dpop ? withDpopFromProvider(provider)(proxyAwareFetch) : proxyAwareFetch;
  }

  async token(): Promise<string | undefined> {
    try {
      const tokens = await this.#provider.tokens();
      this.#redact.learn(tokens?.access_token, tokens?.refresh_token, tokens?.id_token);
      return tokens?.access_token;
    } catch (error) {
      throw notAuthorized(error);
    }
  }

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const { signIn } = await this.#renew(extractWWWAuthenticateParams(response));
    if (signIn) throw new AwaitsSignIn(signIn);
  }

  /** Repeats a request that was refused for want of a sign-in or a wider scope, once that has been granted. */
  async authorized<T>(request: () => Promise<T>, repeats = 2): Promise<T> {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof AwaitsSignIn || error instanceof InsufficientScopeError)) throw error;
      if (repeats === 0) throw new NotAuthorized(`it refuses each new token. ${error.message}`);
      await (error instanceof AwaitsSignIn ? error.done : this.#widen(error));
      return this.authorized(request, repeats - 1);
    }
  }

  async #widen({ requiredScope, resourceMetadataUrl }: InsufficientScopeError): Promise<void> {
    const granted = (await this.#provider.tokens())?.scope;
    const scope = computeScopeUnion(granted, requiredScope);
    // A refresh cannot widen a grant.
    const forceReauthorization = isStrictScopeSuperset(scope, granted);
    await (await this.#renew({ resourceMetadataUrl, scope, forceReauthorization })).signIn;
  }

  #renew(challenge: Challenge): Promise<Renewal> {
    if (this.#renewal) return this.#renewal;
    const end = (): void => {
      this.#renewal = undefined;
    };
    this.#renewal = this.#authorize(challenge);
    this.#renewal.then(({ signIn }) => (signIn ? void signIn.then(end, end) : end()), end);
    return this.#renewal;
  }

  async #authorize({ resourceMetadataUrl, scope, forceReauthorization }: Challenge): Promise<Renewal> {
    this.#scope = computeScopeUnion(this.#scope, scope);
    const options = { resourceMetadataUrl, scope: this.#scope };
    const page = await this.#auth({ ...options, forceReauthorization });
    if (!page) return {};
    return { signIn: this.#askPerson(page).then(async (answer) => void (await this.#auth({ ...options, ...answer }))) };
  }

  async #askPerson(page: URL): Promise<{ authorizationCode: string; iss?: string }> {
    const { signIn } = this.#server;
    if (!signIn) {
      throw new NotAuthorized(
        'a person must sign in, and nobody can be asked. Store new tokens in its "authProvider", or give it "signIn".',
      );
    }
    try {
      const answer = new URL(await signIn(page)).searchParams;
      if (answer.get('state') !== page.searchParams.get('state')) throw new Error('its "state" is of another sign-in');
      const authorizationCode = answer.get('code');
      if (!authorizationCode) throw new Error(answer.get('error') ?? 'it gave no "code"');
      return { authorizationCode, iss: answer.get('iss') ?? undefined };
    } catch (error) {
      throw new NotAuthorized(`the sign-in failed: ${messageOf(error)}`);
    }
  }

  /** Gives the page on which a person must sign in, if the flow came to that. */
  async #auth(options: Partial<Parameters<typeof auth>[1]>): Promise<URL | undefined> {
    let page: URL | undefined;
    const provider = overriding(this.#provider, {
      redirectToAuthorization: (url) => {
        page = url;
        return this.#provider.redirectToAuthorization(url);
      },
      // The SDK's warnings quote the authorization server's answers.
      sdkLogger: {
        warn: (...words) => (this.#provider.sdkLogger ?? console).warn?.(this.#redact.error(words.join(' '))),
      },
    });
    await auth(provider, { ...options, serverUrl: this.#server.url, fetchFn: this.#fetchForAuth }).catch((error) => {
      throw notAuthorized(error);
    });
    return page;
  }

  readonly #fetchForAuth: FetchLike = async (url, init = {}) => {
    // The configured headers are for the MCP server, and no other origin.
    const isOwn = new URL(url).origin === new URL(this.#server.url).origin;
    const headers = new Headers(isOwn ? this.#server.headers : undefined);
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    this.#redact.learn(...secretsIn(headers, init.body));
    const response = await proxyAwareFetch(url, { ...init, headers, signal: AbortSignal.timeout(REQUEST_MS) });
    // The SDK reads an error's code only from an instance of the global class.
    return new Response(response.body, response);
  };
}

function secretsIn(headers: Headers, body: RequestInit['body']): string[] {
  const basic = /^Basic (.+)/.exec(headers.get('authorization') ?? '')?.[1] ?? '';
  const password = Buffer.from(basic, 'base64').toString('latin1').replace(/^.*?:/, '');
  const fields = body instanceof URLSearchParams ? [...body] : [];
  return [basic, password, ...fields.filter(([name]) => SECRET_FIELDS.test(name)).map(([, value]) => value)];
}

function notAuthorized(error: unknown): NotAuthorized {
  const code = error instanceof OAuthError && error.code !== error.message ? `${error.code}: ` : '';
  return new NotAuthorized(`OAuth failed: ${code}${reasonOf(error)}`);
}

/**
 * Overrides some members through a proxy. A provider may be a class with private fields, so it cannot be copied or
 * inherited from.
 */
function overriding<T extends object>(target: T, overrides: Partial<T>): T {
  return new Proxy(overrides as T, {
    get(_, key) {
      const value: unknown = Reflect.get(key in overrides ? overrides : target, key);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}
