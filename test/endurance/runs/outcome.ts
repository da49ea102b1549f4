export interface Claim {
  text: string;
  holds: boolean;
  /** It is about time or memory, and so needs a full-size run on a quiet machine. */
  isMeasured?: boolean;
}

export interface Outcome {
  figures: Record<string, unknown>;
  claims: Claim[];
}

export const MB = 1_000_000;

export const megabytes = (bytes: number) => (bytes / MB).toFixed(2);
