import { Context } from '@temporalio/activity';
import { modelsOf } from '../agents/define-agent.js';
import { gainsNothing } from '../core/compaction.js';
import { prefixOf, render, unsignedPrefixOf, withFiles } from '../core/render.js';
import {
  archivedLength,
  entryOf,
  filesOf,
  lastReply,
  lastReplyIndex,
  sizeOfAll,
  unreadFrom,
} from '../core/transcript.js';
import { priced, totalTokens, usageBeyond } from '../core/usage.js';
import { capacityOf, lessonOf } from '../core/window.js';
import { type CallModelInput, MISSING_FILES, type SpentInput, type TranscriptDelta } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import { messageOf } from '../protocol/errors.js';
import type { LiveEvent, ModelFinished, Route } from '../protocol/events.js';
import { isStored } from '../protocol/files.js';
import type { SentRequest } from '../protocol/middleware.js';
import type { Model, ModelRequest } from '../protocol/model.js';
import { ModelError } from '../protocol/model-error.js';
import type { Usage } from '../protocol/result.js';
import type { Archive, Entry, ReplyEntry } from '../protocol/transcript.js';
import { extendArchive } from '../store/archive.js';
import { repairedRoute, suitedRoute } from './adapt-route.js';
import { type Asking, askModels } from './ask-models.js';
import { ActivityError, type Attempt, unlessAborted } from './attempts.js';
import { estimateInput } from './meter.js';
import { type Asked, generate, objectionTo, placeOf } from './middleware.js';
import { randomId, readReply } from './read-reply.js';
import type { Services } from './services.js';
import { withNewest } from './thread-cache.js';

const EMPTY_REPLIES = 3;

/** The share of a model's room that is left after a summary and the messages kept with it. */
const UNREAD_SHARE = 0.6;

/** How long a reply waits for an archive write that is not urgent. */
const ARCHIVING_GRACE_MS = 2000;

export async function callModel(services: Services, attempt: Attempt, input: CallModelInput): Promise<ModelFinished> {
  const { catalog, cache, live, reached, cooldowns } = services;
  const { threadId, runId, signal } = attempt;
  const { turn, step } = input;
  const { compactions } = input.transcript;
  const agent = await catalog.resolve({ ...input, threadId });
  const place = placeOf(attempt, agent, input);
  const [definition, transcript] = await Promise.all([
    cache.definition(attempt, input.definition),
    cache.transcript(attempt, input.transcript),
  ]);
  const files = await cache.files(attempt, transcript.entries).catch(async (error: unknown) => {
    throw (await missingFiles(services, attempt, transcript.entries, turn)) ?? error;
  });
  const finishArchiving = startArchiving(services, attempt, input.transcript, transcript.entries);
  const publish = (event: LiveEvent): void => live.publish(threadId, runId, event);

  const request = async (
    model: Model,
    route: Route,
  ): Promise<Asked & { record(replyId: string): SentRequest | undefined }> => {
    const position = { turn, step, attempt: randomId() };
    const rendered = render(definition, route, transcript.entries, compactions);
    const given: ModelRequest = {
      ...(await withFiles(rendered, files)),
      signal,
      onDelta: ({ type, text }) => {
        if (type !== 'arguments') publish({ type: `${type}.delta`, ...position, text });
      },
    };
    const asked = await generate({ agent, attempt, place, rerun: input.rerun }, model, given, () =>
      estimateInput(definition, transcript.entries),
    );
    const follows = lastReply(transcript.entries)?.id;
    return {
      ...asked,
      record: (replyId) => asked.sent && services.sent.record({ runId, follows, replyId }, rendered, given, asked.sent),
    };
  };

  // If a changed request can avoid a refusal, send it at once rather than wait for a retry.
  const ask = async (model: Model, first: Route): Promise<ModelFinished> => {
    const conversation = { definition, entries: transcript.entries, compactions };
    let [route, empties] = [await suitedRoute(first, { agent, model, signal }, conversation), 0];
    for (;;) {
      let asked: Awaited<ReturnType<typeof request>>;
      try {
        asked = await request(model, route);
      } catch (error) {
        const repaired = repairedRoute(route, first, error, conversation);
        if (!repaired) throw error;
        route = repaired;
        continue;
      }
      const { reply, usage } = asked;
      const prefix = (reply.unsigned ? unsignedPrefixOf : prefixOf)(definition, route, compactions);
      const read = await readReply(reply, { agent, definition, prefix, place });
      if (reply.stop !== 'end' || reply.calls.length > 0 || reply.text.trim() || read.strayCall || input.mayWait) {
        const wasted = usageBeyond(attempt.meter.total ?? usage, usage);
        const counted = { usage, wasted, multiPass: reply.multiPass };
        return { type: 'model.finished', turn, step, ...read, ...counted, route, sent: asked.record(read.id) };
      }
      if (++empties === EMPTY_REPLIES)
        throw new ModelError('invalid-request', `${model.id} gave ${empties} empty replies in a row.`);
    }
  };

  const asking = { attempt, agent, definition, route: input.route, sticky: step > 1, reached, cooldowns };
  try {
    const finished = await askModels({ ...asking, ...fitting(definition, input, transcript.entries) }, ask);
    const isUnusable = finished.outputProblem || finished.strayCall;
    const isAnswer = finished.stop === 'end' && finished.calls.length === 0 && !isUnusable && !input.mayWait;
    if (isAnswer) finished.objection = await objectionTo(agent, finished, place);
    const archived = await finishArchiving();
    const asked = archived ? withNewest(transcript, archived.entries) : transcript;
    cache.keepTranscript(attempt, asked, entryOf(finished) as ReplyEntry, compactions);
    if (finished.calls.length === 0) cache.forgetFiles(attempt, transcript.entries);
    return { ...finished, archive: archived?.archive };
  } catch (error) {
    const delayMs = (error as ActivityError).retryInMs;
    if (delayMs) publish({ type: 'model.retrying', turn, step, reason: messageOf(error), delayMs });
    throw error;
  } finally {
    live.end(threadId);
  }
}

/**
 * Starts the archive write alongside the request, to hide the store's latency. A retry writes only after its reply, so
 * that failing attempts do not each write. Returns the function that awaits the write.
 */
function startArchiving(
  { cache }: Services,
  attempt: Attempt,
  { archiving }: TranscriptDelta,
  entries: Entry[],
): () => Promise<{ archive: Archive; entries: Entry[] } | undefined> {
  if (!archiving) return async () => undefined;
  const store = cache.storeOf(attempt);
  const added = entries.slice(archivedLength({ archive: archiving.onto }));
  const write = (): ReturnType<typeof extendArchive> => extendArchive(store, archiving.onto, added);
  const early = attempt.context.info.attempt === 1 ? write().catch(() => undefined) : undefined;
  return async () => {
    if (archiving.isUrgent) return (await early) ?? attempt.awaitStore(write);
    return unlessAborted(early ?? write().catch(() => undefined), AbortSignal.timeout(ARCHIVING_GRACE_MS));
  };
}

/**
 * The error for files of earlier turns that a signal referred to but that were never stored. The message's own turn
 * waits for them, as for any missing content; after an interrupt the thread goes on without them.
 */
async function missingFiles(
  { cache }: Services,
  attempt: Attempt,
  entries: Entry[],
  turn: number,
): Promise<ActivityError | undefined> {
  const names: string[] = [];
  for (const entry of entries.slice(lastReplyIndex(entries) + 1)) {
    if ((entry.type !== 'prompt' && entry.type !== 'steer') || entry.turn === turn) continue;
    const found = await Promise.all(
      filesOf(entry)
        .filter(isStored)
        .map(({ ref }) => cache.storeOf(attempt).find(ref)),
    );
    if (found.includes(undefined)) names.push(entry.id);
  }
  return names.length > 0
    ? new ActivityError(MISSING_FILES, 'The store lacks files of an earlier turn.', undefined, names)
    : undefined;
}

/** The checks that hold each model to its own window. */
function fitting(
  definition: Definition,
  { learned, tokens = 0 }: CallModelInput,
  entries: Entry[],
): Pick<Asking, 'checkFit' | 'overflowOf' | 'compactionHelps'> {
  const unasked = new WeakSet<ModelError>();
  return {
    // Check before sending: some servers silently cut an input that is too long.
    checkFit(model) {
      if (tokens <= capacityOf(definition, learned, model).tokens) return;
      const error = new ModelError('overflow', `The conversation does not fit the window of ${model.id}.`);
      unasked.add(error);
      throw error;
    },
    compactionHelps(model) {
      const cut = unreadFrom(entries);
      const { room } = capacityOf(definition, learned, model);
      return !gainsNothing(entries, cut) && sizeOfAll(entries.slice(cut)).tokens <= room * UNREAD_SHARE;
    },
    overflowOf({ id, contextWindow }, error) {
      const unread = sizeOfAll(entries.slice(lastReplyIndex(entries) + 1));
      const evidence = {
        stated: error.contextWindow,
        isBytes: error.status === 413,
        acceptedTokens: tokens - unread.tokens,
      };
      const refused = { tokens, bytes: sizeOfAll(entries).bytes, files: entries.flatMap(filesOf).length };
      return { model: { id, contextWindow }, lesson: unasked.has(error) ? undefined : lessonOf(refused, evidence) };
    },
  };
}

/** What an abandoned request had cost. If its worker does not report, the whole input is assumed to be charged. */
export async function spentOn({ stops, catalog }: Services, input: SpentInput): Promise<Usage | undefined> {
  const { work = '', route, tokens } = input;
  const { workflowId: threadId = '', runId = '' } = Context.current().info.workflowExecution ?? {};
  const told = await stops.spent(runId, work);
  if (told) return totalTokens(told) > 0 ? told : undefined;
  const models = await catalog.resolve({ ...input, threadId }, ['model', 'fallbacks']).then(modelsOf, () => []);
  return priced({ inputTokens: tokens }, (models.find(({ id }) => id === route?.model) ?? models[0])?.price);
}
