// A stdio server with a paged list, odd names and odd schemas.
const { appendFileSync, existsSync } = require('node:fs');
const { Server } = require('@modelcontextprotocol/sdk/server/index.js');
const { StdioServerTransport } = require('@modelcontextprotocol/sdk/server/stdio.js');
const { CallToolRequestSchema, ListToolsRequestSchema } = require('@modelcontextprotocol/sdk/types.js');

if (existsSync('down')) {
  console.error(`Cannot log in with ${process.env.LOGIN}`);
  process.exit(1);
}
if (process.argv.includes('--stubborn')) {
  process.on('SIGTERM', () => {});
  setInterval(() => {}, 1000);
}

const names = ['wait', 'pid', 'grow', 'die', 'reply', 'a.b', 'a/b', 'a_b', '天気', 'x'.repeat(80), 'x'.repeat(81)];
const tools = names.map((name) => ({ name, inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }));
tools.push({ name: 'pid' }, { name: 'no_schema', outputSchema: { $ref: 'nowhere' } }, { description: 'no name' }, null);

const server = new Server({ name: 'odd', version: '1' }, { capabilities: { tools: { listChanged: true } } });
server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const from = Number(params?.cursor ?? 0);
  return { tools: tools.slice(from, from + 4), nextCursor: from + 4 < tools.length ? String(from + 4) : undefined };
});
server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
  appendFileSync('calls', `${params.name}\n`);
  if (params.name === 'die') process.exit(1);
  if (params.arguments.flood) return { content: [{ type: 'text', text: 'x'.repeat(params.arguments.flood) }] };
  if (params.name === 'reply') return params.arguments;
  if (params.name === 'grow') {
    tools.unshift({ name: 'grown' });
    await server.sendToolListChanged();
  }
  if (params.name === 'wait') {
    const { progressToken } = params._meta;
    await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 0, message: 'on' } });
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
    appendFileSync('calls', 'cancelled\n');
  }
  return { content: [{ type: 'text', text: params.name === 'pid' ? String(process.pid) : params.name }] };
});
// As some older servers do, on a request that they do not know.
server.fallbackRequestHandler = () => process.exit(1);
console.log('A banner, which is no message');
server.connect(new StdioServerTransport());
