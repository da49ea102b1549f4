import { LRUCache } from 'lru-cache';
import { isCredential } from '../is-credential.js';
import type { McpConfig } from './config.js';

/**
 * Hides a server's settings and tokens. Servers echo them, above all in errors, and both errors and results are written
 * to history.
 */
export class Redactor {
  readonly #settings: string[];
  readonly #credentials: string[];
  /** Tokens rotate, and those that are evicted have long expired. */
  readonly #learned = new LRUCache<string, true>({ max: 100 });

  constructor(config: McpConfig) {
    const settings = settingsOf(config);
    this.#settings = settings.map(([, value]) => value);
    this.#credentials = settings.filter(([name, value]) => isCredential(name, value)).map(([, value]) => value);
  }

  /** For secrets that are known only at run time. */
  learn(...secrets: (string | undefined)[]): void {
    for (const secret of secrets) if (secret) this.#learned.set(secret, true);
  }

  /** Hides what is plainly a credential. Hiding more would falsify results. */
  readonly result = (text: string): string =>
    hide(text, [...spellings(this.#credentials, 12), ...spellings([...this.#learned.keys()], 6)]);

  /** Hides every setting that could be a credential. */
  readonly error = (text: string): string => hide(text, spellings([...this.#settings, ...this.#learned.keys()], 6));
}

function settingsOf(config: McpConfig): [name: string, value: string][] {
  if ('url' in config) {
    const { pathname, search, searchParams } = new URL(config.url);
    const parts = [...pathname.split('/'), search.slice(1)];
    return [
      ...Object.entries(config.headers ?? {}),
      ...searchParams,
      ...parts.map((part): [string, string] => ['', part]),
    ];
  }
  const args = (config.args ?? []).map((arg, index, all): [string, string] => {
    const [, flag, value = arg] = /^(-[\w-]+|\w+)=(.*)$/s.exec(arg) ?? [];
    return [flag ?? all[index - 1]?.match(/^-[\w-]+$/)?.[0] ?? '', value];
  });
  return [
    ...Object.entries(config.env ?? {}).map(([name, value = '']): [string, string] => [name, value]),
    // Flags, paths and package names stay visible, since they explain a failure to start.
    ...args.filter(([flag, value]) => isCredential(flag, value) || !/^[-/.@]/.test(value)),
  ];
}

function spellings(values: string[], minLength: number): string[] {
  return values
    .flatMap((value) => [value.trim(), value.trim().replace(/^.*\b(Bearer|Basic|Token) +/i, '')])
    .filter((value) => value.length >= minLength)
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), formEncoded(value)]);
}

function formEncoded(value: string): string {
  return new URLSearchParams({ '': value }).toString().slice(1);
}

function hide(text: string, secrets: string[]): string {
  return [...new Set(secrets)]
    .sort((a, b) => b.length - a.length)
    .reduce((hidden, secret) => hidden.replaceAll(secret, '[hidden]'), text);
}
