import type { Contender } from './contender.js';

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
  'pi-durable': async () => (await import('./pi-durable.js')).piDurable,
} satisfies Record<string, () => Promise<Contender>>;

export type ContenderName = keyof typeof LOADERS;

export const CONTENDERS = Object.keys(LOADERS) as ContenderName[];
export const DEFAULT_PEERS: ContenderName[] = ['ai-sdk', 'openai-agents'];
/** Each peer's best form, which takes code of its user's own. Their tools are local, as midcourse's inline ones are. */
export const HAND_TUNED_PEERS: ContenderName[] = ['ai-sdk-tuned', 'openai-agents-all-local'];
/** Not on Temporal, so they have no history, no actions and no stock server. */
export const STANDALONE_PEERS: ContenderName[] = ['pi-durable'];
export const READY_MADE = CONTENDERS.filter((name) => ![...HAND_TUNED_PEERS, ...STANDALONE_PEERS].includes(name));

export function loadContender(name: ContenderName): Promise<Contender> {
  return LOADERS[name]();
}
