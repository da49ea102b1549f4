import assert from 'node:assert/strict';
import { DIALECTS } from './dialects.js';
import { headOf } from './rules.js';
import type { SeenRequest } from './types.js';

/** Throws unless `later` repeats the model, system prompt, tools and messages of `earlier`, cache breakpoints aside. */
export function assertExtends(earlier: SeenRequest, later: SeenRequest) {
  const [before, after] = [earlier, later].map(({ api, body }) => [
    headOf(DIALECTS[api], body),
    ...DIALECTS[api].units(body),
  ]);
  for (const [index, unit] of before.entries()) {
    const [was, is] = [JSON.stringify(unit), JSON.stringify(after[index])];
    assert(was === is, `The later request changed part ${index} of the earlier one:\n${was}\n${is}`);
  }
}
