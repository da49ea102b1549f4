import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export type StopSignal = (typeof SIGNALS)[number];

/** A terminal and a wrapper such as npx each pass on the same Ctrl-C. */
const ECHO_MS = 300;

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopSignal(): Promise<StopSignal> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        firstAt ??= Date.now();
        if (Date.now() - firstAt > ECHO_MS) process.exit(exitCodeAfter(signal));
        resolve(signal);
      });
    }
  });
}

export function exitCodeAfter(signal: StopSignal): number {
  return 128 + constants.signals[signal];
}
