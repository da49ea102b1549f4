import { createHash } from 'node:crypto';

/**
 * A name that every provider takes. It depends on nothing but its arguments, so workers agree on it and it outlasts
 * changes to the list. A name that had to be altered ends in a hash of the original, which keeps it unique.
 */
export function toolName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  const splitsOneWay = plain.indexOf('__') === server.length;
  if (splitsOneWay && /^[a-z][\w-]{0,63}$/i.test(plain)) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, tool]))
    .digest('hex');
  const legal = `${server.slice(0, 24)}__${tool}`.replace(/[^\w-]/g, '_').replace(/^(?![a-z])/i, 'mcp_');
  return `${legal.slice(0, 55)}_${hash.slice(0, 8)}`;
}
