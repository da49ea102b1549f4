import { isUtf8 } from 'node:buffer';
import { createInterface } from 'node:readline';
import type { SentControl, Turn } from '../../client/index.js';
import type { ThreadEvent } from '../../protocol/events.js';
import { refuse } from '../../protocol/fields.js';
import { EventPrinter } from '../terminal/event-printer.js';
import { note } from '../terminal/output.js';
import { reportResult } from '../thread/report.js';
import { show } from '../thread/watch.js';
import type { Participant } from './chat.js';
import { endCall } from './end-call.js';
import { type Intent, intentOf, isCommand } from './input.js';

/**
 * Each line of standard input is a turn. Stops at one that does not complete, since the next may build on it. With
 * `commands`, a line that is a command takes effect as soon as it is read.
 */
export async function pipedChat(participant: Participant, left: AbortSignal, commands = false): Promise<void> {
  const { thread, agent, me: from } = participant;
  if (commands && process.stdin.isTTY) refuse('--commands is for a standard input that is not a terminal.');
  const printer = new WholeReplyPrinter(process.stderr);
  const follow = async (turn: Turn): Promise<void> => {
    await show({ ...participant, printer, isLate: true }, turn.events({ signal: left }));
    const result = await turn.result();
    reportResult(result, {}, printer);
    if (result.status !== 'completed') return stop();
    process.exitCode = undefined;
  };
  let hasStopped = false;
  let stop = (): void => {};
  let fail = (_error: unknown): void => {};
  const stopped = new Promise<void>((resolve, reject) => {
    fail = reject;
    stop = () => {
      hasStopped = true;
      note('No further lines were sent.');
      resolve();
    };
  });
  /** The turns are shown one after another. */
  let shown: Promise<void> = Promise.resolve();
  const showNext = (next: () => Promise<void>): void => {
    shown = shown.then(() => (hasStopped ? undefined : next()));
    shown.catch(fail);
  };

  const read = async (): Promise<void> => {
    for await (const line of inputLines()) {
      if (left.aborted || hasStopped) return;
      if (!line) continue;
      const intent: Intent = commands && isCommand(line) ? intentOf(line, undefined) : { type: 'queue', text: line };
      if (intent.type === 'queue') {
        await shown;
        if (left.aborted || hasStopped) return;
        const turn = await thread.prompt(intent.text, { agent, from, ...intent.marks });
        showNext(() => follow(turn));
        if (!commands) await shown;
      } else if (intent.type === 'send') {
        const sent = await thread.send(intent.text, { agent, from, ...intent.marks });
        showNext(async () => {
          const outcome = await sent.outcome({ signal: left });
          // A message that started no turn was a steer, and was shown with the turn that it steered.
          if (outcome.status === 'prompted') await follow(sent);
        });
      } else {
        const outcome = await (await sendControl(participant, intent)).outcome({ signal: left });
        if (outcome.status === 'ignored') refuse(`${line.split(/\s/, 1)} was ignored: ${outcome.reason}.`);
      }
    }
    await shown;
  };
  await Promise.race([read(), stopped]);
}

function sendControl(participant: Participant, intent: Intent): Promise<SentControl> {
  switch (intent.type) {
    case 'cancel':
    case 'complete':
      return endCall(participant, intent);
    case 'interrupt':
    case 'pause':
    case 'unpause':
      return participant.thread.control(intent.type, { from: participant.me });
    default:
      return refuse(intent.type === 'mistake' ? intent.problem : `/${intent.type} needs a terminal.`);
  }
}

/**
 * Prints only whole replies: a pipe cannot take back the tokens of a retried request, and the final answer goes to
 * standard output.
 */
class WholeReplyPrinter extends EventPrinter {
  /** A reply that is held back, since it is the final answer unless another request follows. */
  #held: ThreadEvent | undefined;

  override show(event: ThreadEvent): void {
    const goesOn = event.type === 'steer.delivered' || event.type === 'model.started';
    if (this.#held && goesOn) super.show(this.#held);
    if (goesOn || event.type === 'turn.finished') this.#held = undefined;
    if (event.type === 'model.finished' && event.calls.length === 0 && !this.beginsWait(event)) this.#held = event;
    else if (!event.type.endsWith('.delta')) super.show(event);
    this.lastReply = undefined;
  }
}

async function* inputLines(): AsyncGenerator<string> {
  const { stdin } = process;
  while (!stdin.readableEnded) {
    const lines = createInterface({ input: stdin.setEncoding('latin1'), crlfDelay: Number.POSITIVE_INFINITY });
    for await (const line of lines) {
      const bytes = Buffer.from(line, 'latin1');
      if (!isUtf8(bytes)) refuse('Standard input is not UTF-8 text.');
      // During a turn a terminal is read for approvals, and a `y` must not also be a prompt.
      if (stdin.isTTY) {
        lines.close();
        stdin.setEncoding('utf8');
      }
      yield bytes.toString().trim();
    }
  }
}
