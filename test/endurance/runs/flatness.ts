import type { Claim } from './outcome.js';

const TOLERANCE = 1.2;

const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** Compares halves, since single tenths rise and fall with the cycle of compaction. */
export function flatness(what: string, tenths: number[]): Claim {
  const half = Math.floor(tenths.length / 2);
  const ratio = mean(tenths.slice(-half)) / mean(tenths.slice(0, half));
  const text = `${what} is flat: the last ${half} tenths average ${ratio.toFixed(2)} times the first ${half} after compaction set in (at most ${TOLERANCE})`;
  return { text, holds: ratio <= TOLERANCE, isMeasured: true };
}
