import type { CallRef } from './events.js';
import type { TurnResult } from './result.js';
import type { CallStatus } from './transcript.js';

/** What only the workflow knows, for its worker to export. It holds no content. Times are in ms since 1970. */
export type Report = { agent: string | undefined; start: number; end: number } & (
  | {
      type: 'turn';
      turn: number;
      /** Absent where the turn rolls over. */
      result?: Pick<TurnResult, 'status' | 'steps' | 'usage'>;
    }
  | { type: 'steer'; id: string; outcome: string }
  /** A tool that the workflow carries out itself. */
  | (CallRef & { type: 'call'; status: CallStatus })
);
