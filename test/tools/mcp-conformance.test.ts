import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { folderWith } from './helpers.js';

// The suite needs Node 22. The code under test runs on this process's Node.
const NODE = process.env.MIDCOURSE_TEST_NEWER_NODE ?? (parseInt(process.versions.node, 10) >= 22 && process.execPath);
const SUITE = require.resolve('@modelcontextprotocol/conformance/dist/index.js');
const TIMEOUT_MS = 240_000;

/** Each is named in docs/workspace-and-mcp.md, with its reason. */
const LEFT_OUT = /^(elicitation-sep1034-client-defaults|sep-2322-client-request-state|sep-2640-.*)$/;

/** Where the right thing is to give up, the error must say why. */
const REFUSALS = {
  'auth/iss-normalized': /Issuer mismatch/,
  'auth/iss-supported-missing': /Issuer mismatch/,
  'auth/iss-unexpected': /Issuer mismatch/,
  'auth/iss-wrong-issuer': /Issuer mismatch/,
  'auth/metadata-issuer-mismatch': /Issuer mismatch/,
  'auth/resource-mismatch': /Protected resource .* does not match/,
  'auth/scope-retry-limit': /refuses each new token.*mcp:admin/,
};

async function runSuite(...selection: string[]) {
  const results = folderWith();
  const client = fork(join(__dirname, 'conformance/client.cjs'), { execArgv: [], stdio: 'ignore' });
  try {
    const [port] = await once(client, 'message');
    const suite = ['--require', join(__dirname, 'servers/loopback.cjs'), SUITE, 'client', ...selection];
    const options = ['--command', '"$CLIENT_NODE" relay.cjs', '--timeout', String(TIMEOUT_MS), '-o', results];
    const env = { ...process.env, CLIENT_NODE: process.execPath, CLIENT_PORT: String(port) };
    // Its exit code counts the scenarios that are left out, so its checks are read instead.
    await new Promise((done) =>
      execFile(NODE, [...suite, ...options], { cwd: join(__dirname, 'conformance'), env, maxBuffer: Infinity }, done),
    );
  } finally {
    client.kill();
  }
  const files = readdirSync(results, { recursive: true }) as string[];
  return files
    .filter((file) => file.endsWith('checks.json'))
    .map((file) => ({
      scenario: dirname(file).replace(/-\d{4}-\d\d-\d\dT.*/, ''),
      checks: JSON.parse(readFileSync(join(results, file), 'utf8')),
      outcome: readFileSync(join(results, dirname(file), 'stdout.txt'), 'utf8'),
    }))
    .filter(({ scenario }) => !LEFT_OUT.test(scenario));
}

(NODE ? test : test.skip).each([
  ['revision 2026-07-28 and the extensions', ['--requirements', '2026-07-28'], 38],
  ['revision 2025-11-25', ['--suite', 'all', '--spec-version', '2025-11-25'], 18],
  ['the OAuth of revision 2025-03-26', ['--suite', 'backcompat'], 2],
])(
  'the official conformance suite passes: %s',
  async (_, selection, count) => {
    const results = await runSuite(...selection);
    const faults = results.flatMap(({ scenario, checks, outcome }) => [
      ...checks
        .filter((check) => ['FAILURE', 'WARNING'].includes(check.status))
        .map(({ id, errorMessage, description }) => `${scenario}: ${id}: ${errorMessage ?? description}`),
      ...(checks.some(({ status }) => status === 'SUCCESS') ? [] : [`${scenario}: nothing was checked`]),
      ...((REFUSALS[scenario] ?? /^done$/).test(outcome) ? [] : [`${scenario}: ${outcome}`]),
    ]);
    expect(faults).toEqual([]);
    expect(results).toHaveLength(count);
  },
  TIMEOUT_MS + 30_000,
);
