import { defaultPayloadConverter, inWorkflowContext, type PayloadConverter, workflowInfo } from '@temporalio/workflow';
import { UNREADABLE } from '../core/parse-input.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';

/** A signal that is not valid JSON would fail the workflow task for ever, before any handler could reject it. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value, context) => defaultPayloadConverter.toPayload(value, context),
  fromPayload<T>(...[payload, context]: Parameters<PayloadConverter['fromPayload']>): T {
    try {
      return defaultPayloadConverter.fromPayload(payload, context);
    } catch (error) {
      if (inWorkflowContext() && workflowInfo().workflowType === WORKFLOW_TYPE) return UNREADABLE as T;
      throw error;
    }
  },
};
