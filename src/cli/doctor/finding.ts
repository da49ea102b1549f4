import { safeLine } from '../terminal/text.js';

export interface Finding {
  check:
    | 'node'
    | 'config'
    | 'server'
    | 'retention'
    | 'attributes'
    | 'throttling'
    | 'workers'
    | 'threads'
    | 'store'
    | 'model'
    | 'assumed'
    | 'steering';
  /** Only `fail` keeps agents from working. `skip`: it could not be checked. */
  status: 'ok' | 'warn' | 'fail' | 'skip';
  detail: string;
  fix?: string;
}

const STATUS_WIDTH = 6;
const CHECK_WIDTH = 12;

export function findingLines({ check, status, detail, fix }: Finding): string {
  const label = status === 'fail' ? 'FAIL' : status;
  const line = `${label.padEnd(STATUS_WIDTH)}${check.padEnd(CHECK_WIDTH)}${safeLine(detail, 1000)}`;
  return fix ? `${line}\n${'fix: '.padStart(STATUS_WIDTH + CHECK_WIDTH)}${fix}` : line;
}
