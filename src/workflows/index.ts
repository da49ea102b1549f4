// Temporal registers every export of this file as a workflow.
export { agentRerun } from './agent-rerun.js';
export { agentTurn } from './agent-turn.js';
export { agentNotifier } from './notifier.js';
