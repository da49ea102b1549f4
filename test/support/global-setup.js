const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { TestWorkflowEnvironment } = require('@temporalio/testing');

const USER_SETTINGS = /^(TEMPORAL_|OPENAI_|ANTHROPIC_|MIDCOURSE_(?!TEMPORAL_BIN$|TEST_))|_API_KEY$/;

module.exports = async () => {
  for (const name of Object.keys(process.env)) if (USER_SETTINGS.test(name)) delete process.env[name];
  process.env.TEMPORAL_CONFIG_FILE = join(__dirname, 'no-such-temporal.toml');

  execFileSync(process.execPath, [join(__dirname, '../../scripts/build.mjs')], { stdio: 'inherit' });
  const { findTemporalBinary } = require('../../dist/server/binary.js');
  const { DEV_SERVER_ARGS } = require('../../dist/server/dev-server-args.js');
  const { eventually } = require('../../dist/server/eventually.js');
  const { SEARCH_ATTRIBUTES } = require('../../dist/protocol/names.js');

  const path = await findTemporalBinary({ log: console.error });
  const server = await TestWorkflowEnvironment.createLocal({
    server: {
      executable: { type: 'existing-path', path },
      log: { format: 'text', level: 'never' },
      extraArgs: [...DEV_SERVER_ARGS],
    },
  });
  globalThis.temporalServer = server;
  // The server answers a moment before it has registered its search attributes.
  const hasAttributes = async () => {
    const { customAttributes } = await server.connection.operatorService.listSearchAttributes({ namespace: 'default' });
    return Object.values(SEARCH_ATTRIBUTES).every((name) => name in customAttributes);
  };
  if (!(await eventually(hasAttributes, 30_000))) throw new Error('The test server has no search attributes');
  process.env.MIDCOURSE_TEST_ADDRESS = server.address;
  process.env.MIDCOURSE_TEMPORAL_BIN = path;
};
