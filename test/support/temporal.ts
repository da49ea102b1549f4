import { TestWorkflowEnvironment } from '@temporalio/testing';

/** The one server of this test run. Keep tests apart with task queues and thread ids of their own. */
export const address = process.env.MIDCOURSE_TEST_ADDRESS as string;
export const temporalBinary = process.env.MIDCOURSE_TEMPORAL_BIN as string;

/** Gives `client`, `connection` and `nativeConnection`; its `teardown()` closes them and leaves the server running. */
export function connectToTestServer() {
  return TestWorkflowEnvironment.createFromExistingServer({ address });
}
