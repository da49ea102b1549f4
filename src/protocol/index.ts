// The part of the protocol that users see, from both `midcourse` and `midcourse/client`.
export type * from './definition.js';
export type { EarlierMessage } from './earlier-messages.js';
export { type ErrorCode, isMidcourseError, MidcourseError } from './errors.js';
export type * from './events.js';
export type { Attachment, StoredFile } from './files.js';
export type { Json, JsonObject } from './json.js';
export type { Labels } from './labels.js';
export { DEFAULTS, LIMITS } from './limits.js';
export type { CallPlace, HookedCall, Middleware, Place, RequestPlace } from './middleware.js';
export type * from './model.js';
export { ModelError, type ModelErrorKind } from './model-error.js';
export type { NotifiedEvent, NotifiedThread, OnEvent } from './notifications.js';
export type {
  ControlName,
  IfMissed,
  InterruptInput,
  MessageInput,
  PromptInput,
  Role,
  Sender,
  SendInput,
  SignalName,
  Signals,
  SteerInput,
} from './operations.js';
export type { Difference, RerunReport, RunOutline, StepOutline, TurnOutline } from './rerun.js';
export type * from './result.js';
export type { JsonSchema, RetryPolicy, Schema, Tool, ToolContext, ToolSource } from './tool.js';
export type * from './transcript.js';
export type {
  Hold,
  ListState,
  OpenCall,
  Outage,
  PendingSteer,
  Phase,
  Refusal,
  Status,
  TranscriptPage,
  TurnInput,
} from './workflow.js';
