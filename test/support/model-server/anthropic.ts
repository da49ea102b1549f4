import { checkFile, createSigner, demand, demandOnly, halves, readContent, withoutBreakpoint } from './rules.js';
import type { Dialect, SeenMessage } from './types.js';

const FIELDS: Record<string, string[]> = {
  text: ['type', 'text', 'citations', 'cache_control'],
  server_tool_use: ['type', 'id', 'name', 'input', 'cache_control'],
  web_search_tool_result: ['type', 'tool_use_id', 'content', 'cache_control'],
  web_search_result: ['type', 'url', 'encrypted_content'],
  image: ['type', 'source', 'cache_control'],
  document: ['type', 'source', 'cache_control'],
  tool_use: ['type', 'id', 'name', 'input', 'cache_control'],
  tool_result: ['type', 'tool_use_id', 'content', 'is_error', 'cache_control'],
  thinking: ['type', 'thinking', 'signature'],
  redacted_thinking: ['type', 'data'],
};

const blocksOf = ({ content }: any): any[] => (Array.isArray(content) ? content : [{ type: 'text', text: content }]);
const isThinking = (block: any) => block.type.endsWith('thinking');
const isPaused = (turn: any) => blocksOf(turn).some(({ type }) => type === 'server_tool_use');

export const anthropic: Dialect = {
  system: (body) => readContent(body.system).text,
  tools: (body) => body.tools?.map((tool: any) => tool.name) ?? [],
  units: (body) =>
    body.messages.flatMap((turn: any) => blocksOf(turn).map((block) => [turn.role, withoutBreakpoint(block)])),

  /** Each result and each text block of a user or system turn counts as a message. */
  messages(body) {
    const messages: SeenMessage[] = [];
    for (const turn of body.messages) {
      const blocks = blocksOf(turn);
      if (turn === body.messages.at(-1) && isPaused(turn)) break;
      if (turn.role === 'assistant') {
        const calls = blocks
          .filter(({ type }) => type === 'tool_use')
          .map(({ id, name, input }) => ({ id, name, input }));
        const text = blocks.map((block) => block.text ?? '').join('');
        messages.push({ role: 'assistant', text, ...(calls.length && { calls }) });
        continue;
      }
      for (const { type, text, content, tool_use_id: call } of blocks) {
        const last = messages.at(-1);
        if (type === 'tool_result') messages.push({ role: 'tool', ...readContent(content), call });
        else if (type === 'text') messages.push({ role: turn.role === 'system' ? 'operator' : 'user', text });
        else if (last) last.images = (last.images ?? 0) + 1;
      }
    }
    return messages;
  },

  check(body, { refuseOperatorRole }) {
    demand(body.max_tokens > (body.thinking?.budget_tokens ?? 0), '`max_tokens` must be given and exceed the budget');
    const sign = createSigner(anthropic, body);
    const all = [body.system ?? [], body.tools ?? [], ...body.messages.map(blocksOf)].flat();
    demand(
      all.filter((block) => block.cache_control).length <= 4,
      'A maximum of 4 blocks with cache_control is allowed.',
    );
    checkSearches(body.messages);
    let position = 0;
    let opening: any;
    for (const [index, turn] of body.messages.entries()) {
      const blocks = blocksOf(turn);
      demand(!refuseOperatorRole || turn.role !== 'system', "role 'system' is not supported on this model");
      checkPlace(turn, body.messages[index - 1]?.role, `messages.${index}`);
      demand(blocks.length, `messages.${index}: all messages must have non-empty content`);
      demand(
        !isThinking(blocks.at(-1)),
        `messages.${index}: The final block in an assistant message cannot be \`thinking\`.`,
      );
      for (const [place, block] of blocks.entries()) checkBlock(block, `messages.${index}.content.${place}`);
      for (const { type, thinking, signature } of blocks) {
        demand(
          type !== 'thinking' ||
            (signature === '' && body.model === 'open-model') ||
            signature === sign(thinking, position),
          `messages.${index}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`,
        );
      }
      position += blocks.length;
      if (turn.role === 'assistant') {
        opening = blocks.some(({ type }) => type === 'tool_use') ? (opening ?? blocks[0]) : undefined;
      }
    }
    demand(
      body.thinking?.type !== 'enabled' || !opening || isThinking(opening),
      `Expected \`thinking\` or \`redacted_thinking\`, but found \`${opening?.type}\`.`,
    );
  },

  errorBody: ({ message }) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),

  stream({ text, reasoning, calls, stop, usage, signature, serial }, body) {
    let count = 0;
    function block(content_block: object, deltas: object[]) {
      const index = count++;
      return [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    }
    const pieces = (whole: string, type: string, field: string) =>
      halves(whole).map((piece) => ({ type, [field]: piece }));
    const input = { input_tokens: usage.input - usage.cached, cache_read_input_tokens: usage.cached, output_tokens: 1 };
    const message = { id: `msg_${serial}`, role: 'assistant', model: body.model, content: [], stop_reason: null };
    const words: object[] = [{ type: 'message_start', message: { ...message, usage: input } }, { type: 'ping' }];
    if (reasoning) {
      const deltas = [...pieces(reasoning, 'thinking_delta', 'thinking'), { type: 'signature_delta', signature }];
      words.push(...block({ type: 'thinking', thinking: '', signature: '' }, deltas));
    }
    if (text) words.push(...block({ type: 'text', text: '' }, pieces(text, 'text_delta', 'text')));
    const stop_reason = stop === 'length' ? 'max_tokens' : (stop ?? (calls.length ? 'tool_use' : 'end_turn'));
    const output = { output_tokens: usage.output, output_tokens_details: { thinking_tokens: usage.reasoning } };
    return [
      words,
      calls.flatMap(({ id, name, arguments: json }) =>
        block({ type: 'tool_use', id, name, input: {} }, pieces(json, 'input_json_delta', 'partial_json')),
      ),
      [{ type: 'message_delta', delta: { stop_reason }, usage: output }, { type: 'message_stop' }],
    ];
  },
};

/** A search may lack its result only while nothing but the results of calls follows its reply. */
function checkSearches(messages: any[]) {
  const open = new Set<string>();
  for (const turn of messages) {
    for (const { type, id, tool_use_id: answered } of blocksOf(turn)) {
      if (type === 'server_tool_use') open.add(id);
      if (type === 'web_search_tool_result') demand(open.delete(answered), `unexpected \`tool_use_id\`: ${answered}`);
      const isCutOff = open.size > 0 && turn.role !== 'assistant' && type !== 'tool_result';
      demand(!isCutOff, `${[...open]} was found without a corresponding \`web_search_tool_result\` block`);
    }
  }
}

function checkPlace(turn: any, previous: string | undefined, where: string) {
  if (turn.role === 'system') {
    demand(previous, `${where}: use the top-level 'system' parameter for the initial system prompt`);
    demand(previous !== 'assistant', `${where}: role 'system' must follow a 'user' message`);
    demand(
      blocksOf(turn).every(({ type }) => type === 'text'),
      `${where}: role 'system' supports text blocks only`,
    );
  } else if (previous === 'system') {
    demand(turn.role === 'assistant', `${where}: role 'system' must precede an 'assistant' message or end the array`);
  } else {
    demand(
      turn.role === (previous === 'user' ? 'assistant' : 'user'),
      'messages: roles must be user and assistant in turn',
    );
  }
}

function checkBlock(block: any, where: string) {
  const { type, text, id, source, content } = block;
  demandOnly(block, FIELDS[type] ?? [], where);
  if (type === 'text') demand(/\S/.test(text), `${where}: text content blocks must contain non-whitespace text`);
  if (type === 'tool_use') demand(/^[\w-]+$/.test(id), `${where}.tool_use.id: String should match '^[a-zA-Z0-9_-]+$'`);
  if (type === 'image' || type === 'document') {
    demandOnly(source, ['type', 'media_type', 'data'], where);
    demand(source.type === 'base64', `${where}.source.type: Input should be 'base64'`);
    checkFile(type === 'image' ? type : 'pdf', source.media_type, source.data, where);
  }
  for (const part of Array.isArray(content) ? content : []) {
    demand(
      !block.is_error || part.type === 'text',
      `${where}: all content must be type \`text\` if \`is_error\` is true`,
    );
    checkBlock(part, `${where}.tool_result`);
  }
}
