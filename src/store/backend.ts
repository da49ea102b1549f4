/**
 * Where a store's bytes lie. A key is a path of letters, digits, `.`, `-`, `_` and `/`. Any failure is thrown, in words
 * that hold no credential.
 */
export interface Backend {
  /** Where the store is, for messages. */
  readonly location: string;
  /** Whole or not at all, and durable once it resolves. */
  put(key: string, bytes: Uint8Array): Promise<void>;
  /** Undefined only if the store is there, and nothing has that key. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** What lies directly in a folder. */
  list(folder: string): Promise<Listing>;
  /** Also removes the folder, if that leaves it empty. */
  remove(folder: string, names: string[]): Promise<void>;
}

export interface Listing {
  folders: string[];
  items: Item[];
}

export interface Item {
  name: string;
  bytes: number;
  /** In milliseconds, by the store's clock. */
  writtenAt: number;
}

/** The name prefix of a temporary item, which is useless once its writer has finished or died. */
export const TEMPORARY = '_temporary-';
