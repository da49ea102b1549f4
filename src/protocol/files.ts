import type { Image } from './model.js';

/** An image or a PDF in the store. The reference is valid only within its own thread. */
export interface StoredFile {
  mediaType: string;
  ref: string;
  /** The size of the file itself. */
  bytes: number;
}

/** A file as a thread holds it: with its data, or by reference. */
export type Attachment = Image | StoredFile;

/** The formats that every provider takes, each with the way its base64 begins. */
const SIGNATURES = new Map([
  ['image/png', 'iVBORw0KGg'],
  ['image/jpeg', '/9j/'],
  ['image/gif', 'R0lGOD'],
  ['image/webp', 'UklGR'],
  ['application/pdf', 'JVBERi'],
]);

export const FILE_REF = /^[\da-f]{32}$/;

/** Why a provider would refuse this file, if it would. Such a file must not enter a transcript. */
export function imageProblem(image: Partial<Image> | null): string | undefined {
  const signature = SIGNATURES.get(image?.mediaType ?? '');
  if (!signature) return `has a mediaType other than ${[...SIGNATURES.keys()].join(', ')}`;
  const data = image?.data;
  const isBase64 = typeof data === 'string' && data.length % 4 === 0 && !/[^A-Za-z0-9+/=]|=[^=]/.test(data);
  return isBase64 && data.startsWith(signature) ? undefined : `has data that is not a base64 ${image?.mediaType}`;
}

/** The format that a file's base64 shows, if it is one that providers take. */
export function mediaTypeOf(data: string): string | undefined {
  return [...SIGNATURES].find(([, signature]) => data.startsWith(signature))?.[0];
}

export function isWellFormedReference({ mediaType, ref, bytes }: StoredFile): boolean {
  const isRef = typeof ref === 'string' && FILE_REF.test(ref);
  return SIGNATURES.has(mediaType) && isRef && Number.isSafeInteger(bytes) && bytes > 0;
}

export function isStored(file: Attachment): file is StoredFile {
  return (file as Partial<StoredFile> | null)?.ref !== undefined;
}

/** The base64 size of a file, which is what it adds to a request. */
export function encodedBytes(file: Attachment): number {
  return isStored(file) ? Math.ceil(file.bytes / 3) * 4 : file.data.length;
}

export function fileBytes(file: Attachment): number {
  return isStored(file)
    ? file.bytes
    : Math.floor((file.data.length * 3) / 4) - (/=*$/.exec(file.data.slice(-2))?.[0].length ?? 0);
}
