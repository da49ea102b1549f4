import { mkdirSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { EmbeddedServer } from '../embedded/find.js';
import { MidcourseError } from '../protocol/errors.js';
import type { Backend } from './backend.js';
import { folderBackend } from './folder.js';
import { type Bucket, s3Backend } from './s3.js';

export interface StoreOptions {
  /**
   * Where large content lies: `file:///folder` or `s3://bucket/prefix`, or `''` for nowhere. Defaults to
   * `MIDCOURSE_STORE`, and then to the embedded server's own store, whose path `midcourse server status` prints.
   *
   * The bucket goes in the request's path if an endpoint is set, and otherwise in the host's name. `?pathStyle=true` or
   * `?pathStyle=false` after the prefix overrules that.
   */
  store?: string;
}

/** `default`: no store is named, so the embedded server uses its own, and any other server has none. */
export type StoreChoice = Backend | 'none' | 'default';

/** Parses the store's address, and refuses one that cannot work. It does not contact the store. */
export function chooseStore({ store }: StoreOptions): StoreChoice {
  const named = store ?? (process.env.MIDCOURSE_STORE?.trim() || undefined);
  if (named === undefined) return 'default';
  // Errors never quote the address, since it may hold a credential.
  const refuse = (problem: string): never => {
    throw new MidcourseError('invalid-config', `${named === store ? '"store"' : 'MIDCOURSE_STORE'} ${problem}`);
  };
  if (typeof named !== 'string') return refuse(`must be text: ${FORMS}.`);
  const url = named.trim();
  if (url === '') return 'none';
  if (isAbsolute(url)) return folderBackend(resolve(url));
  if (/^file:/i.test(url)) return folderBackend(folderOf(url, refuse));
  if (/^s3:\/\//i.test(url)) return s3Backend(bucketOf(url, refuse));
  const advice = /^https?:/i.test(url) ? ' The address of an S3 server goes in AWS_ENDPOINT_URL_S3.' : '';
  return refuse(`must be ${FORMS}.${advice}`);
}

/** `findEmbedded` gives the embedded server if that is the server in use. */
export async function backendOf(
  choice: StoreChoice,
  findEmbedded: () => Promise<EmbeddedServer | undefined> | EmbeddedServer | undefined,
): Promise<Backend | undefined> {
  if (typeof choice === 'object') return choice;
  const server = choice === 'default' && (await findEmbedded());
  if (!server) return undefined;
  mkdirSync(server.store, { recursive: true, mode: 0o700 });
  return folderBackend(server.store);
}

const FORMS = 'file:///folder, with the whole path, or s3://bucket/prefix';

type Refuse = (problem: string) => never;

function folderOf(url: string, refuse: Refuse): string {
  // A relative path would be another folder for each process.
  if (!/^file:(\/\/(localhost)?\/|\/(?!\/))(?![.~]+(\/|$))/i.test(url)) {
    refuse('must give the whole path of its folder, after three slashes: file:///var/lib/midcourse.');
  }
  try {
    if (!/[?#]/.test(url)) return resolve(fileURLToPath(url));
  } catch {}
  return refuse('is not a valid URL. Write ?, # and % as %3F, %23 and %25, or give the path without file://.');
}

/** The prefix is taken as it is written, as by AWS's own tools. */
function bucketOf(url: string, refuse: Refuse): Bucket {
  const [, bucket = '', path = '', query] = /^s3:\/\/([^/?]*)([^?]*)(?:\?(.*))?$/is.exec(url) ?? [];
  if (/[:@]/.test(bucket)) {
    refuse(
      'must name only a bucket and a prefix. Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and an address in AWS_ENDPOINT_URL_S3.',
    );
  }
  if (!/^[a-z\d][\w.-]+[a-z\d]$/i.test(bucket)) refuse("must have a bucket's name after s3://.");
  if (query !== undefined && !/^pathStyle=(true|false)$/.test(query)) {
    refuse("takes no option but ?pathStyle=true or false. The rest comes from the AWS SDK's variables and profiles.");
  }
  const steps = path.split('/').filter(Boolean);
  if (steps.some((step) => /^\.\.?$|\p{Cc}/u.test(step))) refuse('has ".", ".." or a control character in its prefix.');
  return { bucket, prefix: steps.map((step) => `${step}/`).join(''), pathStyle: query?.endsWith('true') };
}
