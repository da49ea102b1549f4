import { isDeepStrictEqual } from 'node:util';
import { ContentBlockSchema, type Result } from '@modelcontextprotocol/sdk/types.js';
import type { Image } from '../../protocol/model.js';
import { type OutputWithImages, withImages } from '../../protocol/tool.js';
import { imageType } from '../image-type.js';

/** A call's result for the model. Throws one that the server marked as an error. */
export function toOutput(result: Result, redact: (text: string) => string): string | OutputWithImages {
  const images: Image[] = [];
  const texts = [result.content ?? []].flat().map((block) => describe(block, images));
  const { structuredContent } = result;
  // Servers are meant to repeat it as text, but many give only a summary.
  if (structuredContent != null && !repeats(texts, structuredContent)) texts.push(JSON.stringify(structuredContent));
  const text = redact(texts.join('\n'));
  if (result.isError) throw new Error(text || 'The tool failed, and gave no reason.');
  return images.length > 0 ? withImages(text, images) : text;
}

function describe(given: unknown, images: Image[]): string {
  const block = ContentBlockSchema.safeParse(given).data;
  const binary = (data: string, label: string): string => {
    const bytes = Buffer.from(data, 'base64');
    const mediaType = imageType(bytes);
    if (!mediaType) return `[${label}: ${bytes.length} bytes that cannot be shown]`;
    images.push({ mediaType, data: bytes.toString('base64') });
    return `[Image ${images.length}: ${label}]`;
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
