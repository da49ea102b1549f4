import { MidcourseError } from '../protocol/errors.js';

/** Loads the `package.json` of each `@temporalio` package. A `require` of a fixed name also works once bundled. */
export type Manifests = Record<string, () => { version: string }>;

export const CLIENT_PACKAGES: Manifests = {
  client: () => require('@temporalio/client/package.json'),
  common: () => require('@temporalio/common/package.json'),
  proto: () => require('@temporalio/proto/package.json'),
};

const OLDEST_MINOR = 24;

/**
 * Temporal's packages work together only at one version, and fail obscurely otherwise, so an entry point calls this
 * before it loads them. Each pins the others exactly, so checking the visible ones covers the nested ones.
 */
export function assertOneSdkVersion(manifests: Manifests, alsoAdvised: string[] = []): void {
  const found = Object.entries(manifests).map(([name, load]) => ({ name, version: versionOf(load) }));
  if (found.every(({ version }) => isSupported(version) && version === found[0]?.version)) return;
  // npm adds a missing peer at its newest, so the oldest version is the one that the project chose.
  const [wanted = 'latest'] = found
    .flatMap(({ version }) => (isSupported(version) ? version : []))
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  const listed = found.map(({ name, version }) => `${name} ${version}`).join(', ');
  const packages = [...Object.keys(manifests), ...alsoAdvised].map((name) => `@temporalio/${name}@${wanted}`).join(' ');
  throw new MidcourseError(
    'invalid-config',
    `midcourse needs the @temporalio packages at one version, 1.${OLDEST_MINOR} or a later 1.x, but found ${listed}. ` +
      `Run: npm install --save-exact ${packages}`,
  );
}

function versionOf(load: Manifests[string]): string {
  try {
    return load().version;
  } catch {
    return 'missing';
  }
}

function isSupported(version: string): boolean {
  return Number(/^1\.(\d+)\./.exec(version)?.[1]) >= OLDEST_MINOR;
}
