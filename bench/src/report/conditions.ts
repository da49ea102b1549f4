import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { outputOf } from '../rig/program.js';

/** Says nothing that would tell one machine from another of its kind. */
export interface Conditions {
  date: string;
  hardware: string;
  versions: Record<string, string>;
}

const PEER_PACKAGES = ['@temporalio/ai-sdk', 'ai', '@temporalio/openai-agents', '@openai/agents-core'];

export async function currentConditions(temporal: string): Promise<Conditions> {
  const [ours, peers] = [require('../../../package.json'), require('../../package.json').dependencies];
  const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
  return {
    date: new Date().toISOString().slice(0, 10),
    hardware: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${type()} ${machine()}`,
    versions: {
      midcourse: ours.version,
      Node: process.versions.node,
      'Temporal CLI': (await outputOf([temporal, '--version'])).replace('temporal version', '').trim(),
      'Temporal SDK under midcourse': ours.dependencies['@temporalio/worker'],
      'Temporal SDK under the others': peers['@temporalio/worker'],
      ...Object.fromEntries(PEER_PACKAGES.map((name) => [name, peers[name]])),
    },
  };
}
