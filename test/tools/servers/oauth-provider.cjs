/** An OAuthClientProvider as a user would write it, with its store in memory. */
class MemoryProvider {
  redirectUrl = 'http://localhost/callback';
  clientMetadata = {
    client_name: 'test',
    redirect_uris: [this.redirectUrl],
    grant_types: ['authorization_code', 'refresh_token'],
  };
  #stored;

  constructor(stored = {}) {
    this.#stored = stored;
  }
  state() {
    return crypto.randomUUID();
  }
  clientInformation() {
    return this.#stored.client;
  }
  saveClientInformation(client) {
    this.#stored.client = client;
  }
  tokens() {
    return this.#stored.tokens;
  }
  saveTokens(tokens) {
    Object.assign(this.#stored, { tokens, discovery: undefined });
  }
  codeVerifier() {
    return this.#stored.verifier;
  }
  saveCodeVerifier(verifier) {
    this.#stored.verifier = verifier;
  }
  discoveryState() {
    return this.#stored.discovery;
  }
  saveDiscoveryState(discovery) {
    this.#stored.discovery = discovery;
  }
  invalidateCredentials(what) {
    delete this.#stored[what];
  }
  redirectToAuthorization() {}
}

/** A person who agrees to everything. */
async function signIn(page) {
  return (await fetch(page, { redirect: 'manual' })).headers.get('location');
}

module.exports = { MemoryProvider, signIn };
