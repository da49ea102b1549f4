import { safeText } from './safe-text.js';

/** Sets a user's, model's or tool's text in, so that it cannot pass for a heading of ours. */
export function indent(text: string): string {
  return safeText(text).replace(/^(?=.)/gm, '  ');
}
