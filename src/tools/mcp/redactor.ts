import { isCredential } from '../is-credential.js';
import type { McpConfig } from './mcp-config.js';

export interface Redactor {
  /** Hides what is plainly a credential. Hiding more would falsify results. */
  result(text: string): string;
  /** Hides every setting that could be one. */
  error(text: string): string;
}

/** Servers echo their settings, in errors above all, and both errors and results are written to history. */
export function redactor(config: McpConfig): Redactor {
  const settings = settingsOf(config);
  const credentials = settings.filter(([name, value]) => isCredential(name, value));
  return { result: hide(credentials, 12), error: hide(settings, 6) };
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
    // Flags, paths and packages are what makes a failure to start understandable.
    ...args.filter(([flag, value]) => isCredential(flag, value) || !/^[-/.@]/.test(value)),
  ];
}

function hide(settings: [string, string][], minLength: number): (text: string) => string {
  const secrets = settings
    .flatMap(([, value]) => [value.trim(), value.trim().replace(/^.*\b(Bearer|Basic|Token) +/i, '')])
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)])
    .filter((value) => value.length >= minLength)
    .sort((a, b) => b.length - a.length);
  return (text) => secrets.reduce((hidden, secret) => hidden.replaceAll(secret, '[hidden]'), text);
}
