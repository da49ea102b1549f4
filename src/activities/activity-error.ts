import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import { clip } from '../core/text.js';
import { NOT_ON_THIS_WORKER } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';

const REASON_BYTES = 2048;

/** How long after an error of no known kind an activity is tried again, and how often. */
const UNEXPECTED = { attempts: 5, delayMs: 1000 };

/** An activity's failure. It is retried only if it has a delay. */
export class ActivityError extends Error {
  override readonly name = 'ActivityError';
  readonly type: string;
  readonly retryInMs: number | undefined;

  constructor(type: string, message: string, retryInMs?: number) {
    super(message);
    this.type = type;
    this.retryInMs = retryInMs;
  }
}

/** Codecs do not reach a failure's message, so where one is in use the reason travels only in the details. */
export function toFailure(error: unknown, attempt: number, hasCodec: boolean): ApplicationFailure {
  const unexpected = { type: 'error', retryInMs: attempt < UNEXPECTED.attempts ? UNEXPECTED.delayMs : undefined };
  const { type, retryInMs } = error instanceof ActivityError ? error : unexpected;
  const reason = clip(messageOf(error), REASON_BYTES);
  const failure = ApplicationFailure.create({
    type,
    message: hasCodec ? `Failed (${type}); the reason is in the encoded details` : reason,
    details: [reason],
    nonRetryable: retryInMs === undefined,
    nextRetryDelay: retryInMs,
    category: type === NOT_ON_THIS_WORKER ? ApplicationFailureCategory.BENIGN : undefined,
  });
  failure.stack = '';
  return failure;
}
