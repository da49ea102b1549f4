import { checkDataUrl, createSigner, demand, demandOnly, halves, parseArguments, readContent } from './rules.js';
import type { Dialect, SeenMessage } from './types.js';

const ID_PREFIXES: Record<string, string> = {
  reasoning: 'rs',
  message: 'msg',
  function_call: 'fc',
  web_search_call: 'ws',
};

const PART_FIELDS: Record<string, string[]> = {
  input_text: ['type', 'text'],
  input_image: ['type', 'image_url', 'detail'],
  input_file: ['type', 'filename', 'file_data'],
};

const isOperator = ({ role }: any) => role === 'developer' || role === 'system';

export const responses: Dialect = {
  system: (body) => body.instructions ?? '',
  tools: (body) => body.tools?.map((tool: any) => tool.name) ?? [],
  // An item's `status` is no part of the prompt, and 0.1.0 sent none with a call.
  units: (body) => body.input.map(({ status: _, ...item }: any) => item),

  messages(body) {
    const messages: SeenMessage[] = [];
    for (const item of body.input) {
      if (item.type === 'function_call_output') {
        messages.push({ role: 'tool', ...readContent(item.output), call: item.call_id });
      } else if (item.role === 'user' || isOperator(item)) {
        messages.push({ role: isOperator(item) ? 'operator' : 'user', ...readContent(item.content) });
      } else if (item.type !== 'reasoning' && item.type !== 'web_search_call') {
        if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '' });
        const reply = messages.at(-1) as SeenMessage;
        if (item.type === 'function_call') {
          reply.calls ??= [];
          reply.calls.push({ id: item.call_id, name: item.name, input: parseArguments(item.arguments) });
        } else {
          reply.text += readContent(item.content).text;
        }
      }
    }
    return messages;
  },

  check(body, { refuseOperatorRole, checkSignatures = true }) {
    const sign = createSigner(responses, body);
    const ids = new Set();
    for (const [index, item] of body.input.entries()) {
      const { id, type = 'message' } = item;
      if (id !== undefined) {
        demand(id.startsWith(ID_PREFIXES[type]), `Invalid 'input[${index}].id': '${id}'.`);
        demand(!ids.has(id), `Duplicate item found with id ${id}.`);
        ids.add(id);
      }
      demand((item.call_id ?? '').length <= 64, `Invalid 'input[${index}].call_id': string too long.`);
      if (isOperator(item)) {
        demand(
          !refuseOperatorRole,
          `input[${index}].role: unknown variant \`${item.role}\`, expected \`user\` or \`assistant\``,
        );
        demand(!readContent(item.content).images, `input[${index}]: files are only allowed with the role 'user'`);
      }
      if (item.role === 'assistant') {
        demand(/\S/.test(readContent(item.content).text), `input[${index}]: content must contain non-whitespace text`);
      }
      const parts = item.role === 'user' ? item.content : item.output;
      for (const part of Array.isArray(parts) ? parts : []) checkPart(part, `input[${index}]`);
      // Servers of open models take reasoning as text.
      if (type !== 'reasoning' || item.content?.[0]?.type === 'reasoning_text') continue;
      demand(
        item.encrypted_content,
        `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
      );
      demand(
        !checkSignatures || item.encrypted_content === sign(item.summary.map((part: any) => part.text).join(''), index),
        `The encrypted content for item ${id} could not be verified.`,
        'invalid_encrypted_content',
      );
      const next = body.input[index + 1];
      demand(
        (next?.type?.endsWith('_call') || next?.role === 'assistant') && (!id || next.id),
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
      );
    }
  },

  errorBody: ({ message, code }) => ({
    error: { message, type: 'invalid_request_error', param: 'input', code: code ?? null },
  }),

  stream({ text, reasoning, calls, stop, usage, signature, serial }, body) {
    const output: object[] = [];
    function item(start: any, end: object, deltaType: string, content: string) {
      const at = { output_index: output.length };
      const id = `${ID_PREFIXES[start.type]}_${serial}_${output.length}`;
      output.push({ id, ...start, ...end });
      return [
        { type: 'response.output_item.added', ...at, item: { id, ...start } },
        ...halves(content).map((delta) => ({ type: `response.${deltaType}.delta`, ...at, item_id: id, delta })),
        { type: 'response.output_item.done', ...at, item: output.at(-1) },
      ];
    }
    const words: object[] = [{ type: 'response.created', response: { status: 'in_progress', error: null } }];
    if (reasoning) {
      const encrypted_content = body.include?.includes('reasoning.encrypted_content') ? signature : null;
      const end = { summary: [{ type: 'summary_text', text: reasoning }], encrypted_content };
      words.push(...item({ type: 'reasoning', summary: [] }, end, 'reasoning_summary_text', reasoning));
    }
    if (text) {
      const end = { content: [{ type: 'output_text', text, annotations: [] }] };
      words.push(...item({ type: 'message', role: 'assistant', content: [] }, end, 'output_text', text));
    }
    const callEvents = calls.flatMap(({ id, name, arguments: json }) =>
      item(
        { type: 'function_call', call_id: id, name, arguments: '' },
        { arguments: json },
        'function_call_arguments',
        json,
      ),
    );
    const status = stop ? 'incomplete' : 'completed';
    const response = {
      status,
      error: null,
      incomplete_details: stop ? { reason: stop === 'length' ? 'max_output_tokens' : 'content_filter' } : null,
      output,
      usage: {
        input_tokens: usage.input,
        output_tokens: usage.output,
        input_tokens_details: { cached_tokens: usage.cached },
        output_tokens_details: { reasoning_tokens: usage.reasoning },
      },
    };
    return [words, callEvents, [{ type: `response.${status}`, response }]];
  },
};

function checkPart(part: any, where: string) {
  const fields = PART_FIELDS[part.type] ?? [];
  demandOnly(part, fields, where);
  for (const field of fields) demand(part[field], `Missing required parameter: '${where}.${field}'.`);
  if (part.type === 'input_image') checkDataUrl('image', part.image_url, where);
  if (part.type === 'input_file') checkDataUrl('pdf', part.file_data, where);
}
