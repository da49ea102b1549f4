import { userInfo } from 'node:os';

/** Who messages and controls are from, unless `--from` says otherwise. */
export function osUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a user id that has no name.
    return undefined;
  }
}
