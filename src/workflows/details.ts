import { workflowInfo } from '@temporalio/workflow';
import { canGoOn } from '../core/lifecycle.js';
import { runningTurn, taskOf } from '../core/state.js';
import { statusOf } from '../core/status.js';
import { preview, shellWords } from '../protocol/text.js';
import { GO_ON, type Hold, type OpenCall, type PendingSteer, type Refusal, type Status } from '../protocol/workflow.js';
import type { WorkflowExecution } from './execution.js';

// The page that the Temporal UI shows of an execution, in Markdown: what has happened, and what to send next.

const LISTED = 10;

type Line = string | false | undefined;

export function detailsOf(execution: WorkflowExecution): string {
  const status = statusOf(execution, execution.modelPhase);
  const isOver = Boolean(execution.closed || execution.continued);
  // The list is cut short, so calls that await a person come first.
  const calls = status.calls.toSorted((one, other) => Number(!one.input) - Number(!other.input));
  return [
    headline(execution, status),
    list(turnSoFar(execution, status)),
    ...section('Refused signals, newest first', [...(status.refusals ?? [])].reverse(), describeRefusal),
    ...section(
      'Calls with an unknown outcome, to check before they are repeated',
      status.unknownCalls ?? [],
      ({ call, tool, step }) => `${code(tool)}, call ${code(call)}, in step ${step}`,
    ),
    ...(isOver ? [] : [...holdsUp(status), ...section('Open calls', calls, describeCall)]),
    ...(execution.continued
      ? []
      : section(isOver ? 'Undelivered steers' : 'Pending steers', execution.state.steers, (steer) =>
          describeSteer(steer, !isOver),
        )),
    ...(isOver ? afterTheEnd(execution) : signalsToSend(execution, status)),
  ].join('\n\n');
}

function headline({ closed, continued }: WorkflowExecution, { state, phase, agent, turn, step }: Status): string {
  const position = `${agent ? `${code(agent)}, ` : ''}turn ${turn}, step ${step}`;
  if (continued) return `**continued**: ${position}`;
  const more = closed === 'cancelled' ? closed : phase;
  return `**${state}**${more === state ? '' : ` (${more})`}: ${position}`;
}

function turnSoFar({ state, refusal }: WorkflowExecution, status: Status): Line[] {
  const { phase, paused, queuedPrompts, usage, compactions, outcome } = status;
  const task = taskOf(state);
  const said = outcome && !refusal && state.turn?.text;
  const facts = [
    `${usage.inputTokens} tokens in, ${usage.outputTokens} out`,
    usage.costUsd > 0 && `$${usage.costUsd.toFixed(4)}`,
    compactions > 0 && `compactions: ${compactions}`,
    queuedPrompts > 0 && `queued prompts: ${queuedPrompts}`,
    paused && phase !== 'paused' && phase !== 'closed' && 'pauses before its next request',
  ];
  return [
    task !== undefined && `Task: ${code(task)}`,
    said && `${outcome.status === 'completed' ? 'Answer' : 'Last reply'}: ${code(said, 1000)}`,
    outcome && `Outcome: **${outcome.status}**${outcome.reason ? `: ${code(outcome.reason, 1000)}` : ''}`,
    facts.filter(Boolean).join('; '),
  ];
}

function holdsUp({ phase, calls, blocked, outage }: Status): string[] {
  const awaitsBackground = phase === 'tools' && calls.every(({ background }) => background);
  return [
    ...(outage
      ? [
          `**Failing since ${outage.since}**: ${code(outage.reason, 1000)}`,
          'It is tried again by itself, and goes on once that is cured. Pending Activities has the latest attempt.',
        ]
      : []),
    ...(blocked ? [`**A call cannot start**, and is tried again by itself: ${code(blocked, 1000)}`] : []),
    ...(awaitsBackground ? ['The turn waits for its calls in the background. A result or a steer wakes it.'] : []),
    ...calls
      .flatMap(({ hold }) => hold ?? [])
      .slice(0, LISTED)
      .flatMap(describeHold),
  ];
}

/**
 * Describes what holds up a child. The child's signals are sent from another page of the UI, so this shows CLI commands
 * instead.
 */
function describeHold({ threadId, cause, call = '', about = '' }: Hold): string[] {
  const child = `**The child agent** ${code(threadId)}`;
  const shown = code(about);
  if (cause === 'outage') return [`${child} keeps failing, and tries again by itself: ${shown}`];
  if (cause === 'paused') return [`${child} is paused.`, command('unpause', [threadId])];
  if (cause === 'question') return [`${child} asks: ${shown}`, command('answer', [threadId, call, 'TEXT'])];
  return [
    `${child} awaits approval of ${shown}`,
    command('approve', [threadId, call]),
    command('deny', [threadId, call]),
  ];
}

function signalsToSend({ state }: WorkflowExecution, status: Status): string[] {
  const { turn, paused } = status;
  const prompt = (text: string): string => signal('prompt', state.definition ? text : { text, agent: 'NAME' });
  const steps = runningTurn(state)
    ? [
        `Steer at the next boundary: ${signal('steer', '…')}`,
        !paused && `Steer at once: ${signal('steer', { text: '…', urgent: true })}`,
        !paused && `Hold before the next request: ${signal('pause', {})}`,
        `End the turn, and keep its work: ${signal('interrupt', { turn })}`,
      ]
    : [
        status.state === 'failed' && `Go on, once the cause is cured: ${prompt(GO_ON)}`,
        `Start turn ${turn + 1}: ${prompt('…')}`,
        `Close the thread: ${signal('close', {})}`,
      ];
  return [
    '**Signals to send**, under More Actions',
    list([paused && `Lift the pause: ${signal('unpause', {})}`, ...steps]),
  ];
}

function afterTheEnd({ state, continued, refusal, parentId }: WorkflowExecution): string[] {
  const { workflowId } = workflowInfo();
  if (continued) {
    const what = runningTurn(state) ? 'The turn' : 'This turn is over. The thread';
    return [`${what} goes on in a later execution: see Latest Execution, above.`];
  }
  if (refusal) return [];
  if (parentId) return [`Its parent, ${code(parentId)}, decides how to go on.`];
  return canGoOn(state) || state.prompts.length > 0
    ? ['To go on where it stopped:', command('resume', [workflowId])]
    : ['To give it more work:', command('resume', [workflowId], ['--prompt', 'TEXT'])];
}

function section<T>(title: string, items: T[], describe: (item: T) => string): string[] {
  return items.length > 0 ? [`**${title}: ${items.length}**`, list(items.slice(0, LISTED).map(describe))] : [];
}

function list(lines: Line[]): string {
  return lines.flatMap((line) => (line ? `- ${line}` : [])).join('\n');
}

function describeRefusal({ signal, reason, from, time }: Refusal): string {
  return `${code(signal)}${from ? ` from ${code(from)}` : ''} at ${time}: ${code(reason)}`;
}

function describeSteer({ id, text, from, role, urgent }: PendingSteer, isPending: boolean): string {
  const marks = [urgent && 'urgent', role !== 'user' && role].filter(Boolean).join(', ');
  const handle = isPending ? `; ${signal('withdrawSteer', id)} takes it back` : `, id ${payload(id)}`;
  return `${code(text)}${from ? ` from ${code(from)}` : ''}${marks ? ` (${marks})` : ''}${handle}`;
}

function describeCall(open: OpenCall): string {
  const { call, tool, state, background } = open;
  const canStop = ['running', 'child', 'workflow', 'deferred'].includes(state);
  const stop = canStop ? `; ${signal('cancelCall', call)} stops it` : '';
  return `${code(tool)}${background ? `, call ${code(call)} in the background,` : ''} ${doing(open)}${stop}`;
}

function doing({ call, state, input, until, threadId = '', workflowId = '' }: OpenCall): string {
  switch (state) {
    case 'queued':
    case 'running':
      return `is ${state}`;
    case 'sleep':
      return `sleeps until ${until}`;
    case 'child':
      return `runs as the thread ${code(threadId)}`;
    case 'workflow':
      return `runs as the workflow ${code(workflowId)}`;
    case 'deferred':
      return `awaits ${signal('complete', { call, output: '…' })}, until ${until}`;
    case 'finished':
      return 'has ended, and the model is told at the next boundary';
    case 'approval': {
      const signals = `${signal('approve', call)}, or ${signal('deny', { call, reason: '…' })}`;
      return `awaits approval of ${code(JSON.stringify(input ?? {}), 1000)}${until ? `, until ${until}` : ''}: send ${signals}`;
    }
    case 'question':
      return `asks ${code(typeof input?.question === 'string' ? input.question : '', 1000)}: send ${signal('answer', { call, text: '…' })}`;
  }
}

function signal(name: string, argument: unknown): string {
  return `\`${name}\` with ${payload(argument)}`;
}

/** A signal's argument as a code span: never shortened, and with escapes for what a browser would hide or collapse. */
function payload(argument: unknown): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const json = JSON.stringify(argument).replace(/ (?= )|[^\S ]|\p{Cc}|\p{Bidi_Control}/gu, escaped);
  const ticks = ticksAround(json);
  return ticks + json + ticks;
}

function command(name: string, operands: string[], flags: string[] = []): string {
  const { namespace } = workflowInfo();
  const where = namespace === 'default' ? [] : ['--namespace', namespace];
  const line = `midcourse ${name} ${shellWords([...where, ...flags], operands)}`;
  const fence = ticksAround(line).padEnd(3, '`');
  return `${fence}\n${line}\n${fence}`;
}

/** Inside a code span, users' text stays text, and no link is made of it. */
function code(text: string, length = 300): string {
  const line = preview(text, length).replace(/\p{Cc}|\p{Bidi_Control}/gu, '\uFFFD');
  const ticks = ticksAround(line);
  return `${ticks} ${line} ${ticks}`;
}

function ticksAround(text: string): string {
  return '`'.repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((found) => found.length)) + 1);
}
