import { type Command, InvalidArgumentError } from 'commander';

export function count(text: string) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function printFigures(figures: Record<string, unknown>) {
  for (const [name, value] of Object.entries(figures)) console.log(`${name}: ${value}`);
}

/** Always leaves through `process.exit`, whose listeners end the servers. An action fails by setting `exitCode`. */
export async function runCommand(command: Command) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
  await command.parseAsync();
  process.exit();
}
