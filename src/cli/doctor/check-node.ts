import type { Finding } from './finding.js';

export function checkNode(version: string): Finding {
  const oldest = String(require('../../../package.json').engines.node).replace('>=', '');
  if (version.localeCompare(oldest, 'en', { numeric: true }) >= 0) {
    return { check: 'node', status: 'ok', detail: version };
  }
  return { check: 'node', status: 'fail', detail: `${version} is too old`, fix: `Install Node.js ${oldest} or later.` };
}
