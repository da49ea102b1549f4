export { parseHistory } from './parse-history.js';
export { eventsIn, modelInputIn, type ReplayOptions } from './read-history.js';
export { type ReplayResult, replay } from './replay.js';
