/** How far the rollout is. Its order is the changelog's: first the workers are upgraded, and then the store is named. */
export interface Stage {
  /** When the last worker of the earlier release had ended. Nothing that such a worker lacks is used before. */
  upgradedAt: number;
  /** Every worker has the store, so senders use it too. */
  hasStore: boolean;
  isRolledOut: boolean;
  /** The number of the thread that is being flooded. */
  flooded?: number;
}

/** Four threads in five hold off during a flood. On a small machine they would leave it a few signals a second. */
export function makesWayForFlood({ flooded }: Stage, threadId: string) {
  return flooded !== undefined && Number(threadId.replace('thread-', '')) % 5 !== flooded % 5;
}

export const isUpgraded = ({ upgradedAt }: Stage) => upgradedAt < Date.now();

/** Even a small photo counts as 1,600 tokens at the provider. A large one nearly fills a payload. */
export const PHOTO_BYTES = { small: 4800, large: 650_000, overPayload: 2_200_000 };
