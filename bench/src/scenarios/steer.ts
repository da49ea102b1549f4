import assert from 'node:assert/strict';
import { interleave, timed } from '../rig/compare.js';
import { outputOf } from '../rig/program.js';
import { newJob } from '../rig/rig.js';
import { answerOn, withMidcourse } from '../rig/with-midcourse.js';
import { midcourseCommand } from '../surfaces/cli.js';
import type { Scenario } from './scenario.js';

const [OURS, THEIRS] = ['midcourse steer', 'temporal workflow signal'];

export const steer: Scenario = {
  title: 'Sending a steer from a shell, whole process',
  metrics: { ms: 'ms' },
  runs: { tuned: 9 },
  measure: (trial) =>
    withMidcourse(trial, async (rig, agents) => {
      const thread = agents.thread('steered');
      await rig.run([newJob({ steps: 2 })], (job) => answerOn(thread, job));
      const { address, namespace } = rig.target;
      const signal = [`--address=${address}`, `--namespace=${namespace}`, '--name=steer', '--input="Hurry"'];
      const commands = Object.entries({
        [OURS]: midcourseCommand(rig.target, 'steer', thread.id, 'Hurry'),
        [THEIRS]: [trial.temporal, 'workflow', 'signal', `--workflow-id=${thread.id}`, ...signal],
      });
      for (const [, command] of commands) await outputOf(command);
      await interleave(trial, commands, async ([row, command]) =>
        trial.record(row, { ms: (await timed(() => outputOf(command))).ms }),
      );
      assert.equal((await thread.pendingSteers()).length, commands.length * (trial.runs + 1));
    }),
  goals: (median) => [
    {
      text: "no slower than twice Temporal's CLI, or under 300 ms",
      value: median(OURS),
      atMost: Math.max(300, median(THEIRS) * 2),
    },
  ],
};
