import { metrics, trace } from '@opentelemetry/api';

interface Provider {
  getDelegate?(): Provider;
  forceFlush?(): Promise<void>;
}

/** SDKs export in batches, and a process often ends with its worker. The API has no flush, but the SDKs' providers do. */
export async function flushTelemetry(): Promise<void> {
  const providers = [trace.getTracerProvider(), metrics.getMeterProvider()] as Provider[];
  await Promise.allSettled(providers.map(async (provider) => (provider.getDelegate?.() ?? provider).forceFlush?.()));
}
