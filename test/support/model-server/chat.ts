import { checkDataUrl, demand, demandOnly, halves, parseArguments, readContent, withoutBreakpoint } from './rules.js';
import type { Dialect } from './types.js';

const ORDER = 'invalid_request_message_order';
const FIELDS: Record<string, string[]> = {
  system: ['role', 'content'],
  developer: ['role', 'content'],
  user: ['role', 'content'],
  tool: ['role', 'content', 'tool_call_id'],
  assistant: ['role', 'content', 'tool_calls', 'reasoning_content', 'reasoning', 'reasoning_details', 'extra_content'],
};

const isOperator = (role: string) => role === 'system' || role === 'developer';

export const chat: Dialect = {
  system: (body) => (body.messages[0]?.role === 'system' ? readContent(body.messages[0].content).text : ''),
  tools: (body) => body.tools?.flatMap((tool: any) => tool.function?.name ?? []) ?? [],
  units: (body) =>
    body.messages
      .slice(body.messages[0]?.role === 'system' ? 1 : 0)
      .map((sent: any) =>
        Array.isArray(sent.content) ? { ...sent, content: sent.content.map(withoutBreakpoint) } : sent,
      ),
  messages: (body) =>
    chat.units(body).map(({ role, content, tool_calls, tool_call_id }: any) => ({
      role: isOperator(role) ? 'operator' : role,
      ...readContent(content),
      ...(tool_call_id && { call: tool_call_id }),
      ...(tool_calls && {
        calls: tool_calls.map((call: any) => ({
          id: call.id,
          name: call.function.name,
          input: parseArguments(call.function.arguments),
        })),
      }),
    })),

  check(body, { refuseUserAfterTool, refuseOperatorRole, pdfPart = 'file' }) {
    demand(body.tools?.length !== 0, "Invalid 'tools': empty array.");
    demand(body.tools || !body.tool_choice, "'tool_choice' is only allowed when 'tools' are specified.");
    for (const [index, message] of body.messages.entries()) {
      const { role, content, tool_calls: calls } = message;
      const where = `messages.${index}`;
      demand(FIELDS[role], `${where}: unexpected role '${role}'`);
      demand(!refuseOperatorRole || !isOperator(role) || index === 0, 'System message must be at the beginning.');
      demandOnly(message, FIELDS[role], where);
      demand(calls?.length !== 0, `Invalid '${where}.tool_calls': empty array.`);
      demand(typeof content !== 'string' || /\S/.test(content), `${where}: content must contain non-whitespace text`);
      demand(
        role === 'user' || !readContent(content).images,
        "Image URLs are only allowed for messages with role 'user'.",
      );
      for (const part of Array.isArray(content) ? content : []) checkPart(part, pdfPart, `${where}.content`);
      if (!refuseUserAfterTool) continue;
      const previous = body.messages[index - 1]?.role;
      const refusedAfter = isOperator(role) ? ['tool', 'assistant'] : role === 'user' ? ['tool'] : [];
      demand(!refusedAfter.includes(previous), `Unexpected role '${role}' after role '${previous}'`, ORDER);
      for (const { id } of calls ?? []) {
        demand(/^[a-zA-Z0-9]{9}$/.test(id), `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`);
      }
    }
  },

  errorBody: ({ message, code }) =>
    code === ORDER
      ? { object: 'error', message, type: ORDER, param: null, code: '3230' }
      : { error: { message, type: 'invalid_request_error', param: null, code: code ?? null } },

  stream({ text, reasoning, calls, stop, usage, serial }, body) {
    const head = { id: `chatcmpl-${serial}`, object: 'chat.completion.chunk', created: 0, model: body.model };
    const chunk = (delta: object, finish_reason: string | null = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason }],
    });
    const totals = {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached },
      completion_tokens_details: { reasoning_tokens: usage.reasoning },
    };
    return [
      [
        chunk({ role: 'assistant', content: '' }),
        ...halves(reasoning).map((piece) => chunk({ reasoning_content: piece })),
        ...halves(text).map((piece) => chunk({ content: piece })),
      ],
      calls.flatMap(({ id, name, arguments: json }, index) => [
        chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
        ...halves(json).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
      [
        chunk({}, stop === 'refusal' ? 'content_filter' : (stop ?? (calls.length ? 'tool_calls' : 'stop'))),
        ...(body.stream_options?.include_usage ? [{ ...head, choices: [], usage: totals }] : []),
        'data: [DONE]\n\n',
      ],
    ];
  },
};

function checkPart(part: any, pdfPart: string, where: string) {
  const { type } = part;
  demand(['text', 'image_url', pdfPart].includes(type), `Invalid content part type: ${type}`);
  demandOnly(part, ['type', type, 'cache_control'], where);
  if (type === 'document_url') checkDataUrl('pdf', part.document_url, where);
  if (type === 'image_url') {
    const { url } = part.image_url;
    checkDataUrl(pdfPart === type && url.startsWith('data:application') ? 'pdf' : 'image', url, where);
  }
  if (type === 'file') {
    demandOnly(part.file, ['filename', 'file_data'], where);
    demand(part.file.filename, `Missing required parameter: '${where}.file.filename'.`);
    checkDataUrl('pdf', part.file.file_data, where);
  }
}
