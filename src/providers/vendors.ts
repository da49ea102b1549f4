export interface Vendor {
  /** Names the variables `<prefix>_API_KEY` and `<prefix>_BASE_URL`. */
  prefix: string;
  baseURL?: string;
  otherKeyVariable?: string;
  /** Recognises the vendor's own addresses. Those need a key; any other may do without. */
  host?: RegExp;
}

const OPENAI: Vendor = { prefix: 'OPENAI', baseURL: 'https://api.openai.com/v1', host: /(^|\.)api\.openai\.com$/ };

const TABLE = {
  openai: OPENAI,
  'openai-chat': OPENAI,
  anthropic: {
    prefix: 'ANTHROPIC',
    baseURL: 'https://api.anthropic.com',
    otherKeyVariable: 'ANTHROPIC_AUTH_TOKEN',
    host: /^api\.anthropic\.com$/,
  },
  azure: { prefix: 'AZURE_OPENAI', host: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/ },
  gemini: {
    prefix: 'GEMINI',
    baseURL: 'https://generativelanguage.googleapis.com/v1beta/openai',
    otherKeyVariable: 'GOOGLE_API_KEY',
    host: /^generativelanguage\.googleapis\.com$/,
  },
  mistral: { prefix: 'MISTRAL', baseURL: 'https://api.mistral.ai/v1', host: /\.mistral\.ai$/ },
  deepseek: { prefix: 'DEEPSEEK', baseURL: 'https://api.deepseek.com', host: /^api\.deepseek\.com$/ },
  kimi: { prefix: 'MOONSHOT', baseURL: 'https://api.moonshot.ai/v1', host: /^api\.(moonshot\.(ai|cn)|kimi\.com)$/ },
  groq: { prefix: 'GROQ', baseURL: 'https://api.groq.com/openai/v1', host: /^api\.groq\.com$/ },
  xai: { prefix: 'XAI', baseURL: 'https://api.x.ai/v1', host: /(^|\.)api\.x\.ai$/ },
  openrouter: { prefix: 'OPENROUTER', baseURL: 'https://openrouter.ai/api/v1', host: /(^|\.)openrouter\.ai$/ },
  ollama: { prefix: 'OLLAMA', baseURL: 'http://127.0.0.1:11434/v1', host: /^ollama\.com$/ },
  vllm: { prefix: 'VLLM', baseURL: 'http://127.0.0.1:8000/v1' },
  llamacpp: { prefix: 'LLAMACPP', baseURL: 'http://127.0.0.1:8080/v1' },
} satisfies Record<string, Vendor>;

export type VendorName = keyof typeof TABLE;

export const VENDORS: Record<VendorName, Vendor> = TABLE;
