// A server of the current SDK. Run as a program, it serves stdio, on revision 2026-07-28 alone.
const { EventEmitter, once } = require('node:events');
const { createMcpHandler, inputRequired, Server } = require('@modelcontextprotocol/server');
const { serveStdio } = require('@modelcontextprotocol/server/stdio');

function modernServer() {
  const tools = ['echo', 'wait', 'grow', 'ask', 'login'].map((name) => ({ name, inputSchema: { type: 'object' } }));
  const events = new EventEmitter();
  const calls = [];
  const text = (value) => ({ content: [{ type: 'text', text: value }] });

  function create() {
    const server = new Server({ name: 'modern', version: '1' }, { capabilities: { tools: { listChanged: true } } });
    server.setRequestHandler('tools/list', () => ({ tools }));
    server.setRequestHandler('tools/call', async ({ params }, { mcpReq, http }) => {
      calls.push(params.name);
      if (params.name === 'login') return text(`You are ${http.req.headers.get('authorization')}`);
      if (params.name === 'ask') {
        const sure = inputRequired.elicit({ message: 'Sure?', requestedSchema: { type: 'object', properties: {} } });
        return inputRequired({ inputRequests: { sure } });
      }
      if (params.name === 'grow') {
        tools.push({ name: 'grown', inputSchema: { type: 'object' } });
        if (!events.emit('grown')) await server.sendToolListChanged();
      }
      if (params.name === 'wait') {
        const aborted = once(mcpReq.signal, 'abort');
        const { progressToken } = mcpReq._meta;
        await mcpReq.notify({
          method: 'notifications/progress',
          params: { progressToken, progress: 0, message: 'on' },
        });
        await aborted;
        calls.push('cancelled');
      }
      return text(params.arguments.text ?? calls.join(' '));
    });
    return server;
  }

  function handler(legacy = 'reject') {
    const made = createMcpHandler(create, { legacy });
    events.on('grown', () => made.notify.toolsChanged());
    return made;
  }
  return { tools, calls, create, handler };
}

module.exports = { modernServer };
if (require.main === module) serveStdio(modernServer().create, { legacy: 'reject' });
