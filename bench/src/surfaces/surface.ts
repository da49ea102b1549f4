/** The same calls through the library, the command line or HTTP. */
export interface Surface {
  /** Gives the answer. */
  turn(threadId: string, prompt: string): Promise<string>;
  events(threadId: string, after?: string): Promise<{ type: string }[]>;
  transcript(threadId: string): Promise<{ type: string }[]>;
  list(limit: number): Promise<unknown[]>;
  fork(threadId: string, id: string): Promise<unknown>;
  /** Gives each execution's outcome. */
  replay?(threadId: string): Promise<{ status: string }[]>;
}
