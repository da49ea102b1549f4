import { randomUUID } from 'node:crypto';
import type { ScheduleSpec } from '@temporalio/client';
import { type Duration, msToNumber, optionalTsToMs, tsToDate } from '@temporalio/common';
import type { google, temporal } from '@temporalio/proto';
import { GRPC, grpcCodeOf } from '../connection/failures.js';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import { choiceField, FLAG, parseFields } from '../protocol/fields.js';
import { parseThreadId } from '../protocol/ids.js';
import type { JsonObject } from '../protocol/json.js';
import { type Labels, labelledStart } from '../protocol/labels.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import { START_FIELDS } from '../protocol/operations.js';
import { applyRules, CHECKED_LATER, type Rules, TEXT } from '../protocol/options.js';
import type { TurnInput } from '../protocol/workflow.js';
import { assertSameServer } from './embedded.js';
import { decode } from './history/pages.js';
import { rpc } from './rpc.js';
import { checked } from './send.js';
import { isNamed, type Session } from './session.js';

export interface ScheduleOptions extends Timing {
  /** May be left out where the workers have a single agent. */
  agent?: string;
  prompt: string;
  context?: JsonObject;
  labels?: Labels;
  /** When a job is due while the last one still runs: `skip` it (the default), `queue` one, or `allow` both. */
  overlap?: keyof typeof OVERLAP;
  paused?: boolean;
}

export interface ScheduleSummary extends StoredTiming {
  id: string;
  paused: boolean;
  /** ISO 8601. None while it is paused. */
  nextRuns: string[];
}

export interface ScheduleDescription extends ScheduleSummary {
  agent?: string;
  prompt?: string;
  context?: JsonObject;
  labels?: Labels;
  taskQueue: string;
  /** The thread ids of its jobs that are running. Temporal does not track those of `overlap: 'allow'`. */
  running: string[];
  /** Its latest jobs, oldest first. */
  recent: { threadId: string; startedAt: string }[];
  /** How many jobs were skipped because the last one was still running. */
  skipped: number;
}

type Stored = temporal.api.workflowservice.v1.IDescribeScheduleResponse;

const OVERLAP = { skip: 'SKIP', queue: 'BUFFER_ONE', allow: 'ALLOW_ALL' } as const;

const RULES: Rules<ScheduleOptions> = {
  agent: CHECKED_LATER,
  prompt: TEXT,
  context: CHECKED_LATER,
  labels: CHECKED_LATER,
  cron: TEXT,
  every: CHECKED_LATER,
  timeZone: TEXT,
  overlap: choiceField(...Object.keys(OVERLAP)),
  paused: FLAG,
};

/**
 * Leaves room in a thread id for the time that Temporal appends. A server that limits ids in bytes refuses longer ones
 * itself.
 */
const ID_LENGTH = 200;

/**
 * Jobs that Temporal starts on a timetable. Reads bypass the SDK's schedule client, which would decode the payloads of
 * other applications' schedules before their type could be checked.
 */
export class Schedules {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** The id has at most 200 characters. Each job's thread id is this id and the time at which the job was due. */
  async create(id: string, options: ScheduleOptions): Promise<ScheduleDescription> {
    const { client, taskQueue } = this.#session;
    const request = checked('schedule', () => {
      applyRules(options, RULES);
      const { agent, prompt, context, labels, overlap = 'skip', paused } = options;
      const scheduleId = parseThreadId(id);
      if (scheduleId.length > ID_LENGTH) throw new Error(`its id has more than ${ID_LENGTH} characters`);
      const args = [parseFields(START_FIELDS, { agent, prompt: prompt ?? '', context, labels })];
      return {
        scheduleId,
        spec: specOf(options),
        action: {
          type: 'startWorkflow' as const,
          workflowType: WORKFLOW_TYPE,
          workflowId: scheduleId,
          taskQueue,
          args,
          ...labelledStart(labels),
        },
        policies: { overlap: OVERLAP[overlap] },
        state: { paused },
      };
    });
    await assertSameServer(this.#session);
    await rpc(this.#session, () => client.schedule.create(request)).catch((error: unknown) => {
      if (isNamed(error, 'ScheduleAlreadyRunning'))
        throw new MidcourseError('schedule-exists', `The schedule id ${JSON.stringify(id)} is taken.`);
      // How the SDK reports a timetable that the server refuses.
      if (isNamed(error, 'TypeError'))
        throw new MidcourseError('invalid-input', `Invalid schedule: ${messageOf(error)}.`);
      throw error;
    });
    return this.describe(id);
  }

  /** The schedules, sorted by id. The server's index can lag by a moment. */
  async list(): Promise<ScheduleSummary[]> {
    const { workflowService, options } = this.#session.client;
    const summaries: ScheduleSummary[] = [];
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: options.namespace, nextPageToken };
      const page = await rpc(this.#session, () => workflowService.listSchedules(request));
      for (const { scheduleId, info } of page.schedules) {
        if (info?.workflowType?.name === WORKFLOW_TYPE) summaries.push(summaryOf(scheduleId ?? '', info));
      }
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
    return summaries.sort((a, b) => a.id.localeCompare(b.id));
  }

  async describe(id: string): Promise<ScheduleDescription> {
    const { schedule, info } = await this.#stored(id);
    const action = schedule?.action?.startWorkflow;
    const { agent, prompt, context, labels } =
      (await decode<TurnInput | undefined>(
        { ...this.#session, threadId: action?.workflowId ?? id },
        action?.input?.payloads,
      )) ?? {};
    const { futureActionTimes, runningWorkflows, recentActions, overlapSkipped } = info ?? {};
    return {
      ...summaryOf(id, { spec: schedule?.spec, paused: schedule?.state?.paused, futureActionTimes }),
      agent,
      prompt: typeof prompt === 'string' ? prompt : prompt?.text,
      context,
      labels,
      taskQueue: action?.taskQueue?.name ?? '',
      running: (runningWorkflows ?? []).flatMap(({ workflowId }) => workflowId ?? []),
      recent: (recentActions ?? []).map(({ startWorkflowResult, actualTime }) => ({
        threadId: startWorkflowResult?.workflowId ?? '',
        startedAt: isoOf(actualTime ?? {}),
      })),
      skipped: Number(overlapSkipped ?? 0),
    };
  }

  /** Pauses the schedule. A job that is running goes on. */
  pause(id: string): Promise<void> {
    return this.#patch(id, { pause: 'Paused with midcourse' });
  }

  unpause(id: string): Promise<void> {
    return this.#patch(id, { unpause: 'Unpaused with midcourse' });
  }

  /** Makes a job due now, even while the schedule is paused. Its `overlap` applies. */
  trigger(id: string): Promise<void> {
    return this.#patch(id, { triggerImmediately: {} });
  }

  /** Deletes the schedule. A job that is running goes on. */
  async delete(id: string): Promise<void> {
    await this.#stored(id);
    await this.#call(id, (target) => this.#session.client.workflowService.deleteSchedule(target));
  }

  async #patch(id: string, patch: temporal.api.schedule.v1.ISchedulePatch): Promise<void> {
    await this.#stored(id);
    const requestId = randomUUID();
    await this.#call(id, (target) =>
      this.#session.client.workflowService.patchSchedule({ ...target, patch, requestId }),
    );
  }

  /** Every operation starts here, so none can touch a schedule that starts something else. */
  async #stored(id: string): Promise<Stored> {
    await assertSameServer(this.#session);
    const stored = await this.#call(id, (target) => this.#session.client.workflowService.describeSchedule(target));
    if (stored.schedule?.action?.startWorkflow?.workflowType?.name === WORKFLOW_TYPE) return stored;
    throw new MidcourseError('schedule-not-found', `The schedule ${JSON.stringify(id)} does not start an agent.`);
  }

  async #call<T>(id: string, call: (target: { namespace: string; scheduleId: string }) => Promise<T>): Promise<T> {
    const { namespace, identity } = this.#session.client.options;
    const target = { namespace, identity, scheduleId: checked('schedule', () => parseThreadId(id)) };
    return rpc(this.#session, () => call(target)).catch((error: unknown) => {
      if (grpcCodeOf(error) !== GRPC.notFound) throw error;
      const message = `There is no schedule ${JSON.stringify(id)} in the namespace "${namespace}".`;
      throw new MidcourseError('schedule-not-found', message);
    });
  }
}

function summaryOf(id: string, info: temporal.api.schedule.v1.IScheduleListInfo): ScheduleSummary {
  const paused = Boolean(info.paused);
  return { id, ...timingOf(info.spec), paused, nextRuns: paused ? [] : (info.futureActionTimes ?? []).map(isoOf) };
}

function isoOf(time: google.protobuf.ITimestamp): string {
  return tsToDate(time).toISOString();
}

/** When a schedule starts its jobs: give `cron` or `every`. */
export interface Timing {
  /**
   * Five fields, as in `30 8 * * MON-FRI`, or a shorthand such as `@daily`. Unlike in crontab, a day of the month and a
   * weekday must both match.
   */
  cron?: string;
  /** As in `'15m'`, or milliseconds. Counted from the Unix epoch, not from the schedule's creation. */
  every?: Duration;
  /** An IANA name, for `cron`. UTC by default. */
  timeZone?: string;
}

/** A schedule that was made or edited with other tools may have none of these. */
export interface StoredTiming extends Omit<Timing, 'every'> {
  everyMs?: number;
}

// Temporal also takes six fields, but reads the extra one as the year, where other programs read seconds.
const CRON = /^(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|[\w*,/-]+( [\w*,/-]+){4})$/;

function specOf({ cron, every, timeZone }: Timing): ScheduleSpec {
  if ((cron === undefined) === (every === undefined)) throw new Error('give either cron or every');
  if (every !== undefined) {
    if (timeZone !== undefined) throw new Error('a time zone applies to cron, not to an interval');
    return { intervals: [{ every: intervalOf(every) }] };
  }
  const expression = String(cron).trim().replace(/\s+/g, ' ');
  if (!CRON.test(expression)) {
    throw new Error('cron must have five fields (minute, hour, day, month, weekday), or be a shorthand such as @daily');
  }
  // Repeat the expression as a comment: the server keeps only that and the compiled calendar.
  return { cronExpressions: [`${expression} # ${expression}`], timezone: timeZone && checkedZone(timeZone) };
}

function timingOf(spec: temporal.api.schedule.v1.IScheduleSpec | null | undefined): StoredTiming {
  return {
    cron: spec?.structuredCalendar?.[0]?.comment || undefined,
    everyMs: optionalTsToMs(spec?.interval?.[0]?.interval),
    timeZone: spec?.timezoneName || undefined,
  };
}

function intervalOf(every: Duration): number {
  const problem = new Error('every must be a whole number of seconds, at least one, as in "90s", "15m" or "1d"');
  let ms: number;
  try {
    ms = msToNumber(every);
  } catch {
    throw problem;
  }
  // Digits alone would be read as milliseconds, which nobody who types them means.
  if (ms >= 1000 && ms % 1000 === 0 && (typeof every === 'number' || /[a-z]/i.test(every))) return ms;
  throw problem;
}

function checkedZone(timeZone: string): string {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return timeZone;
  } catch {
    throw new Error(`${JSON.stringify(timeZone)} is not a time zone such as "Europe/Paris"`);
  }
}
