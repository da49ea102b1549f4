import { FORMAT_1_RULES, type Format1Plan } from '../core/format-1.js';
import { placed } from '../observability/observe.js';
import type {
  ActivityInput,
  CallModelInput,
  CallModelResult,
  CompactInput,
  KeepResultInput,
  LoadAgentInput,
  RunToolInput,
  ShareFilesInput,
  SpentInput,
} from '../protocol/activities.js';
import { ACTIVITIES, AWAIT_WORKFLOW, KEEP_RESULT, SHARE_FILES, SPENT } from '../protocol/names.js';
import { keepWholeResult } from '../store/results.js';
import { type Attempt, confirmCancellation, type RunningActivities, unlessStopped } from './attempts.js';
import { callModel, spentOn } from './call-model.js';
import { compact } from './compact.js';
import { Cooldowns } from './cooldowns.js';
import { loadAgentForFormat1, summarizeForFormat1 } from './format-1.js';
import { codecGrowthProbe, loadAgent } from './load-agent.js';
import { awaitWorkflow, shareFiles } from './other-workflows.js';
import { runTool } from './run-tool.js';
import { SentRecorder } from './sent-recorder.js';
import type { Services } from './services.js';

export type Activities = Record<string, (input: never) => Promise<unknown>>;

export function createActivities(
  dependencies: Omit<Services, 'codecGrowth' | 'reached' | 'cooldowns' | 'sent'>,
  running: RunningActivities,
): Activities {
  const services = {
    ...dependencies,
    codecGrowth: codecGrowthProbe(),
    reached: new Set<string>(),
    cooldowns: new Cooldowns(),
    sent: new SentRecorder(),
  };
  /** Wraps work that is safe to repeat. */
  const stoppable =
    <Input extends ActivityInput>(work: (attempt: Attempt, input: Input) => Promise<unknown>) =>
    (input: Input) =>
      running.run(input, (attempt) => unlessStopped(work(attempt, input), attempt.signal));
  /** Like `stoppable`, for work whose outcome the workflow does not wait for after stopping it. */
  const abandonable =
    <Input extends ActivityInput>(work: (attempt: Attempt, input: Input) => Promise<unknown>) =>
    (input: Input) =>
      running.run(
        input,
        async (attempt) => (await unlessStopped(work(attempt, input), attempt.signal)) ?? confirmCancellation(attempt),
      );
  const request = async (attempt: Attempt, input: CallModelInput): Promise<CallModelResult> => {
    // Check the definition only once: after a model may have been asked, later attempts must keep it.
    if (input.check && !attempt.saved.isChecked) {
      const news = await loadAgent(services, attempt, { ...input, ...input.check });
      if (news) return news;
      attempt.saved.isChecked = true;
    }
    return callModel(services, attempt, placed(input));
  };
  const format1 = FORMAT_1_RULES.activities;
  return {
    [ACTIVITIES.loadAgent]: stoppable<LoadAgentInput>(async (attempt, input) =>
      input.asksIfNotifies ? Boolean(services.notifies) : loadAgent(services, attempt, input),
    ),
    [ACTIVITIES.callModel]: abandonable(request),
    [ACTIVITIES.compact]: abandonable<CompactInput>((attempt, input) => compact(services, attempt, placed(input))),
    [SPENT]: (input: SpentInput) => spentOn(services, input),
    [AWAIT_WORKFLOW]: stoppable(awaitWorkflow),
    [SHARE_FILES]: stoppable<ShareFilesInput>((attempt, input) => shareFiles(services, attempt, input)),
    [KEEP_RESULT]: stoppable<KeepResultInput>(async (attempt, { call, text }) =>
      keepWholeResult(services.cache.storeOf(attempt), call, text),
    ),
    [format1.loadAgent]: stoppable<LoadAgentInput>((attempt, input) => loadAgentForFormat1(services, attempt, input)),
    [format1.callModel]: stoppable(request),
    [format1.compact]: stoppable<CompactInput & Format1Plan>((attempt, input) =>
      summarizeForFormat1(services, attempt, placed(input)),
    ),
    // Temporal sends every other name here, which lets each tool's activity bear the tool's own name.
    default: (input: RunToolInput) => running.run(input, (attempt) => runTool(services, attempt, placed(input))),
  };
}
