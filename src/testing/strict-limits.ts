const KB = 1024;
const MB = 1024 * KB;

/**
 * The strictest of what Temporal Cloud and a cluster on SQL allow, as dynamic config, so that what passes a test passes
 * there. Rates of requests are left out, since they depend on what else a namespace runs.
 */
export const STRICT_LIMITS = {
  // The width of a SQL column.
  'limit.maxIDLength': 255,
  'frontend.searchAttributesSizeOfValueLimit': 255,
  // Temporal Cloud's own.
  'limit.memoSize.error': 40 * KB,
  // Cloud and SQL clusters both have these. They are set explicitly, since another version of the dev server may be
  // more lenient.
  'history.workflowIdReuseMinimalInterval': '1s',
  'limit.blobSize.error': 2 * MB,
  'system.transactionSizeLimit': 4 * MB,
  'limit.historySize.error': 50 * MB,
  'limit.historyCount.error': 50 * KB,
  'limit.mutableStateSize.error': 8 * MB,
  'history.maximumSignalsPerExecution': 10_000,
  'limit.numPendingActivities.error': 2000,
  'limit.numPendingChildExecutions.error': 2000,
  'limit.numPendingSignals.error': 2000,
  'limit.numPendingCancelRequests.error': 2000,
  'frontend.searchAttributesNumberOfKeysLimit': 100,
  'frontend.searchAttributesTotalSizeLimit': 40 * KB,
  'limit.userMetadataSummarySize': 400,
  'limit.userMetadataDetailsSize': 20_000,
  'frontend.namespaceCount': 1200,
} as const;

/** Arguments for `temporal server start-dev`. Of two for the same key, the later counts. */
export function dynamicConfigArgs(config: Record<string, unknown>): string[] {
  return Object.entries(config).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`);
}

export const STRICT_LIMIT_ARGS: readonly string[] = dynamicConfigArgs(STRICT_LIMITS);

/** Lifts the limit of one new execution a second for an id, and so of one turn a second for a thread. */
export const QUICK_TURN_ARGS: readonly string[] = dynamicConfigArgs({ 'history.workflowIdReuseMinimalInterval': '0s' });
