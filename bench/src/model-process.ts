// A Chat Completions server that follows the script in each request. A GET takes its record of the jobs.
import { createServer, type ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { machineMs } from './clock.js';
import { ANSWER, BYTES_PER_TOKEN, MARK, MODEL, RESULT_BYTES, TOKEN_INTERVAL_MS, TOOL } from './workload.js';

export interface JobRecord {
  requests: number;
  step: number;
  /** Whether the last request held the prompt and every tool result. */
  whole: boolean;
  /** When the first request had arrived whole. */
  firstAt: number;
}

let jobs: Record<string, JobRecord> = {};

async function reply(body: Buffer, response: ServerResponse): Promise<void> {
  const at = body.lastIndexOf(MARK) + MARK.length;
  if (at < MARK.length) return void response.writeHead(400).end('{"error":{"message":"The request has no script."}}');
  const [id = '', ...numbers] = body.toString('latin1', at, body.indexOf('#', at)).split(':');
  const [step = 0, steps = 0, delayMs = 0, tokens = 0] = numbers.map(Number);
  const isLast = step === steps;
  const whole = isLast && count(body, `${MARK}${id}:`) === steps && body.length > (steps - 1) * RESULT_BYTES;
  jobs[id] = { requests: (jobs[id]?.requests ?? 0) + 1, step, whole, firstAt: jobs[id]?.firstAt ?? machineMs() };

  const input = JSON.stringify({ ref: [id, step + 1, steps, delayMs, tokens].join(':') });
  const call = {
    index: 0,
    id: `call_${id}_${step}`,
    type: 'function',
    function: { name: TOOL.name, arguments: input },
  };
  const message = { role: 'assistant', ...(isLast ? { content: ANSWER } : { tool_calls: [call] }) };
  const finish_reason = isLast ? 'stop' : 'tool_calls';
  const prompt_tokens = Math.ceil(body.length / BYTES_PER_TOKEN);
  const usage = { prompt_tokens, completion_tokens: tokens + 10, total_tokens: prompt_tokens + tokens + 10 };
  const json = (choice: object, more?: object): string =>
    JSON.stringify({ id: `${id}_${step}`, created: 0, model: MODEL, choices: [{ index: 0, ...choice }], ...more });

  if (delayMs) await sleep(delayMs);
  if (!asksForStream(body)) {
    response.setHeader('content-type', 'application/json');
    return void response.end(json({ message, finish_reason }, { usage }));
  }
  response.setHeader('content-type', 'text/event-stream');
  const began = performance.now();
  for (let token = 1; token <= tokens; token++) {
    await sleep(Math.max(0, began + token * TOKEN_INTERVAL_MS - performance.now()));
    response.write(`data: ${json({ delta: { content: `${Math.round(machineMs() * 1000)} ` } })}\n\n`);
  }
  const chunks = [json({ delta: message }), json({ delta: {}, finish_reason }, { usage }), '[DONE]'];
  response.end(chunks.map((chunk) => `data: ${chunk}\n\n`).join(''));
}

/** Options come before or after the messages, which need not be searched. */
function asksForStream(body: Buffer): boolean {
  return [body.subarray(0, 4096), body.subarray(-4096)].some((edge) => edge.includes('"stream":true'));
}

function count(body: Buffer, text: string): number {
  let found = 0;
  for (let at = body.indexOf(text); at >= 0; at = body.indexOf(text, at + 1)) found++;
  return found;
}

createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.method === 'GET') {
    response.end(JSON.stringify(jobs));
    jobs = {};
    return;
  }
  const chunks: Buffer[] = [];
  request.on('data', (chunk) => chunks.push(chunk)).on('end', () => reply(Buffer.concat(chunks), response));
}).listen({ host: '127.0.0.1', port: Number(process.argv[2]), backlog: 4096 });
