import { Argument, type Command, Option } from 'commander';
import type { Field } from '../../protocol/fields.js';
import { offered, type SignalName } from '../../protocol/operations.js';
import type { CommonOptions } from '../arguments.js';
import { imageOption, jsonObject, notBlank, osUser, readText, wholeNumber } from '../arguments.js';
import { threadCommand } from './command.js';

export interface SendingOptions extends CommonOptions {
  wait?: boolean;
  sendsContent?: boolean;
}

export interface SignalCommand {
  signal: SignalName;
  name: string;
  /** The fields that are operands, in order. The others are flags. */
  operands: readonly string[];
  /** Required fields that may be left out all the same, each with what its help adds about that. */
  omissible?: Record<string, string>;
  waitsFor: string;
  send(threadId: string, input: Record<string, unknown>, options: SendingOptions): Promise<void>;
}

/** A command whose operands and flags are a signal's fields. */
export function signalCommand(program: Command, declared: SignalCommand): Command {
  const { signal, name, operands, omissible = {}, waitsFor, send } = declared;
  const { summary, fields } = offered(signal);
  const fieldOf = (operand: string): Field => fields[operand] as Field;
  const command = threadCommand(program, name, asHelp(summary));

  const isOptional = (operand: string): boolean => fieldOf(operand).optional === true || operand in omissible;
  const usage = operands.map((operand) => (isOptional(operand) ? `[${operand}]` : `<${operand}>`));
  command.usage(['[options] <thread>', ...usage].join(' '));
  for (const [index, operand] of operands.entries()) {
    const field = fieldOf(operand);
    const help = asHelp(field.schema.description) + (isText(field) ? ', or - for standard input' : '');
    const argument = new Argument(operand, help + (omissible[operand] ?? ''));
    if (operands.slice(0, index + 1).some(isOptional)) argument.argOptional();
    command.addArgument(isText(field) ? argument : argument.argParser(notBlank));
  }
  const flags = Object.entries(fields).flatMap(([field, kind]) =>
    operands.includes(field) ? [] : [{ field, option: optionFor(field, kind) }],
  );
  for (const { option } of flags) command.addOption(option);

  return command.option('--wait', `wait for ${waitsFor}`).action(async () => {
    const [threadId, ...rest] = command.processedArgs as [string, ...(string | undefined)[]];
    const given = rest.filter((value) => value !== undefined);
    const options = command.opts();
    const input = Object.fromEntries(flags.map(({ field, option }) => [field, options[option.attributeName()]]));
    for (const [index, operand] of operands.entries()) {
      // In `answer ID TEXT`, the one operand is the text and not the call.
      const isLeftOut =
        isOptional(operand) && given.length <= operands.slice(index + 1).filter((later) => !isOptional(later)).length;
      const value = isLeftOut ? undefined : given.shift();
      const field = fieldOf(operand);
      // A result that is piped in must not be dropped for want of a `-`.
      const isWanted = !field.optional || value !== undefined || (operand === 'output' && input.error === undefined);
      input[operand] = isText(field) && isWanted ? await readText(value) : value;
    }
    // A bare interrupt, pause or approval still works for an operator who lacks the config.
    const sendsContent = Object.keys(input).some(
      (name) => input[name] !== undefined && (isText(fieldOf(name)) || fieldOf(name).schema.type === 'object'),
    );
    await send(threadId, input, { ...options, sendsContent });
  });
}

function optionFor(name: string, { schema, optional }: Field): Option {
  const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
  const option = (flags: string): Option =>
    new Option(flags, asHelp(schema.description)).makeOptionMandatory(!optional);
  if (name === 'images') return imageOption();
  if (name === 'from') return option(`${flag} <name>`).argParser(notBlank).default(osUser());
  if (schema.enum) return option(`${flag} <choice>`).choices(schema.enum as string[]);
  if (schema.type === 'boolean') return option(flag);
  if (schema.type === 'integer') return option(`${flag} <number>`).argParser(wholeNumber(Number(schema.minimum ?? 0)));
  if (schema.type === 'object') return option(`${flag} <json>`).argParser(jsonObject);
  return option(`${flag} <${/^id$|Id$/.test(name) ? 'id' : schema.maxLength ? 'name' : 'text'}>`).argParser(notBlank);
}

/**
 * Whether a field holds free text, unlike an id or a name, which has a maximum length. A field of any type takes text,
 * which may be JSON.
 */
function isText({ schema }: Field): boolean {
  return (schema.type ?? 'string') === 'string' && !schema.maxLength && !schema.enum;
}

/** Help lines begin in lower case, and end with no full stop. */
function asHelp(sentence: unknown): string {
  return String(sentence)
    .replace(/^[A-Z](?![A-Z])/, (capital) => capital.toLowerCase())
    .replace(/\.$/, '');
}
