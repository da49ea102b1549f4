// Temporal takes every export here for a workflow.
export { agentRerun } from './agent-rerun.js';
export { agentTurn } from './agent-turn.js';
export { agentNotifier } from './notifier.js';
