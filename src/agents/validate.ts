import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../protocol/errors.js';
import type { Schema } from '../protocol/tool.js';

const LISTED_ISSUES = 10;

export type Validated<Value> = { value: Value; problem?: undefined } | { problem: string };

/** The problem is worded for a model to act on. */
export async function validate<Value>(schema: Schema<Value>, value: unknown): Promise<Validated<Value>> {
  try {
    const result = await schema['~standard'].validate(value);
    if (!result.issues) return { value: result.value };
    return { problem: issuesText(result.issues.slice(0, LISTED_ISSUES)) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

export function issuesText(issues: readonly StandardSchemaV1.Issue[]): string {
  const lines = issues.map(({ path = [], message }) => {
    const where = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment)).join('.');
    return where ? `${where}: ${message}` : message;
  });
  return lines.join('; ');
}
