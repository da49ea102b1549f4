import { actions, busy, turnActions } from './actions.js';
import { history, lag } from './costs.js';
import { active, idle } from './load.js';
import { operations } from './operations.js';
import { first, pace } from './real-pace.js';
import type { Scenario } from './scenario.js';
import { context, long, spread, steps, throughput } from './speed.js';
import { start, steer } from './start-up.js';
import { steering } from './steering.js';

export const SCENARIOS: Record<string, Scenario> = {
  steps,
  long,
  context,
  throughput,
  pace,
  first,
  history,
  lag,
  actions,
  'turn-actions': turnActions,
  busy,
  start,
  idle,
  active,
  steer,
  steering,
  operations,
  spread,
};
