import { randomInt } from 'node:crypto';
import type { ResolvedAgent } from '../agents/define-agent.js';
import { validate, validateArguments } from '../agents/define-tool.js';
import type { Definition } from '../protocol/definition.js';
import { messageOf } from '../protocol/errors.js';
import type { ModelFinished } from '../protocol/events.js';
import { isObject, isTooDeep, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Place } from '../protocol/middleware.js';
import type { ModelReply } from '../protocol/model.js';
import { clip, jsonBytes, kilobytes, preview } from '../protocol/text.js';
import { DEFERRED, type Schema, type Tool } from '../protocol/tool.js';
import type { PlannedCall } from '../protocol/transcript.js';
import { findTool } from './catalog.js';
import { callThroughHooks } from './middleware.js';
import { describeError, outcomeOfOutput, plainValue } from './tool-output.js';

interface Reading {
  agent: ResolvedAgent;
  definition: Definition;
  prefix: string;
  place: Place;
}

type ReadReply = Omit<ModelFinished, 'type' | 'turn' | 'step' | 'usage' | 'route'>;

const PROBLEM_BYTES = 400;

/** Turns whatever a model sent into a reply that fits a payload, and that every provider will take back. */
export async function readReply(reply: ModelReply, reading: Reading): Promise<ReadReply> {
  const text = clip(reply.text, LIMITS.replyTextBytes);
  const asked = reply.stop === 'refusal' ? [] : reply.calls.slice(0, LIMITS.callsPerBatch);
  let room = LIMITS.replyBytes - jsonBytes(text);
  const fits = (value: unknown): boolean => {
    const bytes = jsonBytes(value);
    if (bytes > room) return false;
    room -= bytes;
    return true;
  };

  const calls: PlannedCall[] = [];
  for (const { name, arguments: json } of asked) {
    const call = {
      id: randomId(),
      name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed',
      ...parseArguments(json),
    };
    if (!fits(call.input)) {
      calls.push({
        ...call,
        input: {},
        problem: `Not run: the arguments of one reply are limited to ${kilobytes(LIMITS.replyBytes)}. Send fewer or smaller calls.`,
      });
    } else if (reply.stop === 'length') {
      calls.push({ ...call, problem: 'Not run: your reply was cut at its length limit. Send fewer or smaller calls.' });
    } else if (reply.calls.length > asked.length) {
      calls.push({ ...call, problem: `Not run: a reply may hold at most ${LIMITS.callsPerBatch} calls.` });
    } else {
      calls.push({ ...call, ...(call.problem ? {} : await check({ ...call, name }, reading)) });
    }
  }

  const isWhole = text === reply.text && asked.length === reply.calls.length;
  const reasoning = reply.reasoning && fits(reply.reasoning) ? reply.reasoning.toWellFormed() : undefined;
  const keepsNative =
    reply.native !== undefined && isWhole && Boolean(reasoning) === Boolean(reply.reasoning) && fits(reply.native);
  const native = keepsNative ? { prefix: reading.prefix, data: reply.native as Json } : undefined;
  const stop = reply.stop === 'end' && calls.length === 0 && !isWhole ? 'length' : reply.stop;
  const { output } = reading.agent;
  const answer = output && stop === 'end' && calls.length === 0 ? await readOutput(text, output) : {};
  return { id: randomId(), text, calls, reasoning, native, stop, rawStop: reply.rawStop?.slice(0, 100), ...answer };
}

function parseArguments(json: string): { input: JsonObject; problem?: string } {
  try {
    const input: unknown = JSON.parse(json.trim() || '{}', (_key, value) =>
      typeof value === 'string' ? value.toWellFormed() : value,
    );
    if (input === null) return { input: {} };
    const problem = isTooDeep(input) ? `they are nested more than ${LIMITS.jsonDepth} deep` : inexactNumberIn(json);
    if (problem) return { input: {}, problem: `Not run: the arguments cannot be passed on, since ${problem}.` };
    return isObject(input)
      ? { input: input as JsonObject }
      : { input: {}, problem: 'Not run: the arguments must be a JSON object.' };
  } catch (error) {
    return { input: {}, problem: `Not run: the arguments are not valid JSON (${preview(messageOf(error))}).` };
  }
}

/** JSON allows whole numbers that JavaScript would round to other digits. */
function inexactNumberIn(json: string): string | undefined {
  if (!/\d{16}/.test(json)) return undefined;
  const numbers =
    json
      .replace(/\\./g, '')
      .replace(/"[^"]*"/g, '')
      .match(/-?\d[\d.e+-]*/gi) ?? [];
  const inexact = numbers.find(
    (number) => /^-?\d+$/.test(number) && String(Number(number)) !== number && number !== '-0',
  );
  return (
    inexact && `${preview(inexact, 40)} has too many digits for a number. Write it as a string, if the schema allows`
  );
}

/** Decides here what the workflow cannot, since it has no agent code: whether a call is valid, and needs approval. */
async function check(
  { id, name, input }: PlannedCall,
  reading: Reading,
): Promise<Pick<PlannedCall, 'problem' | 'needsApproval' | 'background' | 'argument'>> {
  const { tools } = reading.definition;
  const pinned = tools.find((tool) => tool.name === name);
  if (!pinned) {
    const known = tools.map((tool) => tool.name).join(', ') || 'none';
    return { problem: clip(`There is no such tool. The tools are: ${known}.`, PROBLEM_BYTES) };
  }
  const tool = await findTool(reading.agent, name);
  if (!tool)
    return pinned.builtin ? { problem: 'This tool no longer exists.' } : { needsApproval: pinned.mayNeedApproval };
  const parsed = await validateArguments(tool.input, input);
  if (parsed.problem !== undefined)
    return { problem: clip(`Not run: invalid arguments. ${parsed.problem}`, PROBLEM_BYTES) };
  const holds = async (rule: Tool['background'], onError: boolean): Promise<true | undefined> => {
    try {
      return (typeof rule === 'function' ? await rule(parsed.value, reading.place.context) : rule) ? true : undefined;
    } catch {
      return onError || undefined;
    }
  };
  return {
    // A check that fails has not said that the call is safe.
    needsApproval: await holds(tool.needsApproval, true),
    background: await holds(tool.background, false),
    ...(['workflow', 'agent'].includes(pinned.builtin?.kind ?? '') &&
      (await argumentOf({ id, name, input }, parsed.value, reading))),
  };
}

/** A workflow or a child agent starts with no activity of its own, so the schema and the hooks have their say here. */
async function argumentOf(
  { id: call, name, input }: PlannedCall,
  parsed: unknown,
  { agent, place }: Reading,
): Promise<Pick<PlannedCall, 'argument' | 'problem'>> {
  let passed: string | undefined;
  try {
    // A hook that changes its input must not change the call as the model made it.
    const given = { name, input: JSON.parse(JSON.stringify(parsed, plainValue)) };
    const output = await callThroughHooks(agent, [], given, { ...place, call }, async (argument) => {
      passed = JSON.stringify(argument, plainValue);
      return DEFERRED;
    });
    if (passed === undefined) return { problem: clip(`Not run. ${outcomeOfOutput(output).text}`, PROBLEM_BYTES) };
    if (passed === JSON.stringify(input)) return {};
    return passed.length > LIMITS.replyTextBytes
      ? { problem: 'Not run: the arguments are too large.' }
      : { argument: JSON.parse(passed) };
  } catch (error) {
    return { problem: clip(describeError(error), PROBLEM_BYTES) };
  }
}

async function readOutput(text: string, schema: Schema): Promise<Pick<ReadReply, 'output' | 'outputProblem'>> {
  try {
    const json = text.trim().replace(/^```(?:json)?|```$/g, '');
    const value: unknown = JSON.parse(json);
    const problem = isTooDeep(value) ? `it is nested more than ${LIMITS.jsonDepth} deep` : inexactNumberIn(json);
    const parsed = problem ? { problem } : await validate(schema, value);
    return parsed.problem === undefined
      ? { output: JSON.parse(JSON.stringify(parsed.value ?? null, plainValue)) }
      : { outputProblem: clip(parsed.problem, 4096) };
  } catch (error) {
    return { outputProblem: `it is not valid JSON (${preview(messageOf(error))})` };
  }
}

const LENGTH = 9;

/** Nine letters and digits, which is what the strictest provider demands of a call id. */
export function randomId(): string {
  // It starts with a letter, so that no shell or JSON reader takes it for a number.
  return randomInt(10 * 36 ** (LENGTH - 1), 36 ** LENGTH).toString(36);
}
