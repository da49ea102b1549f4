import type { DataConverter } from '@temporalio/common';
import type { Agent } from './define-agent.js';

/** The default export of `midcourse.config.ts`. */
export interface Config {
  agents: Agent[];
  taskQueue?: string;
  /** Payload codecs, for the worker and for every command that reads or writes a thread. */
  dataConverter?: DataConverter;
}
