import type { TurnResult } from '../protocol/result.js';
import { EXIT } from './exit.js';
import type { CommonOptions } from './options.js';
import { note, print, printJson } from './output.js';
import { safeLine } from './safe-text.js';
import type { EventPrinter } from './watch/event-printer.js';

/** The answer alone on standard output, what else the user must know on standard error, and the exit code. */
export function reportResult(result: TurnResult, { json }: CommonOptions, printer: EventPrinter): void {
  const { status, text, output, reason, undelivered } = result;
  const isOnScreen = process.stdout.isTTY && process.stderr.isTTY && printer.lastReply === text;
  if (status === 'completed') process.exitCode = EXIT.ok;
  else process.exitCode ??= status === 'failed' ? EXIT.failed : EXIT.incomplete;

  for (const steer of undelivered) note(`Undelivered steer ${safeLine(steer.id, 256)}: ${steer.text}`);
  if (status !== 'completed') note(`midcourse: The turn did not complete (${status}). ${reason ?? ''}`.trim());
  if (json) printJson(result);
  else if (output !== undefined) printJson(output);
  else if (text && !isOnScreen) print(text);
}
