import type { Agents } from '../client/index.js';
import { isMidcourseError, messageOf } from '../protocol/errors.js';
import { parseFields } from '../protocol/fields.js';
import { hasLabels, type Labels } from '../protocol/labels.js';
import { START_FIELDS } from '../protocol/operations.js';
import type { TurnInput } from '../protocol/workflow.js';
import { Problem } from './problem.js';

/** What the hook fixes for a caller. A new thread gets both, and the caller reaches only threads with these labels. */
export type Tenancy = Pick<TurnInput, 'context' | 'labels'>;

const FIELDS = { context: START_FIELDS.context, labels: START_FIELDS.labels };

/**
 * Validates a grant's context and labels, and adds them to an earlier grant's. An invalid grant, such as an undefined
 * tenant, is the service's fault.
 */
export function tenancyOf({ context, labels }: Tenancy, earlier: Tenancy = {}): Tenancy {
  try {
    const given = parseFields(FIELDS, { context, labels });
    return { ...earlier, ...given, ...(given.labels && { labels: { ...earlier.labels, ...given.labels } }) };
  } catch (error) {
    throw new Error(`The gateway's authorize hook gave an invalid grant: ${messageOf(error)}.`);
  }
}

/**
 * Merges a request's context and labels with the grant's. A caller may add labels, but not change what the grant fixes.
 */
export function fixedFields(tenancy: Tenancy, own: Tenancy): Tenancy {
  if (tenancy.context && own.context) throw new Problem('forbidden', 'This caller may not choose a context.');
  const labels: Labels | undefined = tenancy.labels ? { ...tenancy.labels, ...own.labels } : own.labels;
  const [changed] = Object.entries(tenancy.labels ?? {}).find(([name, text]) => labels?.[name] !== text) ?? [];
  if (changed) throw new Problem('forbidden', `This caller may not choose the label "${changed}".`);
  return { context: tenancy.context ?? own.context, labels };
}

/** Refuses a thread that lacks the caller's labels. An unknown thread is left to the route, which may start it. */
export async function assertWithin(agents: Agents, { labels }: Tenancy, threadId: string | undefined): Promise<void> {
  if (!labels || threadId === undefined) return;
  const description = await agents
    .thread(threadId)
    .describe()
    .catch((error: unknown) => {
      if (!isMidcourseError(error, 'thread-not-found')) throw error;
    });
  if (description && !hasLabels(description.labels, labels))
    throw new Problem('forbidden', `The thread ${JSON.stringify(threadId)} is not this caller's.`);
}
