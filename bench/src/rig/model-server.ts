import type { JobRecord } from '../model-process.js';
import { freePort, Program } from './program.js';

export interface ModelServer {
  baseURL: string;
  program: Program;
  /** What has been asked since the last call, by job. */
  takeRecords(): Promise<Record<string, JobRecord>>;
}

export async function startModelServer(): Promise<ModelServer> {
  const port = await freePort();
  const baseURL = `http://127.0.0.1:${port}/v1`;
  const program = new Program('The model server', [
    process.execPath,
    require.resolve('../model-process.js'),
    `${port}`,
  ]);
  const takeRecords = async (): Promise<Record<string, JobRecord>> =>
    (await fetch(baseURL)).json() as Promise<Record<string, JobRecord>>;
  await program.until(takeRecords);
  return { baseURL, program, takeRecords };
}
