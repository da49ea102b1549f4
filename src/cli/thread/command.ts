import type { Command } from 'commander';
import type { Agents, Thread } from '../../client/index.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { type ConnectionOptions, withCommonOptions } from '../arguments.js';
import { ensureServer, loadProject, withClient } from '../project/project.js';

/** A command's thread, with the connection to it and the options that chose that. */
export interface ConnectedThread {
  client: Agents;
  thread: Thread;
  options: ConnectionOptions;
}

/** A command whose first operand is a thread's id. */
export function threadCommand(program: Command, name: string, description: string): Command {
  return withCommonOptions(program.command(name).description(description).argument('<thread>', "the thread's id"));
}

/** With `startsWork`, the embedded server is started if need be. `sendsContent` marks what a codec has to cover. */
export async function withThread(
  id: string,
  options: ConnectionOptions & { startsWork?: boolean; sendsContent?: boolean },
  use: (connected: ConnectedThread) => Promise<void>,
): Promise<void> {
  const project = await loadProject(options);
  if (options.startsWork) await ensureServer(project);
  await withClient(project, async (client) => {
    const thread = client.thread(id);
    if (options.sendsContent && !project.config?.dataConverter) await refuseIfEncoded(client, id);
    await use({ client, thread, options });
  });
}

/**
 * Refuses to send to a thread that uses a codec which this client lacks. A command run in the wrong folder would
 * otherwise write plain text into an encrypted history.
 */
async function refuseIfEncoded({ temporal: client }: Agents, threadId: string): Promise<void> {
  const request = { namespace: client.options.namespace, execution: { workflowId: threadId }, maximumPageSize: 1 };
  // The thread may be new, and the sending reports any other failure.
  const page = await client.workflowService.getWorkflowExecutionHistory(request).catch(() => undefined);
  const input = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input;
  if (!input) return;
  const { decode } = await import('../../client/history/pages.js');
  await decode({ client, threadId }, input.payloads).catch((error: unknown) => {
    // This error is about external storage, which is not a codec and leaves small payloads readable.
    if (isMidcourseError(error)) return;
    throw new MidcourseError(
      'invalid-config',
      `The thread ${JSON.stringify(threadId)} uses a payload codec, and this would be sent unencoded. Run the command in its config's folder, or with --config.`,
    );
  });
}
