import { asSchema, type FlexibleSchema, type Tool as SdkTool, type ToolSet } from 'ai';
import { checkDeclaration, must } from '../agents/checks.js';
import { defineTool } from '../agents/define-tool.js';
import { messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Image } from '../protocol/model.js';
import { type Tool, type ToolContext, withImages } from '../protocol/tool.js';

type ModelOutput = Awaited<ReturnType<NonNullable<SdkTool['toModelOutput']>>>;

/**
 * Makes a set of AI SDK tools ours, under the names that it gives them.
 *
 * `replay: 'safe'` becomes `idempotent`, `context` is the thread's, and `toModelOutput` decides what is recorded.
 * `messages` is always empty, and `needsApproval` gets no `toolCallId`. `strict`, `inputExamples`, `providerOptions`,
 * `deferLoading` and the `onInput…` callbacks are not used.
 */
export function fromAiSdkTools(tools: ToolSet): Tool[] {
  return Object.entries<SdkTool>(tools).map(([name, tool]) => {
    const { description = '', needsApproval } = tool;
    checkDeclaration('AI SDK tool', { name }, () => {
      must(tool.type !== 'provider', "a provider's own tool cannot be offered. Use a function tool.");
      must(typeof tool.execute === 'function', 'it has no "execute". To finish a call elsewhere, use defer().');
      must(typeof description === 'string', 'its "description" must be a string, since it is pinned for a turn.');
      must(!('then' in asSchema(tool.inputSchema).jsonSchema), 'its JSON Schema is a promise. Await that first.');
    });
    return defineTool({
      name,
      description: description as string,
      input: schemaOf(tool.inputSchema),
      idempotent: tool.replay === 'safe',
      needsApproval:
        typeof needsApproval === 'function'
          ? async (input, context) =>
              needsApproval(input, { toolCallId: '', messages: [], context: await contextFor(tool, context) })
          : needsApproval,
      execute: (input, context) => run(tool, input, context),
    });
  });
}

function schemaOf(given: FlexibleSchema): Tool['input'] {
  const schema = asSchema(given);
  const jsonSchema = (): JsonObject => schema.jsonSchema as JsonObject;
  const { validate } = schema;
  if (!validate) return jsonSchema();
  return {
    '~standard': {
      version: 1,
      vendor: 'ai',
      jsonSchema: { input: jsonSchema, output: jsonSchema },
      async validate(value) {
        const result = await validate(value);
        if (result.success) return { value: result.value };
        return { issues: Object(result.error).issues ?? [{ message: messageOf(result.error) }] };
      },
    },
  };
}

async function contextFor({ contextSchema }: SdkTool, context: JsonObject): Promise<unknown> {
  const result = contextSchema && (await asSchema(contextSchema).validate?.(context));
  if (result?.success === false)
    throw new Error(`The thread's context does not suit this tool: ${messageOf(result.error)}`);
  return result ? result.value : context;
}

async function run(tool: SdkTool, input: unknown, { call, signal, context, progress }: ToolContext): Promise<unknown> {
  const options = { toolCallId: call, messages: [], abortSignal: signal, context: await contextFor(tool, context) };
  let output = await tool.execute?.(input, options);
  if (output?.[Symbol.asyncIterator]) {
    const outputs: AsyncIterable<unknown> = output;
    output = undefined;
    for await (output of outputs) {
      signal.throwIfAborted();
      progress(typeof output === 'string' ? output : JSON.stringify(output));
    }
  }
  return tool.toModelOutput ? resultOf(await tool.toModelOutput({ toolCallId: call, input, output })) : output;
}

function resultOf(output: ModelOutput): unknown {
  switch (output.type) {
    case 'text':
    case 'json':
      return output.value;
    case 'error-text':
      throw new Error(output.value);
    case 'error-json':
      throw new Error(JSON.stringify(output.value));
    case 'execution-denied':
      throw new Error(output.reason ?? 'The tool refused this call.');
    case 'content': {
      const images: Image[] = [];
      const lines = output.value.flatMap((part) => {
        if (part.type === 'text') return part.text;
        const { mediaType, data: given } = Object(part);
        const data = given?.type === 'data' ? given.data : given;
        if (given?.type === 'text') return given.text;
        if (!mediaType || !(typeof data === 'string' || data?.byteLength))
          return `(A part of the type ${part.type} is left out: only text, and files with their data, are passed on.)`;
        images.push({ mediaType, data: typeof data === 'string' ? data : Buffer.from(data).toString('base64') });
        return [];
      });
      return withImages(lines.join('\n'), images);
    }
  }
}
