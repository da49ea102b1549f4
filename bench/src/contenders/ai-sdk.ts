import { createOpenAI } from '@ai-sdk/openai';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { onTemporal } from './on-temporal.js';

export const aiSdk = onTemporal({
  workflowsPath: require.resolve('../workflows/ai-sdk.js'),
  workflowType: 'agent',
  plugins(baseURL) {
    const openai = createOpenAI({ baseURL, apiKey: 'none' });
    return [new AiSdkPlugin({ modelProvider: { ...openai, languageModel: openai.chat } })];
  },
  textOf(item) {
    const part = JSON.parse(Buffer.from(item as Uint8Array).toString());
    return part.type === 'text-delta' ? part.delta : undefined;
  },
});
