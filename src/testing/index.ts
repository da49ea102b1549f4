import '../sdk/check-testing.js';

export { type Gate, gate } from './gate.js';
export type { RecordedRequest } from './recorded-request.js';
export { scriptedModelFrom } from './saved-runs.js';
export {
  type Respond,
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedModelOptions,
  type ScriptedReply,
  scriptedModel,
} from './scripted-model.js';
export { startTestEnvironment, type TestEnvironment, type TestEnvironmentOptions } from './test-environment.js';
