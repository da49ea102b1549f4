import { Catalog } from '../activities/catalog.js';
import type { Agent } from '../agents/define-agent.js';
import { observeModel } from '../observability/observe-model.js';

/** Hands out agents whose models are observed, so that the code which calls them knows nothing of telemetry. */
export class ObservedCatalog extends Catalog {
  readonly #observed = new Map<Agent, Agent>();

  override find(name: string | undefined): Agent {
    const agent = super.find(name);
    const observed = this.#observed.get(agent) ?? {
      ...agent,
      model: observeModel(agent.model),
      fallbacks: agent.fallbacks?.map(observeModel),
    };
    this.#observed.set(agent, observed);
    return observed;
  }
}
