import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { quantile } from '../quantile.js';
import type { ServerKind } from '../rig/temporal-server.js';
import type { Median, Scenario } from '../scenarios/scenario.js';
import type { Conditions } from './conditions.js';

export interface Row {
  /** A value from each run, by metric. */
  samples: Record<string, number[]>;
  note?: string;
}

export interface Measurement {
  conditions: Conditions;
  /** Rows kept from an earlier run, when only some contenders were run again. */
  older?: string[];
  rows: Record<string, Row>;
}

export type Results = Record<string, Partial<Record<ServerKind, Measurement>>>;

export function readResults(file: string): Results {
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
}

export function writeResults(file: string, results: Results): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`);
}

export function withOlderRows(fresh: Measurement, earlier: Measurement | undefined): Measurement {
  const older = Object.keys(earlier?.rows ?? {}).filter((row) => !fresh.rows[row]);
  return older.length > 0 ? { ...fresh, older, rows: { ...earlier?.rows, ...fresh.rows } } : fresh;
}

export function mediansOf({ metrics }: Scenario, { rows }: Measurement): Median {
  return (row, metric = Object.keys(metrics)[0] as string) => quantile(rows[row]?.samples[metric] ?? [], 0.5);
}

export function figure(value: number): string {
  return value.toLocaleString('en-US', value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}
