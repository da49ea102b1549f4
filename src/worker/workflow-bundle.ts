import { join } from 'node:path';

// Through the package's root, so that these hold whether this file runs from src or from dist.
const DIST = join(__dirname, '..', '..', 'dist');

/** The workflow knows nothing of agents' code, so one bundle, built with the package, serves every user. */
export const WORKFLOW_BUNDLE = { codePath: join(DIST, 'workflow-bundle.js') };

export const PAYLOAD_CONVERTER_PATH = join(DIST, 'workflows', 'payload-converter.js');
