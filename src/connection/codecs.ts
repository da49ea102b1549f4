import { randomBytes } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';

const SAMPLE_BYTES = 64 * 1024;

/**
 * The factor by which the client's codecs enlarge a payload, since Temporal's limits apply after encoding. Undefined if
 * they add next to nothing, as encryption does.
 */
export async function codecGrowthOf({ options }: Client, workflowId: string): Promise<number | undefined> {
  const { payloadCodecs } = options.loadedDataConverter;
  if (payloadCodecs.length === 0) return undefined;
  const context = { type: 'workflow', namespace: options.namespace, workflowId } as const;
  let payloads: Payload[] = [{ metadata: { encoding: Buffer.from('binary/plain') }, data: randomBytes(SAMPLE_BYTES) }];
  for (const codec of payloadCodecs) payloads = await codec.encode(payloads, context);
  // Coarse, so that it is the same for every sample.
  const growth = Math.round(((payloads[0]?.data?.length ?? 0) / SAMPLE_BYTES) * 10) / 10;
  return growth > 1 ? growth : undefined;
}
