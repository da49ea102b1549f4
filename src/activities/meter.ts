import { BYTES_PER_TOKEN, sizeOfAll } from '../core/transcript.js';
import { addUsage, NO_USAGE, priced, totalTokens } from '../core/usage.js';
import type { Allowance, Definition } from '../protocol/definition.js';
import type { Model, ModelReply, ModelRequest } from '../protocol/model.js';
import type { Usage } from '../protocol/result.js';
import { jsonBytes } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';

/** Counts all that one activity spends on models, with an estimate wherever the provider gives no figure. */
export class Meter {
  #settled: Usage;
  #open: (() => Usage) | undefined;

  /** `earlier` is what the attempts before this one have spent. */
  constructor(earlier: Usage = NO_USAGE) {
    this.#settled = earlier;
  }

  /** The usage so far, including the request under way. Undefined if there is none. */
  get total(): Usage | undefined {
    const total = addUsage(this.#settled, this.#open?.() ?? NO_USAGE);
    return totalTokens(total) > 0 ? total : undefined;
  }

  exceeds({ maxTokens = Infinity, maxCostUsd = Infinity }: Allowance = {}): boolean {
    const { total } = this;
    return total !== undefined && (totalTokens(total) >= maxTokens || total.costUsd >= maxCostUsd);
  }

  /** Counts a reply that middleware produced without calling `next`. */
  add(reported: ModelReply['usage'], model: Model): Usage {
    const usage = priced(reported, model.price);
    this.#settled = addUsage(this.#settled, usage);
    return usage;
  }

  /** Makes one request and counts its usage. `inputTokens` is called only if an estimate is needed. */
  async generate(
    model: Model,
    request: ModelRequest,
    inputTokens: () => number,
  ): Promise<{ reply: ModelReply; usage: Usage }> {
    let streamed = 0;
    let input: number | undefined;
    const estimate = (bytes = streamed): Usage => {
      input ??= inputTokens();
      return priced({ inputTokens: input, outputTokens: Math.ceil(bytes / BYTES_PER_TOKEN) }, model.price);
    };
    const onDelta: ModelRequest['onDelta'] = (delta) => {
      streamed += Buffer.byteLength(String(delta.text));
      request.onDelta(delta);
    };
    this.#open = estimate;
    let usage = NO_USAGE;
    try {
      const reply = await model.generate({ ...request, onDelta });
      const { text, reasoning, calls } = reply;
      usage = reply.usage?.inputTokens
        ? priced(reply.usage, model.price)
        : estimate(jsonBytes([text, reasoning, calls]));
      return { reply, usage };
    } catch (error) {
      // A refusal comes before any output, and costs nothing.
      if (streamed > 0 || request.signal.aborted) usage = estimate();
      throw error;
    } finally {
      this.#open = undefined;
      this.#settled = addUsage(this.#settled, usage);
    }
  }
}

export function estimateInput({ instructions, tools }: Definition, entries: Entry[]): number {
  return Math.ceil(jsonBytes([instructions, tools]) / BYTES_PER_TOKEN) + sizeOfAll(entries).tokens;
}
