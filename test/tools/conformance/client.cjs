// Plays each scenario of the MCP conformance suite through the built `mcp()`, and answers with what came of it.
// It is a process of its own, since the SDK loads its JWT library with an `import()`, which Jest refuses.
const { createServer } = require('node:net');
const sdk = require('@modelcontextprotocol/client');
const { mcp } = require('../../../dist/tools/index.js');
const { MemoryProvider, signIn } = require('../servers/oauth-provider.cjs');

async function oauthFor(scenario, context) {
  const { client_id: clientId, client_secret: clientSecret } = context;
  switch (scenario) {
    case 'auth/client-credentials-basic':
      return { authProvider: new sdk.ClientCredentialsProvider({ clientId, clientSecret }) };
    case 'auth/client-credentials-jwt': {
      const { private_key_pem: privateKey, signing_algorithm: algorithm } = context;
      return { authProvider: new sdk.PrivateKeyJwtProvider({ clientId, privateKey, algorithm }) };
    }
    case 'auth/enterprise-managed-authorization': {
      const assertion = async ({ authorizationServerUrl: audience, resourceUrl: resource, fetchFn }) => {
        const { idp_token_endpoint: tokenEndpoint, idp_id_token: idToken, idp_client_id: clientId } = context;
        const request = { tokenEndpoint, audience, resource, idToken, clientId, fetchFn };
        return (await sdk.requestJwtAuthorizationGrant(request)).jwtAuthGrant;
      };
      return { authProvider: new sdk.CrossAppAccessProvider({ clientId, clientSecret, assertion }) };
    }
    case 'auth/wif-jwt-bearer': {
      const grant = { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion: context.valid_jwt };
      const provider = new MemoryProvider({ client: { client_id: clientId } });
      const prepareTokenRequest = () => new URLSearchParams(grant);
      return { authProvider: Object.assign(provider, { redirectUrl: undefined, prepareTokenRequest }) };
    }
    default: {
      const authProvider = new MemoryProvider(
        clientId && { client: { client_id: clientId, client_secret: clientSecret } },
      );
      // Only an id: nothing fetches it.
      authProvider.clientMetadataUrl = 'https://conformance-test.local/client-metadata.json';
      const dpop = scenario.startsWith('auth/dpop') && (await sdk.DpopSession.create());
      if (dpop) authProvider.dpop = () => dpop;
      return { authProvider, signIn };
    }
  }
}

function callsFor(scenario, context, tools) {
  if (scenario === 'json-schema-2020-12-preservation') {
    const { input } = tools.find(({ name }) => name === 's__json_schema_2020_12_tool');
    return [['s__json_schema_echo', { schema: input['~standard'].jsonSchema.input() }]];
  }
  if (context.toolCalls) return context.toolCalls.map((call) => [`s__${call.name}`, call.arguments]);
  if (scenario === 'json-schema-ref-no-deref') return [];
  return tools.map(({ name }) => [name, name === 's__add_numbers' ? { a: 2, b: 3 } : {}]);
}

async function play({ scenario, context, url }) {
  const source = mcp({ name: 's', url, ...(scenario.startsWith('auth/') && (await oauthFor(scenario, context))) });
  try {
    const tools = await source.tools();
    for (const [name, input] of callsFor(scenario, context, tools)) {
      const tool = tools.find((each) => each.name === name);
      await tool.execute(input, { signal: new AbortController().signal, progress() {} });
    }
    return 'done';
  } finally {
    await source.close();
  }
}

// One at a time, so that no request runs into a timeout on a busy machine.
let queue = Promise.resolve();
const server = createServer({ allowHalfOpen: true }, (socket) => {
  let request = '';
  socket.on('data', (chunk) => (request += chunk));
  socket.on('end', () => {
    queue = queue.then(async () => socket.end(await play(JSON.parse(request)).catch((error) => error.message)));
  });
}).listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
