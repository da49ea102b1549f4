import { actions } from './actions.js';
import { active } from './active.js';
import { context } from './context.js';
import { history } from './history.js';
import { idle } from './idle.js';
import { lag } from './lag.js';
import { long } from './long.js';
import { operations } from './operations.js';
import type { Scenario } from './scenario.js';
import { spread } from './spread.js';
import { start } from './start.js';
import { steer } from './steer.js';
import { steps } from './steps.js';
import { throughput } from './throughput.js';

export const SCENARIOS: Record<string, Scenario> = {
  steps,
  long,
  context,
  throughput,
  history,
  lag,
  actions,
  start,
  idle,
  active,
  steer,
  operations,
  spread,
};
