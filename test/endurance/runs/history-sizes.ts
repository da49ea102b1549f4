import type { Agents } from '../../../dist/client/index.js';

/** The size of each execution's history in bytes, oldest first, as the server counts it. */
export async function historySizes({ temporal }: Agents, workflowId: string) {
  const { namespace } = temporal.options;
  const sizes: number[] = [];
  let runId: string | null | undefined;
  do {
    const execution = await temporal.workflow.getHandle(workflowId, runId ?? undefined).describe();
    sizes.unshift(Number(execution.historySize));
    const { history } = await temporal.workflowService.getWorkflowExecutionHistory({
      namespace,
      execution: { workflowId, runId: execution.runId },
      maximumPageSize: 1,
    });
    runId = history?.events?.[0].workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  } while (runId);
  return sizes;
}
