import { Connection, type ConnectionLike } from '@temporalio/client';
import {
  connectionOptionsOf,
  EMBEDDED_NAMESPACE,
  type EmbeddedServer,
  embeddedServerAt,
  findEmbeddedServer,
} from '../embedded/find.js';

const TIMEOUT_MS = 10_000;

/** A namespace's id, which unlike its name is unique across clusters. */
export async function namespaceIdOf(connection: ConnectionLike, namespace: string): Promise<string> {
  const { namespaceInfo } = await connection.withDeadline(Date.now() + TIMEOUT_MS, () =>
    connection.workflowService.describeNamespace({ namespace }),
  );
  if (!namespaceInfo?.id) throw new Error(`The server gives no id for the namespace "${namespace}".`);
  return namespaceInfo.id;
}

/** The project's embedded server, if that is where the connection leads. */
export async function embeddedServerBehind(
  connection: ConnectionLike,
  { cwd }: { cwd?: string },
): Promise<EmbeddedServer | undefined> {
  const address = (connection as Connection).options?.address;
  if (address) return embeddedServerAt(address, cwd);
  // A worker's connection does not reveal its address, so compare namespace ids instead.
  const server = findEmbeddedServer({ cwd });
  if (!server) return undefined;
  const direct = Connection.lazy(connectionOptionsOf(server));
  try {
    const [ours, theirs] = await Promise.all(
      [direct, connection].map((each) => namespaceIdOf(each, EMBEDDED_NAMESPACE)),
    );
    return ours === theirs ? server : undefined;
  } catch {
    // The embedded server refuses nobody, so this must be another server.
    return undefined;
  } finally {
    await direct.close();
  }
}
