import { readFileSync } from 'node:fs';
import { Client, type DataConverter } from '@temporalio/client';
import proto from '@temporalio/proto';
import { Root, type Type } from 'protobufjs';
import { fromJson } from 'protobufjs/ext/protojson';
import { startOf } from '../client/history/cursor.js';
import { carriedInto, originOf } from '../client/history/execution-reader.js';
import { eventsOfHistory } from '../client/history/facts.js';
import type { History } from '../client/history/lineage.js';
import type { Decoding, HistoryEvent } from '../client/history/pages.js';
import { modelInputAlong } from '../client/history/past.js';
import { isGap, newIn, withGaps } from '../client/history/working.js';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import type { DurableEvent } from '../protocol/events.js';
import type { Attachment } from '../protocol/files.js';
import type { ModelInput } from '../protocol/model.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import { checkOptions, DATA_CONVERTER, type Rules, TEXT } from '../protocol/options.js';
import { preview } from '../protocol/text.js';
import type { Entry, Position } from '../protocol/transcript.js';

let schema: Root | undefined;

/** Reads the JSON that the Temporal UI downloads, and that `temporal workflow show -o json` prints. */
export function parseHistory(json: string): History {
  const events = eventsOf(json);
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  if (!started) refuse('it does not begin with the start of a workflow. Save the whole history, oldest event first');
  const type = started.workflowType?.name;
  if (type !== WORKFLOW_TYPE) refuse(`it is of the workflow ${JSON.stringify(type)}, not of a thread`);
  const gap = events.findIndex(({ eventId }, index) => Number(eventId) !== index + 1);
  if (gap !== -1) refuse(`event ${gap + 1} is missing`);
  // A reset copies the start of the original execution, and names the new one only where it branches off.
  const reset = events.findLast((event) => event.workflowTaskFailedEventAttributes?.newRunId);
  const runId = reset?.workflowTaskFailedEventAttributes?.newRunId ?? started.originalExecutionRunId ?? '';
  return { threadId: started.workflowId ?? '', runId, events };
}

export function readHistoryFile(path: string): History {
  try {
    const bytes = readFileSync(path);
    // A PowerShell redirect writes UTF-16, with a byte-order mark.
    const encoding = { 65534: 'utf-16be', 65279: 'utf-16le' }[bytes.length > 1 ? bytes.readUInt16LE() : 0];
    return parseHistory(new TextDecoder(encoding).decode(bytes));
  } catch (error) {
    throw new MidcourseError('invalid-input', `${path}: ${messageOf(error)}`);
  }
}

function eventsOf(json: string): HistoryEvent[] {
  const type = historyType();
  try {
    const message = fromJson(type, JSON.parse(json), { ignoreUnknownFields: true });
    return proto.temporal.api.history.v1.History.decode(type.encode(message).finish()).events;
  } catch (error) {
    // What the UI's "Human Readable" form has in place of base64.
    const isDecoded = /"encoding":\s*"json\/plain"/.test(json);
    return refuse(
      isDecoded ? 'its payloads are written out. Download it as "Encoded"' : preview(messageOf(error), 200),
    );
  }
}

/**
 * The SDK's schema, in this package's own protobufjs. The SDK's `historyFromJSON` has no public entry point in 1.24, and
 * throws wherever npm has given its packages separate copies of protobufjs.
 */
function historyType(): Type {
  schema ??= Root.fromJSON((proto as unknown as Root).toJSON());
  return schema.lookupType('temporal.api.history.v1.History');
}

function refuse(problem: string): never {
  throw new MidcourseError('invalid-input', `That history cannot be read: ${problem}.`);
}

export interface ReplayOptions {
  /** The codecs with which the history was written. */
  dataConverter?: DataConverter;
  /** Where it was written. Only a codec that chooses its key by the namespace needs this. */
  namespace?: string;
}

export const REPLAY_RULES: Rules<ReplayOptions> = { dataConverter: DATA_CONVERTER, namespace: TEXT };

/** Like `thread.events()`, for one execution and without a server. */
export function eventsIn(history: History, options: ReplayOptions = {}): AsyncGenerator<DurableEvent> {
  return eventsOfHistory(decodingOf(history, options), history.events, startOf(history.runId));
}

/** Like `thread.modelInput()`, for a step of one execution and without a server. Stored files stay references. */
export async function modelInputIn(
  history: History,
  step: Position,
  options: ReplayOptions = {},
): Promise<ModelInput<Attachment>> {
  const [decoding, first] = [decodingOf(history, options), history.events[0] as HistoryEvent];
  const all: DurableEvent[] = [];
  for await (const event of eventsIn(history, options)) all.push(event);
  const events = newIn(await originOf(decoding, first), all);
  const fill = async (entries: Entry[]): Promise<Entry[]> => {
    const missing = entries.filter(isGap).length;
    if (missing === 0) return entries;
    const message = `This history lacks ${missing} of the ${entries.length} entries that the model was given, which the thread had moved to its store. Ask the thread itself, ${JSON.stringify(history.threadId)}, for that step.`;
    throw new MidcourseError('store-unavailable', message);
  };
  return modelInputAlong(history, { conversation: withGaps(await carriedInto(decoding, first)), events, fill }, step);
}

export function decodingOf({ threadId }: History, options: ReplayOptions): Decoding {
  checkOptions(options, REPLAY_RULES);
  const { dataConverter, namespace = 'default' } = options;
  // A client loads the converter, and connects only when it is asked for something.
  return { threadId, client: new Client({ namespace, dataConverter }) };
}
