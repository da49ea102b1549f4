import type { Json } from './json.js';
import type { TokenUsage } from './model.js';

export type TurnStatus = 'completed' | 'interrupted' | 'limit' | 'refused' | 'truncated' | 'failed';

export interface Usage extends TokenUsage {
  /** Counts only models that have a price, or whose server reports a cost. */
  costUsd: number;
}

export interface TurnResult<Output = Json> {
  status: TurnStatus;
  /** The turn's last reply. */
  text: string;
  steps: number;
  usage: Usage;
  /** Steers that the turn did not deliver, and that are kept. */
  undelivered: { id: string; text: string }[];
  /** The validated value, for an agent with an output schema. */
  output?: Output;
  /** Why the turn did not complete. */
  reason?: string;
}
