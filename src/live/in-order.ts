import { BACKLOG, ignore } from './transport.js';

/** Runs conversions side by side, since a codec may be remote, and hands on their results in order. */
export class InOrder {
  private last: Promise<void> = Promise.resolve();
  private waiting = 0;

  /** Drops the item if it fails, or if too much is waiting. */
  add<T>(size: number, convert: () => Promise<T>, deliver: (result: T) => void): void {
    if (this.waiting > BACKLOG) return;
    this.waiting += size;
    const converted = convert();
    converted.catch(ignore);
    this.last = this.last
      .then(async () => deliver(await converted))
      .catch(ignore)
      .then(() => {
        this.waiting -= size;
      });
  }
}
