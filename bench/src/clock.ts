/** The monotonic clock, which is the same in all of a machine's processes. */
export function machineMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}
