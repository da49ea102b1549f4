import { readFileSync, statSync } from 'node:fs';
import { type Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Image } from '../protocol/model.js';
import { imageType } from '../tools/image-type.js';
import { jsonObject, notBlank } from './options.js';

/** Base64 takes four bytes for three. */
const IMAGE_BYTES = (LIMITS.promptBytes * 3) / 4;

export interface PromptOptions {
  agent?: string;
  context?: JsonObject;
  image?: Image[];
}

export function withOpeningOptions(command: Command): Command {
  return command
    .option('--agent <name>', 'the agent of a new thread, where there are several', notBlank)
    .option('--context <json>', "a JSON object for a new thread's tools and instructions", jsonObject);
}

export function withPromptOptions(command: Command): Command {
  return withOpeningOptions(command).option('--image <file>', 'attach an image; may be repeated', addImage);
}

function addImage(file: string, earlier: Image[] = []): Image[] {
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new Error('It is not a file.');
    if (stats.size > IMAGE_BYTES) throw new Error(`It is over the limit of ${IMAGE_BYTES / 1024} KB.`);
    const bytes = readFileSync(file);
    const mediaType = imageType(bytes);
    if (!mediaType) throw new Error('It is not a PNG, JPEG, GIF or WebP image.');
    return [...earlier, { mediaType, data: bytes.toString('base64') }];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
