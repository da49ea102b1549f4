import {
  BinaryPayloadConverter,
  CompositePayloadConverter,
  encodingKeys,
  JsonPayloadConverter,
  METADATA_ENCODING_KEY,
  type Payload,
  type PayloadConverter,
  UndefinedPayloadConverter,
} from '@temporalio/common';
import { inWorkflowContext, workflowInfo } from '@temporalio/workflow';
import { UNREADABLE } from '../protocol/fields.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';

/** The SDK's JSON payloads, without its UTF-8 coder in plain JavaScript, which is slow on large ones. */
class NativeJsonConverter extends JsonPayloadConverter {
  override toPayload(value: unknown): Payload {
    const metadata = { [METADATA_ENCODING_KEY]: encodingKeys.METADATA_ENCODING_JSON };
    return { metadata, data: new TextEncoder().encode(JSON.stringify(value)) };
  }

  override fromPayload<T>({ data }: Payload): T {
    return JSON.parse(new TextDecoder().decode(data ?? undefined));
  }
}

const converter = new CompositePayloadConverter(
  new UndefinedPayloadConverter(),
  new BinaryPayloadConverter(),
  new NativeJsonConverter(),
);

/**
 * Decodes a bad payload as `UNREADABLE`. Otherwise a signal that is not valid JSON would fail the workflow task for
 * ever, before any handler could reject it.
 */
export const payloadConverter: PayloadConverter = {
  toPayload: (value, context) => converter.toPayload(value, context),
  fromPayload<T>(...[payload, context]: Parameters<PayloadConverter['fromPayload']>): T {
    try {
      return converter.fromPayload(payload, context);
    } catch (error) {
      if (inWorkflowContext() && workflowInfo().workflowType === WORKFLOW_TYPE) return UNREADABLE as T;
      throw error;
    }
  },
};
