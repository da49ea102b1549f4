import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isSpecType, type Result } from '@modelcontextprotocol/client';
import { isObject, type JsonObject } from '../../protocol/json.js';
import type { Image } from '../../protocol/model.js';
import {
  CHANGES_MACHINE,
  type OutputWithImages,
  type Schema,
  type Tool,
  type ToolContext,
  withImages,
} from '../../protocol/tool.js';
import { fileType } from '../file-type.js';
import type { McpConfig } from './config.js';
import { listedSchema } from './listed-schema.js';

const DESCRIPTION_LENGTH = 8192;

type CallServer = (tool: string, input: JsonObject, context: ToolContext) => Promise<unknown>;

/** A server's list as our tools, sorted by name. Annotations are only the server's own claims, so they are ignored. */
export function toTools(
  listed: unknown[],
  config: McpConfig,
  redact: (text: string) => string,
  call: CallServer,
): Tool[] {
  const { filter = () => true, needsApproval, approvalTimeoutMs, timeoutMs, taskQueue } = config;
  const tools = new Map<string, Tool<JsonObject>>();
  for (const entry of listed.filter(isObject)) {
    const { name, description, execution } = entry;
    const runsOnlyAsTask = isObject(execution) && execution.taskSupport === 'required';
    if (typeof name !== 'string' || runsOnlyAsTask || !filter(name)) continue;
    const ours = toolName(config.name, name);
    tools.set(ours, {
      name: ours,
      description: redact(typeof description === 'string' && description ? description : name)
        .slice(0, DESCRIPTION_LENGTH)
        .toWellFormed(),
      input: toSchema(listedSchema(entry.inputSchema)),
      execute: (input, context) => call(name, input, context),
      needsApproval:
        typeof needsApproval === 'function' ? (input, context) => needsApproval(name, input, context) : needsApproval,
      approvalTimeoutMs,
      timeoutMs,
      taskQueue,
      ...{ [CHANGES_MACHINE]: true },
    });
  }
  return [...tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The server checks the input against its own schema. */
function toSchema(jsonSchema: JsonObject): Schema<JsonObject> {
  return {
    '~standard': {
      version: 1,
      vendor: 'midcourse',
      validate: (value) => (isObject(value) ? { value } : { issues: [{ message: 'Expected an object' }] }),
      jsonSchema: { input: () => jsonSchema, output: () => jsonSchema },
    },
  };
}

/**
 * A name that every provider takes. It depends on nothing but its arguments, so workers agree on it and it outlasts
 * changes to the list. A name that had to be altered ends in a hash of the original, which keeps it unique.
 */
export function toolName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  const splitsOneWay = plain.indexOf('__') === server.length;
  if (splitsOneWay && /^[a-z][\w-]{0,63}$/i.test(plain)) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, tool]))
    .digest('hex');
  const legal = `${server.slice(0, 24)}__${tool}`.replace(/[^\w-]/g, '_').replace(/^(?![a-z])/i, 'mcp_');
  return `${legal.slice(0, 55)}_${hash.slice(0, 8)}`;
}

/** A call's result for the model. Throws one that the server marked as an error. */
export function toOutput(result: Result, redact: (text: string) => string): string | OutputWithImages {
  const images: Image[] = [];
  const texts = [result.content ?? []].flat().map((block) => describe(block, result.isError ? undefined : images));
  const { structuredContent } = result;
  // Servers are meant to repeat structured content as text, but many give only a summary.
  if (structuredContent != null && !repeats(texts, structuredContent)) texts.push(JSON.stringify(structuredContent));
  const text = redact(texts.join('\n'));
  if (result.isError) throw new Error(text || 'The tool failed, and gave no reason.');
  return images.length > 0 ? withImages(text, images) : text;
}

/**
 * A content block as text. Its file is added to `images`, which is undefined for an error, since errors are text only.
 */
function describe(given: unknown, images: Image[] | undefined): string {
  const block = isSpecType.ContentBlock(given) ? given : undefined;
  const binary = (data: string, label: string): string => {
    const bytes = Buffer.from(data, 'base64');
    const mediaType = fileType(bytes);
    if (!mediaType || !images) return `[${label}: ${bytes.length} bytes that cannot be shown]`;
    images.push({ mediaType, data: bytes.toString('base64') });
    return `[${mediaType.startsWith('image/') ? 'Image' : 'File'} ${images.length}: ${label}]`;
  };
  switch (block?.type) {
    case 'text':
      return block.text;
    case 'image':
    case 'audio':
      return binary(block.data, block.mimeType);
    case 'resource_link':
      return `[Resource ${block.name} at ${block.uri}] ${block.description ?? ''}`.trim();
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return `[Resource ${resource.uri}]\n${resource.text}`;
      if (!resource.mimeType?.startsWith('text/')) return binary(resource.blob, resource.uri);
      return `[Resource ${resource.uri}]\n${Buffer.from(resource.blob, 'base64').toString()}`;
    }
    default:
      return JSON.stringify(given);
  }
}

function repeats(texts: string[], structured: unknown): boolean {
  const values = Object.values(structured as object);
  return texts.some((text) => {
    if (values.length === 1 && values[0] === text) return true;
    try {
      return isDeepStrictEqual(JSON.parse(text), JSON.parse(JSON.stringify(structured)));
    } catch {
      return false;
    }
  });
}
