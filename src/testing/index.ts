export { type Gate, gate } from './gate.js';
export type { RecordedRequest } from './recorded-request.js';
export { type Respond, type ScriptedModel, scriptedModel } from './scripted-model.js';
export type { ScriptedCall, ScriptedReply } from './scripted-reply.js';
export { startTestEnvironment, type TestEnvironment, type TestEnvironmentOptions } from './test-environment.js';
