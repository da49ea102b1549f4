// The suite starts a process for each scenario, all at once. This light one hands its scenario to client.cjs.
const { CLIENT_PORT, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;

require('node:net')
  .connect(Number(CLIENT_PORT), '127.0.0.1')
  .end(JSON.stringify({ scenario, context: JSON.parse(context), url: process.argv[2] }))
  .pipe(process.stdout);
