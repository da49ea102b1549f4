const KB = 1024;
const MB = 1024 * KB;

/** Fixed limits. Sizes are bytes of JSON. They keep every payload under Temporal's 2 MB, also if a codec adds a third. */
export const LIMITS = {
  /** Ids and sender names, in characters. */
  idLength: 256,
  steerBytes: 64 * KB,
  inboxBytes: 256 * KB,
  /** One prompt with its inline files, and also all queued prompts together. */
  promptBytes: 1024 * KB,
  /** The total size of large approvals, denials and answers that one workflow task accepts. */
  decisionBytes: 1024 * KB,
  /** How many of the latest ids a thread recognises when they are sent again. */
  rememberedIds: 10_000,
  /** The JSON that a caller attaches to a thread. */
  contextBytes: 8 * KB,
  /** Labels on one thread. This many digests fit a search attribute. */
  labels: 10,
  /** All of a thread's labels together. They share the memo with a piece of the journal. */
  labelBytes: KB,
  /** An agent's instructions and tool schemas. */
  definitionBytes: 256 * KB,
  replyTextBytes: 256 * KB,
  replyBytes: 768 * KB,
  callsPerBatch: 500,
  toolConcurrency: 64,
  resultBytes: 64 * KB,
  batchTextBytes: 512 * KB,
  batchImageBytes: 1024 * KB,
  /** The working transcript, beyond which it is compacted whatever the model's window. */
  transcriptBytes: 4096 * KB,
  /** The same limit with a store, measured as a request would hold the transcript. Providers accept 32 MB. */
  storedTranscriptBytes: 30 * MB,
  /** With a store: the files of one message or one batch, as they are on disk. */
  fileBytes: 20 * MB,
  /** Files in one result, in all pending steers together, or in a message whose files go to the store. */
  filesPerMessage: 500,
  /** With a store: how much of a result's text is kept, in characters. */
  wholeResultLength: 50 * MB,
  /** An agent's own to-do list and notes. */
  notesBytes: 8 * KB,
  /** The task and the delivered steers that a compaction keeps word for word. */
  keptWordsBytes: 128 * KB,
  summaryBytes: 32 * KB,
  /** Carried state, after compression and codecs. */
  carriedBytes: 1800 * KB,
  /** An execution rolls over once its history has passed either of these. */
  historyBytes: 4096 * KB,
  historyEvents: 4000,
  /** The nesting of arguments, an approver's input, a context and an output. */
  jsonDepth: 500,
  childDepth: 3,
  /**
   * Calls that the model starts in the background. Calls that an urgent steer moves there count against
   * `toolConcurrency`.
   */
  backgroundCalls: 32,
  outputRepairs: 2,
  /** How often `finish` hooks can send a turn back to work, and how much of their text the model gets. */
  finishRetries: 10,
  retryTextBytes: 16 * KB,
  /** What one step records of the changes that middleware made to its request. */
  sentBytes: 256 * KB,
  /** Replies in a row whose calls are cut at the length limit, after which the turn ends. */
  cutReplies: 3,
  /** Replies in a row whose call is written as text, after which the turn fails. */
  strayCalls: 3,
  /**
   * Without progress in between: how often one call may fail in the same way, and how many steps may have a failed
   * call.
   */
  sameFailures: 6,
  failingSteps: 20,
  /**
   * Consecutive attempts at one request whose reply is unreadable or breaks off, after which the model counts as
   * failed.
   */
  spoiltReplies: { malformed: 5, cut: 10 },
} as const;

export const DEFAULTS = {
  maxSteps: 1000,
  toolConcurrency: 16,
  toolTimeoutMs: 30 * 60_000,
  inlineToolTimeoutMs: 10_000,
  /** The timeout of a deferred call or a workflow tool. */
  deferredTimeoutMs: 7 * 24 * 3_600_000,
  /** Temporal Cloud bills each heartbeat, and counts it against the namespace's rate. */
  heartbeatMs: 15_000,
  /** How long a stopping worker lets running calls finish. */
  shutdownGraceMs: 30_000,
  /** How long transient provider faults are retried. */
  retryForMs: 12 * 3_600_000,
} as const;

/** How long a finished call waits for a store that is down, before its result is cut to fit without one. */
export const STORE_PATIENCE_MS = 12 * 3_600_000;

/** The size limit for carried state before encoding, when a codec enlarges it by the factor `codecGrowth`. */
export function carriedBytesFor(codecGrowth: number | undefined): number {
  // The margin covers the rounding of the factor, and the journal that travels with the state.
  return Math.floor(LIMITS.carriedBytes / (codecGrowth ? codecGrowth + 0.05 : 1));
}

/** The longest delay of a timer. With a longer one it fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * How long a request or a call may be silent before it counts as lost. Each may miss one heartbeat, and a call gets
 * extra time for a slow tool.
 */
export function heartbeatTimeouts(heartbeatMs: number | undefined): { request: number; call: number } {
  if (!heartbeatMs) return { request: 10_000, call: 30_000 };
  return { request: Math.max(10_000, 2 * heartbeatMs + 2000), call: 2 * heartbeatMs + 10_000 };
}
