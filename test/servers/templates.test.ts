import { readdirSync, readFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import { APIS, type ApiName, hasLlama } from './llama-server.js';
import { HABITS, LOOKS, STEERS, type Step, serve, startRig, TASK, templateWith } from './steered-turn.js';

// Runs on our own templates, or on the folder that the variable names. Then it prints a table.

const folder = process.env.MIDCOURSE_TEST_TEMPLATES;

const templates = folder
  ? readdirSync(folder)
      .filter((file) => file.endsWith('.jinja'))
      .map((file) => [parse(file).name, readFileSync(join(folder, file), 'utf8')])
  : HABITS.map((habit) => [habit, templateWith(habit)]);

const OUR_DELIVERIES = { none: 'user-turn', 'needs types': 'user-turn' };

const rows: string[][] = [];
const recorded = {};

afterAll(() => {
  if (!folder) return;
  const head = ['Template', 'With `user-turn`', 'Default', ...APIS];
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`);
  process.stdout.write(`\n${lines.join('')}\n`);
});

/** What the provider makes of the model's reply under our template. */
async function recordedReply(api: ApiName) {
  const tools = [{ name: 'look', description: 'Look.', inputSchema: {} }];
  const server = await serve(templateWith('none'), LOOKS);
  const request = { system: '', tools, delivery: 'user-turn' as const, signal: AbortSignal.timeout(60_000) };
  return server.model(api).generate({ ...request, messages: [{ role: 'user', text: 'Look.' }], onDelta() {} });
}

/** At the first steer. */
function summary(steps: Step[], refusals: string[]) {
  const [[step, steer]] = Object.entries(STEERS);
  const { prompt = '', thoughts = 0, reused = 0 } = steps[Number(step) - 1] ?? {};
  if (refusals.length > 0) return 'refused';
  if (!prompt.includes(TASK)) return 'task lost';
  return prompt.includes(steer) ? `${thoughts}, ${Math.floor(reused * 100)}%` : 'steer lost';
}

(hasLlama ? test : test.skip).each(templates)(
  'a default steer is rendered, and keeps reasoning and cache: %s',
  async (name, template) => {
    const server = await serve(template, folder ? undefined : LOOKS);
    const row = [name];
    rows.push(row);
    const { supports_tools: listsTools, supports_tool_calls: showsCalls } = await server.abilities();
    if (folder && !listsTools && !showsCalls) return void row.push('no tools');
    const { run } = await startRig();

    const faults: string[] = [];
    for (const api of APIS) {
      if (folder) recorded[api] ??= await recordedReply(api);
      const turn = (options) => run(server, server.model(api), { reply: recorded[api], ...options });
      const { steps, ending, refusals } = await turn({ steered: true });
      const thoughts = steps.map((step) => step.thoughts);
      if (api === 'chat' && folder) {
        const forced = await turn({ steered: true, delivery: 'user-turn', maxSteps: 4 });
        row.push(summary(forced.steps, forced.refusals), `\`${steps.at(-1)?.delivery ?? 'none'}\``);
      } else if (!folder) {
        expect(steps.at(-1)?.delivery).toBe((api !== 'messages' && OUR_DELIVERIES[name]) || 'tool-marker');
        expect(thoughts).toEqual([0, 1, 2, 3, 4]);
      }
      row.push(summary(steps, refusals));
      // The steps before the first steer show how many thoughts the template keeps.
      const usual = (index: number) => thoughts[2] + (thoughts[2] - thoughts[1]) * (index - 2);
      if (thoughts.some((count, index) => index > 2 && count !== usual(index))) faults.push(`${api}: ${thoughts}`);
      if (ending !== 'limit' || refusals.length > 0) faults.push(`${api}: ${refusals.at(-1) ?? ending}`);
      for (const [step, steer] of Object.entries(STEERS)) {
        const { prompt = '', reused = 0 } = steps[Number(step) - 1] ?? {};
        if (!prompt.includes(steer) || !prompt.includes(TASK)) faults.push(`${api}: step ${step} lacks a message`);
        else if (prompt.indexOf(steer) < prompt.indexOf(`Seen in step ${Number(step) - 1}`))
          faults.push(`${api}: step ${step} has its steer before the result`);
        else if (reused < 0.9) faults.push(`${api}: step ${step} reused ${reused}`);
      }
    }
    expect(faults).toEqual([]);
  },
  600_000,
);
