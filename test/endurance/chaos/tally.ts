export type Tally = (what: string) => void;

/** Counts what a run really did, so that a quiet run cannot pass for a hard one. */
export function createTally() {
  const counts: Record<string, number> = {};
  const tally: Tally = (what) => {
    counts[what] = (counts[what] ?? 0) + 1;
  };
  return { counts, tally };
}
