import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { type Agent, defineAgent } from '../../agents/define-agent.js';
import { defineTool } from '../../agents/define-tool.js';
import type { RecordedRequest } from '../../testing/recorded-request.js';
import { type ScriptedReply, scriptedModel } from '../../testing/scripted-model.js';
import { workspaceTools } from '../../tools/workspace/workspace-tools.js';

export function tourAgent(folder: string): Agent {
  return defineAgent({
    name: 'tour',
    model: scriptedModel(tourReply),
    tools: workspaceTools({ root: folder, write: true }),
  });
}

/** An agent whose only call lasts until the story ends it. */
export function waitingAgent(folder: string): Agent {
  const waitForFile = defineTool({
    name: 'wait_for_file',
    description: 'Wait until a file exists, and read it',
    input: z.object({ path: z.string() }),
    async execute({ path }, { signal }) {
      while (!existsSync(join(folder, path))) await sleep(50, undefined, { signal });
      return readFile(join(folder, path), 'utf8');
    },
  });
  return defineAgent({ name: 'waiting', model: scriptedModel(waitingReply), tools: [waitForFile] });
}

function waitingReply({ results, steers, reports: [report] }: RecordedRequest): ScriptedReply {
  if (report) return `The receipt has come: ${report.text}`;
  if (steers.length > 0) return `No, ${results[0]?.tool} is still running. I will tell you when it ends.`;
  return results[0]?.text ?? { tool: 'wait_for_file', input: { path: 'receipt.txt' } };
}

/** Keeps no state, since two processes play the model in turn: each reply follows from its request alone. */
export function tourReply({ results, steers }: Pick<RecordedRequest, 'results' | 'steers'>): ScriptedReply {
  const [first] = results;
  const failed = results.find(({ isError }) => isError);
  if (failed) return `I stopped, because ${failed.tool} failed: ${failed.text}`;
  if (!first) return { tool: 'read_file', input: { path: 'orders.csv' } };
  if (first.tool === 'search_files') return total(first.text, steers);
  const content = `${first.text.replace(/^\d+\t/gm, '')}\n`;
  return {
    calls: [
      { tool: 'search_files', input: { pattern: 'unpaid', path: 'orders.csv' } },
      { tool: 'write_file', input: { path: 'backup.csv', content } },
    ],
  };
}

function total(found: string, steers: string[]): string {
  const orders = [...found.matchAll(/(\d+),unpaid,(\d+)/g)].map(([, id = '', dollars]) => ({ id, dollars }));
  const leftOut = orders.filter(({ id }) => steers.some((steer) => steer.includes(id)));
  const counted = orders.filter((order) => !leftOut.includes(order));
  const ids = (list: typeof orders): string => new Intl.ListFormat('en').format(list.map(({ id }) => id));
  const sum = counted.reduce((soFar, { dollars }) => soFar + Number(dollars), 0);
  const aside = leftOut.length > 0 ? ` I left out ${ids(leftOut)}, as you asked.` : '';
  return `The backup is made. Unpaid orders ${ids(counted)} come to $${sum}.${aside}`;
}
