import { setTimeout as sleep } from 'node:timers/promises';

/** Orders a test's events without sleeps: code waits at the gate until the test opens it. */
export interface Gate {
  /** Waits until the gate is open. */
  pass(): Promise<void>;
  /** Waits until something has come to the gate. Rejects after 30 s by default, since not every runner times out. */
  reached(timeoutMs?: number): Promise<void>;
  /** Opens the gate for good: later arrivals pass at once. */
  open(): void;
}

/** `name` is for the error of a gate that is never reached. */
export function gate(name = 'the gate'): Gate {
  const arrival = new AbortController();
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return {
    pass() {
      arrival.abort();
      return opened;
    },
    async reached(timeoutMs = 30_000) {
      await sleep(timeoutMs, undefined, { signal: arrival.signal }).catch(() => {});
      if (!arrival.signal.aborted) throw new Error(`Nothing reached ${name} within ${timeoutMs} ms.`);
    },
    open,
  };
}

/** Rejects once the signal fires, so that work held at a gate is aborted as real work is. */
export function unlessAborted<T>(held: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    held.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
