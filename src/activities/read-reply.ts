import { randomInt } from 'node:crypto';
import type { ResolvedAgent } from '../agents/define-agent.js';
import { jsonSchemaOf, type Validated, validate, validateArguments } from '../agents/define-tool.js';
import { type ReadJson, readJson } from '../agents/loose-json.js';
import { conformed } from '../agents/loose-values.js';
import type { Definition, ToolDefinition } from '../protocol/definition.js';
import type { ModelFinished } from '../protocol/events.js';
import { isObject, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Place } from '../protocol/middleware.js';
import type { ModelReply } from '../protocol/model.js';
import { clip, jsonBytes, kilobytes } from '../protocol/text.js';
import { DEFERRED, type Schema, type Tool } from '../protocol/tool.js';
import type { PlannedCall } from '../protocol/transcript.js';
import { findTool } from './catalog.js';
import { holdsCall, isCallAsJson, readArguments, toolNamed, unwrapped } from './loose-calls.js';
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
  for (const written of asked) {
    const { name, input, parsed, problem } = await readCall(written, reading);
    const call = { id: randomId(), name: name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed', input };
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
      calls.push({
        ...call,
        ...(problem ? { problem: clip(problem, PROBLEM_BYTES) } : await plan(call, parsed, reading)),
      });
    }
  }

  const isWhole = text === reply.text && asked.length === reply.calls.length;
  const reasoning = reply.reasoning && fits(reply.reasoning) ? reply.reasoning.toWellFormed() : undefined;
  const keepsNative =
    reply.native !== undefined && isWhole && Boolean(reasoning) === Boolean(reply.reasoning) && fits(reply.native);
  const native = keepsNative ? { prefix: reading.prefix, data: reply.native as Json } : undefined;
  const stop = reply.stop === 'end' && calls.length === 0 && !isWhole ? 'length' : reply.stop;
  const answer = stop === 'end' && calls.length === 0 ? await readAnswer(reply, reading) : {};
  return { id: randomId(), text, calls, reasoning, native, stop, rawStop: reply.rawStop?.slice(0, 100), ...answer };
}

interface ReadCall {
  name: string;
  /** The input after any repair, so that an approver sees what will run. */
  input: JsonObject;
  problem?: string;
  /** Absent if this worker lacks the tool. */
  parsed?: { tool: Tool; value: unknown };
}

async function readCall(written: ModelReply['calls'][number], { agent, definition }: Reading): Promise<ReadCall> {
  const names = definition.tools.map((tool) => tool.name);
  const name = toolNamed(written.name, names) ?? written.name;
  const read = readArguments(written.arguments);
  if (read.problem !== undefined) return { name, input: {}, problem: `Not run: the arguments are ${read.problem}.` };
  if (!isObject(read.value)) return { name, input: {}, problem: 'Not run: the arguments must be a JSON object.' };
  const input = read.value;
  const pinned = definition.tools[names.indexOf(name)];
  if (!pinned) return { name, input, problem: `There is no such tool. The tools are: ${names.join(', ') || 'none'}.` };
  const tool = await findTool(agent, name);
  const schema = tool ? jsonSchemaOf(tool.input) : pinned.inputSchema;
  const conforming = conformed(schema, unwrapped(input, name, schema), read.respelled);
  const repaired = isObject(conforming) ? conforming : input;
  if (!tool) return { name, input: repaired };
  const { chosen, result } = await firstValid(repaired, input, (each) => validateArguments(tool.input, each));
  return result.problem === undefined
    ? { name, input: chosen, parsed: { tool, value: result.value } }
    : { name, input, problem: `Not run: invalid arguments. ${result.problem}` };
}

/**
 * Picks the repaired value if it is valid, or else the original. The repair goes first because a coercing schema would
 * take "false" for true. The original is still tried because a preprocessing schema may refuse the repair.
 */
async function firstValid<Value extends Json>(
  repaired: Value,
  given: Value,
  check: (value: Value) => Promise<Validated<unknown>>,
): Promise<{ chosen: Value; result: Validated<unknown> }> {
  const result = await check(repaired);
  const isSettled = result.problem === undefined || JSON.stringify(repaired) === JSON.stringify(given);
  const asGiven = isSettled ? undefined : await check(given);
  return asGiven && asGiven.problem === undefined ? { chosen: given, result: asGiven } : { chosen: repaired, result };
}

/** Decides here what the workflow cannot, since it has no agent code: whether a call needs approval, and how it runs. */
async function plan(
  call: PlannedCall,
  parsed: ReadCall['parsed'],
  reading: Reading,
): Promise<Pick<PlannedCall, 'problem' | 'needsApproval' | 'background' | 'argument'>> {
  const pinned = reading.definition.tools.find(({ name }) => name === call.name) as ToolDefinition;
  if (!parsed)
    return pinned.builtin ? { problem: 'This tool no longer exists.' } : { needsApproval: pinned.mayNeedApproval };
  const { tool } = parsed;
  const holds = async (rule: Tool['background'], onError: boolean): Promise<true | undefined> => {
    try {
      return (typeof rule === 'function' ? await rule(parsed.value, reading.place.context) : rule) ? true : undefined;
    } catch {
      return onError || undefined;
    }
  };
  return {
    // If the check throws, the call is not known to be safe, so it needs approval.
    needsApproval: await holds(tool.needsApproval, true),
    background: await holds(tool.background, false),
    ...(['workflow', 'agent'].includes(pinned.builtin?.kind ?? '') && (await argumentOf(call, parsed.value, reading))),
  };
}

/**
 * Runs the hooks for a workflow tool or a child agent. That happens here because such a call starts without an activity
 * of its own.
 */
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

type Answer = Pick<ReadReply, 'output' | 'outputProblem' | 'strayCall'>;

/**
 * Reads a reply that has no calls. A call written as text is never run: the model may only have quoted it from
 * something it read.
 */
async function readAnswer({ text, reasoning = '' }: ModelReply, { agent, definition }: Reading): Promise<Answer> {
  const names = definition.tools.map((tool) => tool.name);
  const answer = agent.output ? await readOutput(text, agent.output) : {};
  const isStray = holdsCall(text.trim() || reasoning, names) || (!('output' in answer) && isCallAsJson(text, names));
  return isStray ? { outputProblem: answer.outputProblem, strayCall: true } : answer;
}

async function readOutput(text: string, schema: Schema): Promise<Answer> {
  const read = jsonIn(text);
  if (read.problem !== undefined) return { outputProblem: `it is ${read.problem}` };
  const repaired = conformed(jsonSchemaOf(schema), read.value, read.respelled);
  const { result } = await firstValid(repaired, read.value, (each) => validate(schema, each));
  if (result.problem !== undefined) return { outputProblem: clip(result.problem, 4096) };
  try {
    return { output: JSON.parse(JSON.stringify(result.value ?? null, plainValue)) };
  } catch (error) {
    return { outputProblem: clip(`the schema gives a value that is not JSON: ${describeError(error)}`, 4096) };
  }
}

/** Parses the whole text, or else its only code block, or else what follows a short introduction. */
function jsonIn(text: string): ReadJson {
  const whole = readJson(text);
  if (whole.problem === undefined) return whole;
  const parts = text.split(/^[ \t]*```.*$/m);
  const start = text.search(/[{[]/);
  const isIntroduced = start > 0 && /[:\n]\s*$/.test(text.slice(Math.max(0, start - 20), start));
  const inner = parts.length === 3 ? parts[1] : parts.length === 1 && isIntroduced ? text.slice(start) : undefined;
  return inner === undefined ? whole : readJson(inner);
}

const LENGTH = 9;

/** People copy a call's id from a screen, so it has none of i, l, o, 0 and 1. */
const LETTERS = 'abcdefghjkmnpqrstuvwxyz';
const SIGNS = `${LETTERS}23456789`;

/** Nine letters and digits, which is what the strictest provider demands of a call id. */
export function randomId(): string {
  // It starts with a letter, so that no shell or JSON reader takes it for a number.
  return Array.from({ length: LENGTH }, (_, index) => SIGNS[randomInt((index ? SIGNS : LETTERS).length)]).join('');
}
