import type { JsonObject } from './json.js';
import type { Image } from './model.js';

export type IfMissed = 'keep' | 'prompt' | 'expire';

export interface Sender {
  /** Who sent it, for the record. The model is not told. */
  from?: string;
}

export interface MessageInput extends Sender {
  text: string;
  /** The same id sent again changes nothing. */
  id?: string;
}

export interface SteerInput extends MessageInput {
  ifMissed?: IfMissed;
  /** The steer expires rather than reach any other turn. */
  turn?: number;
}

export interface SendInput extends MessageInput {
  /** Replaces the thread's agent only if that one was never found, so that a typo does not ruin a thread id. */
  agent?: string;
}

export interface PromptInput extends SendInput {
  images?: Image[];
}

export interface InterruptInput extends Partial<MessageInput> {
  /** Leaves any other turn alone. */
  turn?: number;
  /** Also closes the thread, without running its queued prompts. */
  close?: boolean;
}

/** Each signal's argument. Where it has `text`, a plain string stands for `{ text }`; otherwise for its id or call. */
export interface Signals {
  steer: SteerInput;
  prompt: PromptInput;
  send: SendInput;
  editSteer: Sender & { id: string; text: string };
  withdrawSteer: Sender & { id: string };
  interrupt: InterruptInput;
  pause: Sender & { id?: string };
  unpause: Sender & { id?: string };
  /** `sentAt`, in ms since 1970, lets an approval that was in time count though a worker sees it late. */
  approve: Sender & { call: string; input?: JsonObject; sentAt?: number };
  deny: Sender & { call: string; reason?: string };
  answer: Sender & { call: string; text: string };
  close: Sender;
}

export type SignalName = keyof Signals;
