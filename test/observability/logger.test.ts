import { Context } from '@temporalio/activity';
import { Runtime } from '@temporalio/worker';
import { createLogger } from '../../src/worker/index.js';
import { calls, setUp, tool } from '../support/harness.js';

let lines: string[];
beforeEach(() => {
  lines = [];
  jest.spyOn(process.stderr, 'write').mockImplementation((line) => lines.push(String(line)) > 0);
});
afterEach(() => jest.restoreAllMocks());

test("at every level, a worker's records name the thread and hold no content, task token or option", async () => {
  await Runtime.instance().shutdown();
  Runtime.install({ logger: createLogger({ format: 'json', level: 'trace' }) });
  let taskToken;
  const look = tool('look', () => {
    const { log, info } = Context.current();
    taskToken = info.base64TaskToken;
    log.info('Looked', { found: 3 });
    return 'PRIVATE result';
  });
  const { startJob, thread, stopWorker } = await setUp([calls('look'), { text: 'PRIVATE answer' }], {
    tools: [look],
    instructions: 'PRIVATE instructions',
  });
  await (await startJob('PRIVATE prompt')).result();
  await stopWorker();

  const records = lines.map((line) => JSON.parse(line));
  expect(records).toContainEqual(expect.objectContaining({ message: 'Looked', threadId: thread.id, found: 3 }));
  expect(records.map(({ message }) => message)).toEqual(
    expect.arrayContaining(['Creating worker', 'Got activity task']),
  );
  expect(lines.join('')).not.toContain(taskToken);
  expect(lines.join('')).not.toMatch(/PRIVATE|payloads|"options"/);
});

test('an error is serialized with its causes, and without its other properties', () => {
  const cause = Object.assign(new Error('refused'), { code: 'ECONNREFUSED', headers: { authorization: 'PRIVATE' } });
  const circular: any = {};
  circular.self = circular;
  createLogger({ format: 'json' }).error('Failed', { error: new Error('no model', { cause }), circular, level: 1n });
  expect(JSON.parse(lines[0])).toMatchObject({
    level: 'error',
    circular: '[not serializable]',
    error: { message: 'no model', stack: expect.any(String), cause: { message: 'refused', code: 'ECONNREFUSED' } },
  });
  expect(lines[0]).not.toContain('PRIVATE');
});

test('text stays on one line, and cannot drive the terminal', () => {
  const logger = createLogger({ level: 'warn' });
  logger.info('Left out');
  logger.warn('Two\nlines', { workflowId: 'a b\u009b2J', attempt: 2 });
  expect(lines).toHaveLength(1);
  expect(lines[0].slice(25)).toBe('WARN  Two\\u000alines threadId="a b\\u009b2J" attempt=2\n');
});

test('an unknown level or format is refused by name', () => {
  expect(() => createLogger({ level: 'loud' as any })).toThrow('The log level "loud" is not one of trace,');
  expect(() => createLogger({ format: 'xml' as any })).toThrow('The log format "xml"');
});
