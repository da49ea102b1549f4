import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { jsonBytes, kilobytes } from '../../protocol/text.js';
import { type Tool, type ToolContext, withImages } from '../../protocol/tool.js';
import { fileType } from '../file-type.js';
import { Page } from '../page.js';
import { decoderFor, encodingInput, type FileDecoder } from './decoding.js';
import { openFile, readLines } from './files.js';
import { spelledOut } from './loose-paths.js';
import { Workspace } from './workspace.js';

const input = z.object({
  path: z.string().min(1),
  offset: z.int().min(1).optional().describe('The first line to show. Default: 1.'),
  limit: z.int().min(1).optional().describe('The most lines to show. Default: 2000.'),
  column: z.int().min(1).optional().describe('Where to start within the first line, if that is very long.'),
  encoding: encodingInput,
});

type Input = z.infer<typeof input>;

export function readFileTool(root: string): Tool<Input> {
  return {
    name: 'read_file',
    description:
      'Read a text file of the workspace, or look at a PDF or a PNG, JPEG, GIF or WebP image. ' +
      'Each line is shown after its number and a tab, which are not part of the file.',
    input,
    execute: async (request, context) => {
      const { path, name, meant } = await (await Workspace.open(root)).locateExisting(request.path);
      return openFile(path, name, async (file, size) => {
        const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(8192), position: 0 });
        const start = buffer.subarray(0, bytesRead);
        const mediaType = fileType(start);
        if (mediaType) {
          if (size > context.maxFileBytes) {
            const room = `${Math.floor(context.maxFileBytes / 1024)} KB`;
            throw new Error(
              `${name} has ${kilobytes(size)}; this call can show ${room}. Calls made together share the room.`,
            );
          }
          return withImages(`${name} (${mediaType})`, [{ mediaType, data: await file.readFile('base64') }]);
        }
        const decoder = decoderFor(start, request.encoding);
        if (!decoder) throw new Error(`${name} is binary (${size} bytes), or UTF-16 that needs its encoding given.`);
        const where = meant && `Its path is ${spelledOut(meant)}.`;
        const { page, note } = await readPage(file, decoder, request, {
          ...context,
          maxBytes: context.maxBytes - (where ? jsonBytes(where) : 0),
        });
        const isMisread = decoder.isLossy && page.text().includes('\ufffd');
        const warning = `The file is not valid ${decoder.encoding.toUpperCase()}, so some characters are wrong: give its encoding.`;
        return page.text([where, isMisread && warning, note].filter(Boolean).join(' '));
      });
    },
  };
}

async function readPage(
  file: FileHandle,
  decoder: FileDecoder,
  request: Input,
  { maxBytes, signal }: ToolContext,
): Promise<{ page: Page; note?: string }> {
  const { offset = 1, limit = 2000, column = 1 } = request;
  const page = new Page(maxBytes, limit);
  const lines = readLines(file, decoder, { offset, column, maxLength: maxBytes, signal });
  for (let number = offset; ; number++) {
    const line = await lines.next();
    if (line.done) {
      if (page.length > 0) return { page };
      return { page, note: line.value === 0 ? 'The file is empty.' : `The file ends at line ${line.value}.` };
    }
    const label = `${number}\t`;
    if (page.add(label + line.value)) continue;
    if (page.length > 0) return { page, note: `There is more: continue with offset ${number}.` };
    const shown = page.addStartOf(label + line.value) - label.length;
    return { page, note: `The line goes on: continue with offset ${number} and column ${column + shown}.` };
  }
}
