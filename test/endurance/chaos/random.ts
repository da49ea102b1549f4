import { createHash } from 'node:crypto';

export type Random = ReturnType<typeof randomFor>;

/** Each party has a sequence of its own, so that its choices do not depend on how the parties interleave. */
export function randomFor(seed: number, party: string) {
  let draws = 0;
  const next = () => createHash('sha256').update(`${seed} ${party} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number) => Math.floor(next() * limit);
  return {
    below,
    chance: (share: number) => next() < share,
    /** Picks a key, as often as its weight says. */
    pick<Key extends string>(weights: Record<Key, number>) {
      const lots = Object.entries<number>(weights).flatMap(([key, weight]) => Array<Key>(weight).fill(key as Key));
      return lots[below(lots.length)];
    },
  };
}
