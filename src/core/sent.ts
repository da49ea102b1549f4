import type { Attachment } from '../protocol/files.js';
import type { Json } from '../protocol/json.js';
import type { SentRequest } from '../protocol/middleware.js';
import type { Message, ModelInput } from '../protocol/model.js';

/**
 * Rebuilds a request as middleware left it, from the `parts` recorded so far. Undefined if a part was too large to
 * record.
 */
export function asSent(
  rendered: ModelInput<Attachment>,
  { system, tools, messages }: SentRequest,
  parts: Map<string, Json>,
): ModelInput<Attachment> | undefined {
  if ([system, tools, ...(messages ?? [])].some((name) => typeof name === 'string' && !parts.has(name)))
    return undefined;
  const part = <Value>(name: string | undefined): Value | undefined => parts.get(name ?? '') as Value | undefined;
  const listed = messages?.flatMap((each) =>
    typeof each === 'string' ? (part(each) as Message<Attachment>) : rendered.messages.slice(...each),
  );
  return {
    ...rendered,
    system: part(system) ?? rendered.system,
    tools: part(tools) ?? rendered.tools,
    messages: listed ?? rendered.messages,
  };
}
