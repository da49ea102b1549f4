import { safeJson, safeText } from './text.js';

/** A command's result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${safeText(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${safeJson(value)}\n`);
}

/** `value` for `--json`, and otherwise the text, unless that is empty. */
export function printResult({ json }: { json?: boolean }, value: unknown, text: string): void {
  if (json) printJson(value);
  else if (text) print(text);
}

/** Progress, advice and errors, on standard error. */
export function note(text: string): void {
  process.stderr.write(`${safeText(text)}\n`);
}

/**
 * Exits once standard output is closed, as by `head`. If standard error is closed, work goes on without showing
 * progress.
 */
export function tolerateClosedPipes(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') process.exit();
    note(`midcourse: Cannot write to standard output: ${error.message}`);
    process.exit(1);
  });
}

export async function flushOutput(): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  // A failed write is reported a tick later.
  await new Promise(setImmediate);
}
