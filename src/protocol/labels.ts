import { type Field, isRecord, refuse, within } from './fields.js';
import { shortDigestOf, shortened } from './ids.js';
import { LIMITS } from './limits.js';
import { LABELS_MEMO, OUTCOME_MEMO } from './names.js';
import type { TurnStatus } from './result.js';
import { preview } from './text.js';

/** Names and values by which threads are listed. They are fixed when a thread starts. */
export type Labels = Record<string, string>;

/** How a thread's latest finished turn ended, and what the whole thread had cost by then. */
export interface Outcome {
  status: TurnStatus;
  costUsd: number;
}

/** What an execution keeps in its memo for lists. Like any payload, it goes through the codec. */
export interface ThreadMemo {
  [LABELS_MEMO]?: Labels;
  [OUTCOME_MEMO]?: Outcome;
}

const LABEL_NAME = /^[A-Za-z][\w.-]{0,63}$/;

export const LABELS: Field<Labels> = {
  schema: { type: 'object', additionalProperties: { type: 'string', minLength: 1, maxLength: LIMITS.idLength } },
  parse(value, name) {
    if (!isRecord(value)) return refuse(`${name} must be an object of strings`);
    const labels = Object.entries(value as object);
    if (labels.length > LIMITS.labels) refuse(`${name} are ${labels.length}; the limit is ${LIMITS.labels}`);
    for (const [label, text] of labels) {
      if (!LABEL_NAME.test(label)) {
        const form = 'a letter and then up to 63 letters, digits, dots, hyphens or underscores';
        refuse(`the name of the label ${JSON.stringify(preview(label, 64))} must be ${form}`);
      }
      // An undefined tenant must not stand for all tenants.
      if (typeof text !== 'string' || text === '' || text.length > LIMITS.idLength || !text.isWellFormed())
        refuse(`${name}.${label} must be a string of 1 to ${LIMITS.idLength} characters`);
    }
    return within(Object.fromEntries(labels), name, LIMITS.labelBytes);
  },
};

export function hasLabels(labels: Labels | undefined, wanted: Labels): boolean {
  return Object.entries(wanted).every(([name, text]) => labels?.[name] === text);
}

/**
 * Labels as the search attribute holds them: as digests, which fit its 255 bytes and match the same way in every
 * visibility store. Plain text could be split into words, or matched regardless of case.
 */
export function labelKeywords(labels: Labels): string[] {
  return Object.entries(labels).map(([name, text]) => shortDigestOf(`${name}=${text}`));
}

const FAIRNESS_KEY_BYTES = 64;

/** The start options for a thread with these labels. Temporal passes the priority on to all of the thread's work. */
export function labelledStart(labels: Labels | undefined): {
  memo?: Record<string, unknown>;
  priority?: { fairnessKey: string };
} {
  const fits = (key: string): boolean => new TextEncoder().encode(key).length <= FAIRNESS_KEY_BYTES;
  return {
    memo: labels && { [LABELS_MEMO]: labels },
    priority: labels?.tenant === undefined ? undefined : { fairnessKey: shortened(labels.tenant, fits) },
  };
}
