import type { Job } from '../workload.js';

export interface Destination {
  address: string;
  namespace: string;
  taskQueue: string;
}

export interface WorkerSetup extends Destination {
  baseURL: string;
  /** Without it, a peer bundles its workflows as it starts. */
  codePath?: string;
  options?: { maxEagerActivityReservationsPerWorkflowTask?: number };
}

export interface Started {
  answer(): Promise<string>;
  /** `promptly` is the reader's setting for the least lag, as against the fewest actions. */
  text(promptly: boolean): AsyncIterable<string>;
}

export interface Driver {
  start(job: Job): Promise<Started>;
  close(): Promise<void>;
}

/** What a worker prints once it has been made. */
export const READY = 'The worker is ready.';

export interface Contender {
  bundle?(streams: boolean): Promise<string>;
  createWorker(setup: WorkerSetup): Promise<{ run(): Promise<void> }>;
  connect(target: Destination): Promise<Driver>;
}
