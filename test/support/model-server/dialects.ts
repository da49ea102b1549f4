import { anthropic } from './anthropic.js';
import { chat } from './chat.js';
import { responses } from './responses.js';
import type { Api, Dialect } from './types.js';

export const DIALECTS: Record<Api, Dialect> = { chat, responses, anthropic };

export const APIS = Object.keys(DIALECTS) as Api[];
