import { z } from 'zod';
import type { Builtin } from '../protocol/definition.js';
import { refuseUnknown } from '../protocol/fields.js';
import { DEFAULTS } from '../protocol/limits.js';
import { checkSettings } from '../protocol/options.js';
import type { Tool } from '../protocol/tool.js';
import { checkDeclaration, must } from './checks.js';
import type { Agent, BuiltinTool } from './define-agent.js';
import { defineTool } from './define-tool.js';

const YEAR_IN_SECONDS = 366 * 24 * 3600;
const words = (): z.ZodString => z.string().refine((text) => /\S/.test(text), 'must not be blank');

type NoOptions = Record<string, never>;

/** Lets the agent ask a question, and wait for the answer, or for a steer, for as long as it takes. */
export function askUserTool(options: NoOptions = {}): Tool {
  checkSettings('askUserTool', options, {});
  const description = 'Ask the user a question and wait for the answer. Use it only when you cannot go on without one.';
  return builtinTool('ask_user', description, z.object({ question: words() }), { kind: 'ask' });
}

/** Lets the agent wait on a Temporal timer. It returns early when a steer is pending. */
export function sleepTool(options: NoOptions = {}): Tool {
  checkSettings('sleepTool', options, {});
  const input = z.object({ seconds: z.number().min(0).max(YEAR_IN_SECONDS) });
  return builtinTool('sleep', 'Wait for a number of seconds. Ends early if the user sends a message.', input, {
    kind: 'sleep',
  });
}

/** Gives the agent a to-do list and notes of its own, which every compaction keeps word for word. */
export function notesTool(options: NoOptions = {}): Tool {
  checkSettings('notesTool', options, {});
  const description =
    'Keep a to-do list and notes for yourself. They are kept word for word when older messages are summarized, so put here what you must not forget. A field that you give replaces its old value. Give neither to read them.';
  const todo = z.strictObject({ text: z.string(), status: z.enum(['pending', 'in_progress', 'done']) });
  const input = z.strictObject({ todos: z.array(todo).optional(), notes: z.string().optional() });
  return builtinTool('notes', description, input, { kind: 'notes' });
}

/** Lets the agent look at its background calls, cancel one, and steer a child agent among them. */
export function backgroundTools(options: NoOptions = {}): Tool[] {
  checkSettings('backgroundTools', options, {});
  const call = words().describe('The id of a call in the background.');
  return [
    builtinTool(
      'background_calls',
      'List your calls that are in the background. You need not poll: each result comes by itself, and ending your reply waits for it.',
      z.strictObject({}),
      { kind: 'listCalls' },
    ),
    builtinTool('cancel_call', 'Stop a call that runs in the background.', z.strictObject({ call }), {
      kind: 'cancelCall',
    }),
    builtinTool(
      'steer_agent',
      'Send a message to an agent that you have started in the background. It reads it after its current step, or at once if it is urgent.',
      z.strictObject({ call, text: words(), urgent: z.boolean().optional() }),
      { kind: 'steerChild' },
    ),
  ];
}

const POLICIES = ['needsApproval', 'approvalTimeoutMs', 'background'] as const;

export interface WorkflowToolOptions<Input>
  extends Pick<Tool<Input>, 'name' | 'description' | 'input' | 'timeoutMs' | (typeof POLICIES)[number]> {
  workflowType: string;
  /** By default, the thread's. */
  taskQueue?: string;
}

/**
 * Runs one of your own Temporal workflows as a child, with the call's input as its argument. The model gets its result,
 * or the message of its failure. On a timeout, an interrupt or a `cancelCall`, the workflow is asked to cancel, and the
 * turn does not wait for it. If it is terminated, the call ends as `unknown`.
 */
export function workflowTool<Input>(options: WorkflowToolOptions<Input>): Tool {
  checkDeclaration('Tool', options, () => {
    refuseUnknown(options, ['name', 'description', 'input', 'workflowType', 'taskQueue', 'timeoutMs', ...POLICIES]);
    for (const field of ['workflowType', ...(options.taskQueue === undefined ? [] : ['taskQueue'])]) {
      const value: unknown = Reflect.get(options, field);
      must(
        typeof value === 'string' && value && Buffer.byteLength(value) <= 255,
        `"${field}" must be a string of 1 to 255 bytes.`,
      );
    }
  });
  const {
    name,
    description,
    input,
    workflowType,
    taskQueue,
    timeoutMs = DEFAULTS.deferredTimeoutMs,
    ...policies
  } = options;
  const tool = builtinTool(name, description, input, { kind: 'workflow', workflowType, taskQueue });
  return defineTool(Object.assign(tool, policies, { timeoutMs }));
}

export interface AgentToolOptions extends Pick<Tool<{ task: string }>, 'description' | (typeof POLICIES)[number]> {
  /** By default, the agent's. */
  name?: string;
}

/**
 * Hands a task to another agent, which runs as a child workflow. Name the agent to refer to one that is listed
 * elsewhere.
 *
 * Children that run side by side share what is left of the parent's budget equally. A child's thread id is its
 * parent's, a dot and the call's id, shortened to 255 bytes if need be. After a rollover, the parent watches each
 * running child with an activity, which takes one of a worker's slots.
 */
export function agentTool(agent: Agent | string, options: AgentToolOptions): Tool {
  const child = typeof agent === 'string' ? undefined : agent;
  const agentName = child?.name ?? String(agent);
  const input = z.object({ task: words().describe('The whole task: the agent sees nothing of this conversation.') });
  const { name = agentName, description, ...policies } = options ?? {};
  checkDeclaration('Tool', { name }, () => refuseUnknown(options ?? {}, ['name', 'description', ...POLICIES]));
  const tool = builtinTool(name, description, input, { kind: 'agent', agent: agentName });
  return defineTool(Object.assign(tool, policies, { child }));
}

function builtinTool(name: string, description: string, input: Tool['input'], builtin: Builtin): BuiltinTool {
  const execute = (): never => {
    throw new Error(`${name} is carried out by the workflow, and cannot be called directly.`);
  };
  return { ...defineTool({ name, description, input, execute }), builtin };
}
