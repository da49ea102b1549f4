import { CLIENT_PACKAGES, type Manifests } from './versions.js';

/** In a separate file, since the client package has to depend on every package that its files name. */
export const WORKER_PACKAGES: Manifests = {
  ...CLIENT_PACKAGES,
  activity: () => require('@temporalio/activity/package.json'),
  worker: () => require('@temporalio/worker/package.json'),
  workflow: () => require('@temporalio/workflow/package.json'),
};
