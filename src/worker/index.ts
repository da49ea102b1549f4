export * from '../replay/index.js';
export { type CreateWorkerOptions, createWorker } from './create-worker.js';
export { type HealthOptions, type HealthServer, serveHealth } from './health.js';
export { createLogger, type LoggerOptions } from './logger.js';
export { midcoursePlugin, type PluginOptions } from './plugin.js';
