import { Catalog } from '../activities/catalog.js';
import type { BuiltinTool } from '../agents/define-agent.js';
import { type Agent, fixed, isToolSource, mapAgents, mapTools, modelsOf } from '../agents/define-agent.js';
import { MidcourseError } from '../protocol/errors.js';
import type { Model } from '../protocol/model.js';
import type { Tool, ToolSource } from '../protocol/tool.js';
import { type Gate, gate, unlessAborted } from './gate.js';
import type { ScriptedModel } from './scripted-model.js';

/** Copies of the user's agents, children included, whose model can be replaced and whose tools can be held. */
export class TestAgents {
  readonly listed: Agent[];
  readonly #all: Agent[];
  readonly #gates = new Map<string, Gate>();

  constructor(agents: Agent[], model: Model | undefined) {
    this.listed = mapAgents(agents, ({ tools }) => ({
      // A failing script must not fall back to a real model.
      ...(model && { model, fallbacks: [] }),
      tools: mapTools(tools, (tool) => (isToolSource(tool) ? this.#copySource(tool) : this.#copyTool(tool))),
    }));
    this.#all = new Catalog(this.listed).agents;
  }

  hold(name: string): Gate {
    const all = this.#all.flatMap(({ tools }) => fixed(tools));
    const isOpenEnded = all.some(isToolSource) || this.#all.some(({ tools }) => typeof tools === 'function');
    const tools = all.filter((tool): tool is BuiltinTool => !isToolSource(tool));
    const tool = tools.find((candidate) => candidate.name === name);
    const refuse = (reason: string): never => {
      throw new MidcourseError('invalid-input', `Cannot hold "${name}": ${reason}.`);
    };
    // The tools of a source or a function are not known yet.
    if (!tool && !isOpenEnded) refuse(`the tools are ${tools.map((known) => known.name).join(', ') || 'none'}`);
    if (tool?.builtin) refuse('the workflow carries it out itself');
    if (tool?.inline) refuse('an inline tool keeps signals from its thread while it runs');
    const held = gate(`the tool "${name}"`);
    this.#gates.set(name, held);
    return held;
  }

  assertScriptsDone(): void {
    for (const model of this.#all.flatMap(modelsOf)) (model as Partial<ScriptedModel>).assertDone?.();
  }

  #copySource(source: ToolSource): ToolSource {
    return {
      tools: async () => (await source.tools()).map((tool) => this.#copyTool(tool)),
      close: async () => source.close?.(),
    };
  }

  #copyTool(tool: Tool): Tool {
    return {
      ...tool,
      // Run the tool on the test's own worker: another task queue would have no worker, or real ones.
      taskQueue: undefined,
      execute: async (input, context) => {
        const held = this.#gates.get(tool.name);
        if (held) await unlessAborted(held.pass(), context.signal);
        context.signal.throwIfAborted();
        return tool.execute(input, context);
      },
    };
  }
}
