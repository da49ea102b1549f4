export const WORKFLOW_TYPE = 'agentTurn';
export const DEFAULT_TASK_QUEUE = 'midcourse';

/** The version of all that is stored: histories, and the state that one execution hands to the next. */
export const FORMAT_VERSION = 2;

/** The memo field in which the workflow records events that no other command carries. */
export const EVENTS_MEMO = 'midcourseEvents';

/** The memo fields that a list reads. */
export const LABELS_MEMO = 'midcourseLabels';
export const OUTCOME_MEMO = 'midcourseOutcome';

/** Keyword search attributes, set only if the namespace has registered both. */
export const SEARCH_ATTRIBUTES = { agent: 'MidcourseAgent', state: 'MidcourseState' } as const;

/**
 * A keyword list, set with the other two if the namespace has it. It speeds up label filters, and tells turns apart.
 */
export const LABELS_ATTRIBUTE = 'MidcourseLabels';

/** What a namespace registers: the type of each attribute, by its name. */
export const ATTRIBUTE_TYPES = {
  [SEARCH_ATTRIBUTES.agent]: 'Keyword',
  [SEARCH_ATTRIBUTES.state]: 'Keyword',
  [LABELS_ATTRIBUTE]: 'KeywordList',
} as const;

/** The signal by which a worker tells a thread that Temporal refuses those attributes. */
export const ATTRIBUTES_REFUSED = 'midcourse:attributesRefused';

/** The signal by which a worker tells a thread that one of its activities keeps failing. */
export const OUTAGE = 'midcourse:outage';

/** The query for the text that the Temporal UI shows. */
export const DETAILS_QUERY = 'details';

/**
 * The runtime's own activities. A tool's activity takes the tool's name, which cannot hold a colon, so the names never
 * clash. Each format has its own names, so that a worker of an earlier release refuses them.
 */
export const ACTIVITIES = {
  loadAgent: 'midcourse:definition',
  callModel: 'midcourse:request',
  compact: 'midcourse:summary',
} as const;

/** The activity that stores a result which the workflow holds and which is too long for the model. */
export const KEEP_RESULT: string = 'midcourse:result';

/** The local activity that returns what an abandoned request had cost. */
export const SPENT: string = 'midcourse:spent';

/** Waits for a workflow that an earlier execution of the thread has started. */
export const AWAIT_WORKFLOW: string = 'midcourse:outcome';

/** Gives a child the stored files of a steer. */
export const SHARE_FILES: string = 'midcourse:files';

/** The signal by which a child tells its parent what it has spent, and what holds it up. */
export const CHILD_SPENT = 'childSpent';

/**
 * The workflow that delivers one execution's events to `onEvent`, its activity, and the signal that announces new
 * events.
 */
export const NOTIFIER = { type: 'agentNotifier', activity: 'midcourse:notify', signal: 'eventsRecorded' } as const;

/** The workflow that plays a recorded thread to another agent, and the signal by which its client gives it cues. */
export const RERUN = { type: 'agentRerun', signal: 'cues' } as const;
