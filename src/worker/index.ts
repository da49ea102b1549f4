export { type CreateWorkerOptions, createWorker } from './create-worker.js';
export { midcoursePlugin, type PluginOptions } from './plugin.js';
