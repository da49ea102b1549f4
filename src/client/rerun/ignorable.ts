import type { Definition } from '../../protocol/definition.js';
import { refuse } from '../../protocol/fields.js';
import { isObject, type Json } from '../../protocol/json.js';
import type { Recording } from './recording.js';
import { repliesOf } from './run.js';

const MOST_NAMED = 30;

/** Checks the names in `ignore`. A misspelt one would ignore nothing, and give false differences. */
export class IgnoredNames {
  readonly #known = new Set<string>(['output']);

  constructor(private readonly names: string[] = []) {}

  get areKnown(): boolean {
    return this.names.every((name) => this.#known.has(name));
  }

  /** What its agents had, and whatever its calls and outputs hold. */
  addRecording({ opening, run }: Recording): void {
    if (this.areKnown) return;
    for (const definition of [opening.definition ?? [], run.definitions].flat()) this.#addDefinition(definition);
    for (const turn of run.turns) {
      for (const { name, input, problem } of repliesOf(turn).flatMap(({ calls }) => calls))
        if (!problem) this.#addValue(name, input);
      this.#addValue('output', turn.result?.output);
    }
  }

  /** The rerun's own agent comes last, and may have arguments that no recording has. */
  assertKnownWith(definition: Definition): void {
    if (this.areKnown) return;
    this.#addDefinition(definition);
    const unknown = this.names.find((name) => !this.#known.has(name));
    if (unknown === undefined) return;
    const [tool = ''] = unknown.split('.');
    const isNear = (name: string): boolean =>
      this.#known.has(tool) ? name.split('.')[0] === tool : !name.includes('.');
    const near = [...this.#known].filter(isNear).slice(0, MOST_NAMED).join(', ');
    refuse(
      `${JSON.stringify(unknown)} in "ignore" names no tool, argument or field of the output. There are: ${near}.`,
    );
  }

  #addDefinition({ tools, instructions }: Definition): void {
    for (const { name, inputSchema } of tools) this.#addSchema(name, inputSchema as Json);
    try {
      // An output's schema is the last line of the instructions.
      this.#addSchema('output', JSON.parse(instructions.slice(instructions.lastIndexOf('\n') + 1)));
    } catch {
      // The agent has none.
    }
  }

  #addValue(path: string, value: Json | undefined): void {
    this.#known.add(path);
    if (Array.isArray(value)) for (const item of value) this.#addValue(path, item);
    else if (isObject(value)) for (const [key, item] of Object.entries(value)) this.#addValue(`${path}.${key}`, item);
  }

  #addSchema(path: string, schema: Json | undefined): void {
    this.#known.add(path);
    if (!isObject(schema)) return;
    const { properties, items, anyOf, oneOf, allOf } = schema;
    for (const part of [items, anyOf, oneOf, allOf].flat()) this.#addSchema(path, part);
    if (isObject(properties))
      for (const [key, part] of Object.entries(properties)) this.#addSchema(`${path}.${key}`, part);
  }
}
