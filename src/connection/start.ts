import type { EmbeddedOptions } from '../embedded/server.js';
import { configuredTarget, embeddedTarget, type Target, type TargetOptions } from './target.js';

// Kept apart from target.ts, so that a client loads nothing that starts a server.

/** The configured server, else the embedded one, started if need be. */
export async function resolveOrStartTarget(options: TargetOptions & EmbeddedOptions = {}): Promise<Target> {
  const configured = configuredTarget(options);
  return configured ?? embeddedTarget(await (await import('../embedded/server.js')).ensureEmbeddedServer(options));
}
