import { inflateRawSync } from 'node:zlib';
import type { Carried } from '../../core/carry.js';
import type { Conversation } from '../../core/state.js';
import { isAsSaid } from '../../core/transcript.js';
import { beginsWithHistory } from '../../protocol/earlier-messages.js';
import type { Entry } from '../../protocol/transcript.js';
import type { ExecutionReader } from './execution-reader.js';
import { type Decoding, decodeAll } from './pages.js';

// Reads entries from carried state. Without a store each execution carries the working transcript, so reading the
// events of n turns downloads it 2n times. A single copy has the same entries, back to the last compaction or trim.

/** The last entries from before an execution began. */
export interface Tail {
  entries: Entry[];
  /** Nothing was said before these. */
  isAll: boolean;
}

/** Reads carried entries during one walk back through a thread's executions. */
export class CarriedEntries {
  /**
   * The compaction count of the last execution that carried too few entries. Earlier ones with the same count will have
   * too few as well.
   */
  #shortAfterCompactions: number | undefined;

  constructor(private readonly session: Decoding) {}

  /**
   * At least `wanted` entries from before an execution, not starting among a batch's results, or else all entries.
   * Undefined if it carries too few.
   */
  async before(execution: ExecutionReader, wanted: number): Promise<Tail | undefined> {
    const { input, previousRunId } = await execution.origin();
    // A resumed thread's state may be ahead of its events, and may have been trimmed to fit.
    if (!previousRunId || input.reopened) return undefined;
    const { payloads } = (await execution.firstEvent()).workflowExecutionStartedEventAttributes?.input ?? {};
    const [head, ...segments] = (await decodeAll(this.session, payloads?.slice(1))) as Carried;
    const { transcript } = ArrayBuffer.isView(head) ? inflate<Conversation>(head) : head;
    const { compactions, offset } = transcript;
    if (compactions === this.#shortAfterCompactions) return undefined;
    this.#shortAfterCompactions = compactions;
    const holdsAll = compactions === 0 && !offset;
    if (wanted === Infinity && !holdsAll) return undefined;

    let { entries } = transcript;
    for (;;) {
      const unchangedFrom = entries.findLastIndex((entry) => !isAsSaid(entry, transcript)) + 1;
      if (holdsAll && segments.length === 0 && (unchangedFrom === 0 || beginsWithHistory(entries)))
        return { entries, isAll: true };
      const from = entries.findIndex((entry, index) => index >= unchangedFrom && entry.type !== 'result');
      if (from !== -1 && entries.length - from >= wanted) return { entries: entries.slice(from), isAll: false };
      const segment = segments.pop();
      if (!segment || (unchangedFrom > 0 && !holdsAll)) return undefined;
      entries = inflate<Entry[]>(segment).concat(entries);
    }
  }
}

/** Faster than the inflater that the workflow has to use. */
function inflate<T>(bytes: Uint8Array): T {
  return JSON.parse(inflateRawSync(bytes).toString());
}
