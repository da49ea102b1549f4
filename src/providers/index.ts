export type {
  AssistantMessage,
  Image,
  Message,
  Model,
  ModelErrorKind,
  ModelReply,
  ModelRequest,
  Price,
  TokenUsage,
  ToolCall,
  ToolMessage,
  ToolSchema,
  UserMessage,
} from '../protocol/model.js';
export { ModelError } from '../protocol/model.js';
export { anthropic } from './anthropic/anthropic.js';
export { modelFromEnvironment } from './model-from-environment.js';
export { modelFromName } from './model-from-name.js';
export { openaiChat } from './openai-chat/openai-chat.js';
export { openaiResponses } from './openai-responses/openai-responses.js';
export type { ProviderOptions } from './provider-options.js';
