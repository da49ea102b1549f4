import { randomUUID } from 'node:crypto';
import { chmod, chown, mkdir, open, readdir, readFile, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Backend, type Listing, TEMPORARY } from './backend.js';

/** What new files and folders take from the store's own folder. */
interface Access {
  /** The permissions of a folder. */
  mode: number;
  uid: number;
  gid: number;
}

/**
 * A store in a folder. An unmounted volume counts as down: content would land on the disk below, and be hidden by the
 * mount later.
 */
export function folderBackend(root: string): Backend {
  let hasHadContent = false;

  async function assertThere(): Promise<void> {
    const names = await readdir(root).catch(unless('ENOENT'));
    if (!names) {
      // A missing or empty parent is what a mount point without its volume looks like.
      const beside = hasHadContent ? [] : await readdir(dirname(root)).catch(unless('ENOENT'));
      if (!beside?.length) throw new Error('there is no such folder. Create it, or mount its volume.');
      return void (await mkdir(root, 0o700).catch(unless('EEXIST')));
    }
    if (names.length > 0) hasHadContent = true;
    else if (hasHadContent) throw new Error('it has become empty. Mount its volume, or else restart this process.');
  }

  return {
    location: root,

    async put(key, bytes) {
      await assertThere();
      const access = await accessOf(root);
      let folder = root;
      for (const name of key.split('/').slice(0, -1)) {
        folder = join(folder, name);
        await makeFolder(folder, access);
      }
      hasHadContent = true;
      await writeWhole(join(root, key), bytes, access);
    },

    async get(key) {
      const bytes = await readFile(join(root, key)).catch(unless('ENOENT'));
      if (bytes) hasHadContent = true;
      else await assertThere();
      return bytes;
    },

    async list(folder) {
      await assertThere();
      const listing: Listing = { folders: [], items: [] };
      for (const entry of (await readdir(join(root, folder), { withFileTypes: true }).catch(unless('ENOENT'))) ?? []) {
        if (entry.isDirectory()) listing.folders.push(entry.name);
        const stats = entry.isFile() && (await stat(join(root, folder, entry.name)).catch(unless('ENOENT')));
        if (stats) listing.items.push({ name: entry.name, bytes: stats.size, writtenAt: stats.mtimeMs });
      }
      return listing;
    },

    async remove(folder, names) {
      for (const name of names) await rm(join(root, folder, name), { force: true });
      await rmdir(join(root, folder)).catch(unless('ENOTEMPTY', 'EEXIST', 'ENOENT'));
    },
  };
}

/**
 * Content is open to those who may write to the store's folder, and to nobody else. A sticky folder, such as /tmp, is
 * one whose users do not share their files.
 */
async function accessOf(root: string): Promise<Access> {
  const { mode, uid, gid } = await stat(root);
  const shared = mode & 0o1000 ? 0 : (mode & 0o020 ? 0o070 : 0) | (mode & 0o002 ? 0o007 : 0);
  // As root, give files to the folder's owner, who could not read them otherwise. No other user can change an owner.
  return { mode: 0o700 | shared, uid: process.getuid?.() === 0 ? uid : -1, gid };
}

/** Overrules the umask and the writer's own group. Some volumes have neither owners nor modes. */
async function grant(path: string, { mode, uid, gid }: Access): Promise<void> {
  await chown(path, uid, gid).catch(unless('EPERM', 'EINVAL', 'ENOTSUP', 'ENOSYS'));
  await chmod(path, mode).catch(unless('EPERM', 'ENOTSUP', 'ENOSYS'));
}

async function makeFolder(folder: string, access: Access): Promise<void> {
  if (!(await mkdir(folder, 0o700).then(() => true, unless('EEXIST')))) return;
  await grant(folder, access);
  await flushNames(dirname(folder));
}

/** The draft's name is random, since containers that share a volume also share process ids. */
async function writeWhole(file: string, bytes: Uint8Array, access: Access): Promise<void> {
  const draft = join(dirname(file), TEMPORARY + randomUUID());
  try {
    await writeFile(draft, bytes, { mode: 0o600, flush: true });
    await grant(draft, { ...access, mode: access.mode & 0o666 });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  await flushNames(dirname(file));
}

/** Syncs a folder's entries to disk. Otherwise a power failure could lose a file that history already refers to. */
async function flushNames(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder);
  await handle
    .sync()
    .catch(unless('EINVAL', 'ENOTSUP'))
    .finally(() => handle.close());
}

function unless(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? '')) throw error;
  };
}
