import type { Job } from '../workload.js';

export interface Target {
  address: string;
  namespace: string;
  taskQueue: string;
}

export interface WorkerSetup extends Target {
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

export interface Contender {
  bundle?(streams: boolean): Promise<string>;
  createWorker(setup: WorkerSetup): Promise<{ run(): Promise<void> }>;
  connect(target: Target): Promise<Driver>;
}

// On demand, so that a worker's process holds its own contender alone.
const LOADERS = {
  midcourse: async () => (await import('./midcourse.js')).midcourse({ inline: false }),
  'midcourse-inline': async () => (await import('./midcourse.js')).midcourse({ inline: true }),
  floor: async () => (await import('./floor.js')).floor,
  'ai-sdk': async () => (await import('./ai-sdk.js')).aiSdk({ tuned: false }),
  'ai-sdk-tuned': async () => (await import('./ai-sdk.js')).aiSdk({ tuned: true }),
  'openai-agents': async () => (await import('./openai-agents.js')).openaiAgents('agent'),
  'openai-agents-local': async () => (await import('./openai-agents.js')).openaiAgents('localAgent'),
  'openai-agents-all-local': async () => (await import('./openai-agents.js')).openaiAgents('allLocalAgent'),
} satisfies Record<string, () => Promise<Contender>>;

export type ContenderName = keyof typeof LOADERS;

export const CONTENDERS = Object.keys(LOADERS) as ContenderName[];
export const DEFAULT_PEERS: ContenderName[] = ['ai-sdk', 'openai-agents'];
/** Each peer's best form, which takes code of its user's own. Their tools are local, as midcourse's inline ones are. */
export const HAND_TUNED_PEERS: ContenderName[] = ['ai-sdk-tuned', 'openai-agents-all-local'];
export const READY_MADE = CONTENDERS.filter((name) => !HAND_TUNED_PEERS.includes(name));

export function loadContender(name: ContenderName): Promise<Contender> {
  return LOADERS[name]();
}
