import type { S3 } from '@aws-sdk/client-s3';
import { MidcourseError } from '../protocol/errors.js';
import type { Backend, Listing } from './backend.js';

export interface Bucket {
  bucket: string;
  /** Empty, or else it ends in a slash. */
  prefix: string;
  /** The SDK can only be given this in code. By default, true if the SDK has been given an endpoint. */
  pathStyle?: boolean;
}

const OLDEST_MINOR = 700;

/** How long a connection may be silent. A transfer that goes on may take any time. */
const SILENCE_MS = 10_000;

/** Throws at once if the SDK is missing, but loads it only on first use. */
export function s3Backend({ bucket: Bucket, prefix, pathStyle }: Bucket, silenceMs = SILENCE_MS): Backend {
  assertSdk();
  let client: Promise<S3> | undefined;

  async function request<Result>(send: (s3: S3) => Promise<Result>): Promise<Result> {
    try {
      client ??= openClient(pathStyle, silenceMs);
      return await send(await client);
    } catch (error) {
      throw new Error(reasonOf(error as Failure));
    }
  }

  return {
    location: `s3://${Bucket}/${prefix}`.slice(0, -1),

    async put(key, Body) {
      await request((s3) => s3.putObject({ Bucket, Key: prefix + key, Body }));
    },

    get: (key) =>
      request(async (s3) => {
        try {
          const { Body } = await s3.getObject({ Bucket, Key: prefix + key });
          return (await Body?.transformToByteArray()) ?? new Uint8Array();
        } catch (error) {
          if ((error as Failure).name !== 'NoSuchKey') throw error;
          // Some servers say the same of a key whose bucket is missing.
          await s3.listObjectsV2({ Bucket, Prefix: prefix + key, MaxKeys: 1 });
          return undefined;
        }
      }),

    list: (folder) =>
      request(async (s3) => {
        const Prefix = `${prefix}${folder}/`;
        const listing: Listing = { folders: [], items: [] };
        let ContinuationToken: string | undefined;
        do {
          const page = await s3.listObjectsV2({ Bucket, Prefix, Delimiter: '/', ContinuationToken });
          for (const found of page.CommonPrefixes ?? [])
            listing.folders.push(`${found.Prefix}`.slice(Prefix.length, -1));
          for (const { Key = '', Size = 0, LastModified = new Date() } of page.Contents ?? []) {
            if (Key === Prefix) continue;
            listing.items.push({ name: Key.slice(Prefix.length), bytes: Size, writtenAt: LastModified.getTime() });
          }
          ContinuationToken = page.NextContinuationToken;
        } while (ContinuationToken);
        return listing;
      }),

    // One by one, since servers disagree on the checksum that a batch delete must have.
    async remove(folder, names) {
      for (const name of names) await request((s3) => s3.deleteObject({ Bucket, Key: `${prefix}${folder}/${name}` }));
    },
  };
}

function assertSdk(): void {
  try {
    const { version } = require('@aws-sdk/client-s3/package.json');
    if (Number(/^3\.(\d+)\./.exec(version)?.[1]) >= OLDEST_MINOR) return;
  } catch {}
  throw noSdk();
}

function loadSdk(): typeof import('@aws-sdk/client-s3') {
  // A bundler passes over a missing package only within `try`.
  try {
    return require('@aws-sdk/client-s3');
  } catch {
    throw noSdk();
  }
}

function noSdk(): MidcourseError {
  const message = `An s3:// store needs the AWS SDK, 3.${OLDEST_MINOR} or a later 3.x, beside midcourse. Run: npm install @aws-sdk/client-s3@3`;
  return new MidcourseError('invalid-config', message);
}

async function openClient(pathStyle: boolean | undefined, silenceMs: number): Promise<S3> {
  const { S3 } = loadSdk();
  // A first client reveals how the SDK resolves its variables and profiles.
  const { config } = new S3({});
  return new S3({
    // Most other servers have no regions, and AWS names the right one.
    region: await config.region().catch(() => 'us-east-1'),
    followRegionRedirects: true,
    forcePathStyle: pathStyle ?? Boolean(await config.serviceConfiguredEndpoint?.()),
    // Temporal does the rest of the retrying, and shows why.
    maxAttempts: 2,
    requestHandler: { connectionTimeout: silenceMs, socketTimeout: silenceMs },
  });
}

type Failure = Error & { code?: unknown; $metadata?: { httpStatusCode?: number } };

const REASONS: Record<string, string> = {
  NoSuchBucket: 'there is no such bucket',
  AccessDenied: 'access is denied; it takes s3:GetObject, PutObject and ListBucket, and to prune DeleteObject',
  InvalidAccessKeyId: 'the server does not know the access key',
  SignatureDoesNotMatch: 'the secret key is wrong',
  CredentialsProviderError: 'the AWS SDK finds no credentials',
  TimeoutError: 'it does not answer',
  ERR_INVALID_URL: 'the endpoint is not a URL',
};

/**
 * Describes an error by its code alone: its message may quote an access key, an endpoint's password or a credential
 * program's output.
 */
function reasonOf(error: Failure): string {
  if (error.name === 'MidcourseError') return error.message;
  const code = typeof error.code === 'string' ? error.code : error.name;
  const status = error.$metadata?.httpStatusCode;
  const reason = REASONS[code] ?? REASONS[error.name] ?? 'the request failed';
  return `${reason} (${[/^\w{1,64}$/.test(code) && code, status && `HTTP ${status}`].filter(Boolean).join(', ')}).`;
}
