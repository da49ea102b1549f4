export const WORKFLOW_TYPE = 'agentTurn';
export const DEFAULT_TASK_QUEUE = 'midcourse';

/** The version of the state that one execution hands to the next. */
export const FORMAT_VERSION = 1;

/** The memo field in which the workflow records events that no other command carries. */
export const EVENTS_MEMO = 'midcourseEvents';

/** Keyword search attributes, set only where the namespace has registered both. */
export const SEARCH_ATTRIBUTES = { agent: 'MidcourseAgent', state: 'MidcourseState' } as const;

/** Tool activities take their tool's name, which cannot hold a colon, so these never clash with one. */
export const ACTIVITIES = {
  loadAgent: 'midcourse:agent',
  callModel: 'midcourse:model',
  compact: 'midcourse:compact',
} as const;
