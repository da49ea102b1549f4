import { Context } from '@temporalio/activity';
import { placed } from '../observability/activity-place.js';
import { observeTool } from '../observability/observe-tool.js';
import type { CallModelInput, CompactInput, LoadAgentInput, RunToolInput } from '../protocol/activities.js';
import { ACTIVITIES, SEARCH_ATTRIBUTES } from '../protocol/names.js';
import { type Attendant, unlessStopped } from './attendant.js';
import { callModel } from './call-model.js';
import { compact } from './compact.js';
import { loadAgent } from './load-agent.js';
import { runTool } from './run-tool.js';
import type { Services } from './services.js';

export type Activities = Record<string, (input: never) => Promise<unknown>>;

export function createActivities(
  dependencies: Omit<Services, 'isSearchable' | 'reached'>,
  attendant: Attendant,
): Activities {
  let searchable: Promise<boolean> | undefined;
  const isSearchable = (): Promise<boolean> => {
    searchable ??= hasSearchAttributes().catch((error: unknown) => {
      searchable = undefined;
      throw error;
    });
    return searchable;
  };
  const services = { ...dependencies, isSearchable, reached: new Set<string>() };
  return {
    [ACTIVITIES.loadAgent]: (input: LoadAgentInput) =>
      attendant.attend(({ signal }) => unlessStopped(loadAgent(services, input), signal)),
    [ACTIVITIES.callModel]: (input: CallModelInput) =>
      attendant.attend((attempt) => unlessStopped(callModel(services, attempt, placed(input)), attempt.signal)),
    [ACTIVITIES.compact]: (input: CompactInput) =>
      attendant.attend((attempt) => unlessStopped(compact(services, attempt, placed(input)), attempt.signal)),
    // Temporal sends every other name here, which lets each tool's activity bear the tool's own name.
    default: (input: RunToolInput) =>
      attendant.attend((attempt) => observeTool(input, () => runTool(services, attempt, input))),
  };
}

const GRPC_UNAVAILABLE = 14;

/** Asks by counting, since Temporal Cloud does not let workers list search attributes. */
async function hasSearchAttributes(): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES).map((attribute) => `${attribute} = "-"`);
  try {
    await Context.current().client.workflow.count(query.join(' AND '));
    return true;
  } catch (error) {
    if ((error as { cause?: { code?: number } }).cause?.code === GRPC_UNAVAILABLE) throw error;
    return false;
  }
}
