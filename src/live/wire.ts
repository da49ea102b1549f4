import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import type { Message } from './message.js';

const PLAIN = 'json/plain';

/** Turns messages into lines and back, through the codecs in the order that Temporal applies them. */
export class Wire {
  constructor(
    private readonly namespace: string,
    private readonly codecs: PayloadCodec[] = [],
  ) {}

  async encode(threadId: string, message: Message): Promise<string> {
    let payloads: Payload[] = [
      { metadata: { encoding: Buffer.from(PLAIN) }, data: Buffer.from(JSON.stringify(message)) },
    ];
    for (const codec of this.codecs) payloads = await codec.encode(payloads, this.context(threadId));
    return JSON.stringify(payloads.map((payload) => mapBytes(payload, toBase64)));
  }

  /** Rejects a line that these codecs cannot read. */
  async decode(threadId: string, line: string): Promise<Message> {
    let payloads: Payload[] = (JSON.parse(line) as PayloadOf<string>[]).map((payload) => mapBytes(payload, fromBase64));
    for (const codec of this.codecs.toReversed()) payloads = await codec.decode(payloads, this.context(threadId));
    return JSON.parse(new TextDecoder().decode(payloads[0]?.data ?? undefined));
  }

  private context(workflowId: string): SerializationContext {
    return { type: 'workflow', namespace: this.namespace, workflowId };
  }
}

interface PayloadOf<Bytes> {
  metadata?: Record<string, Bytes> | null;
  data?: Bytes | null;
}

function mapBytes<From, To>({ metadata, data }: PayloadOf<From>, convert: (bytes: From) => To): PayloadOf<To> {
  return {
    metadata: Object.fromEntries(Object.entries(metadata ?? {}).map(([key, value]) => [key, convert(value)])),
    data: data == null ? undefined : convert(data),
  };
}

function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString('base64');
}

function fromBase64(text: string): Uint8Array {
  return Buffer.from(text, 'base64');
}
