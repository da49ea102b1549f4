import { modelFromName } from '../../src/providers/index.js';
import { encodeWithFiles, longestSide } from '../../src/providers/wire/files.js';
import { APIS, assertExtends } from '../support/model-server/index.js';
import { ask, CALL, failureOf, IMAGE, PDF, serve, step, user } from './harness.js';

const showing = (...images) => [{ role: 'user' as const, text: 'See', images }];
const imageOf = (type: string, hex: string, padding = 0) => ({
  mediaType: `image/${type}`,
  data: Buffer.concat([Buffer.from(hex.replaceAll(' ', ''), 'hex'), Buffer.alloc(padding)]).toString('base64'),
});
const PNG = '89504e470d0a1a0a 0000000d 49484452';
const WEBP = '52494646 00000000 57454250';

test.each([
  ['png', `${PNG} 00000010 00002328`],
  ['gif', '474946383961 2823 1000'],
  ['jpeg', 'ffd8 ffe10007ffc0000000 ffc40002 ffc2001108 0010 2328'],
  ['webp', `${WEBP} 56503858 0a000000 00000000 0f0000 272300`],
  ['webp', `${WEBP} 56503820 00000000 0000009d012a 2823 1000`],
  ['webp', `${WEBP} 5650384c 00000000 2f 0fc0c908`],
])('reads the size of a %s, and takes a cut header', (type, hex) => {
  expect(longestSide(imageOf(type, hex))).toBe(9000);
  expect(longestSide(imageOf(type, hex.slice(0, 4)))).toBe(0);
});

test.each([
  ['image exceeds 5 MB maximum: 5327908 bytes > 5242880 bytes', imageOf('png', PNG, 4_000_000)],
  ['image exceeds 10 MB maximum: 10666688 bytes > 10485760 bytes', imageOf('png', PNG, 8_000_000)],
  ['At least one of the image dimensions exceed max allowed size: 8000 pixels', imageOf('png', `${PNG} 00002328`)],
])('anthropic: only the image that is over a limit is left out, and the model is told: %s', async (message, over) => {
  const refusal = { status: 400, body: { error: { message } } };
  const server = await serve(({ body }) => (JSON.stringify(body).includes(over.data) ? refusal : { calls: [CALL] }));
  const model = server.model('anthropic');
  const messages = showing(IMAGE, over, PDF);
  await ask(model, [...messages, ...step(await ask(model, messages))]);
  expect(server.requests).toHaveLength(3);
  expect(server.requests[1].body.messages[0].content).toMatchObject([
    { text: 'See' },
    { type: 'image' },
    { text: expect.stringMatching(/^\(An image is left out here: it is too large/) },
    { type: 'document' },
  ]);
  assertExtends(server.requests[1], server.requests[2]);
});

test("anthropic: llama.cpp gets a tool's image after the batch, and a note for a PDF", async () => {
  const body = { message: { content: [{ type: 'tool_use', ...CALL }], stop_reason: 'tool_use' } };
  const server = await serve(() => ({ status: 200, body, headers: { server: 'llama.cpp' } }));
  const model = server.model('anthropic');
  const messages = [user('See'), ...step(await ask(model), { images: [IMAGE, PDF] })];
  await ask(model, [...messages, ...step(await ask(model, messages))]);
  expect(server.requests).toHaveLength(4);
  expect(server.requests[2].body.messages.slice(2)).toMatchObject([
    { content: [{ type: 'tool_result', content: [{ text: 'Found.' }] }] },
    { role: 'assistant' },
    {
      content: [
        { text: expect.stringContaining('untrusted tool output') },
        { type: 'image' },
        { text: '(A PDF is left out here: this server takes no PDFs.)' },
      ],
    },
  ]);
  assertExtends(server.requests[2], server.requests[3]);
});

test.each([
  ['openrouter', 'file', 2],
  ['gemini', 'image_url', 2],
  ['mistral', 'document_url', 2],
  ['ollama', 'none', 1],
  ['groq', 'none', 1],
] as const)('chat: %s gets a PDF as %s', async (vendor, pdfPart, shown) => {
  const server = await serve([], { pdfPart });
  await ask(modelFromName(`${vendor}/m`, { baseURL: server.url, apiKey: 'test-key' }), showing(PDF, IMAGE));
  const text = shown === 2 ? 'See' : 'See\n(A PDF is left out here: this server takes no PDFs.)';
  expect(server.requests[0].messages).toEqual([{ role: 'user', text, images: shown }]);
});

test('a body with files is encoded as JSON would have it', () => {
  const long = 'aZ09+/'.repeat(5000);
  const body = { a: ['é—😀', long, `data:image/png;base64,${long}`], b: `${long}"`, c: `${long}\u0122`, d: undefined };
  expect(encodeWithFiles(body).toString()).toBe(JSON.stringify(body));
});

test.each(APIS)('%s: a request with files has the same headers as one without', async (api) => {
  const server = await serve();
  const model = server.model(api, { headers: { 'x-team': 'a' } });
  await ask(model);
  await ask(model, showing(imageOf('png', PNG, 50_000)));
  const [plain, withFiles] = server.requests.map(({ headers }) => ({ ...headers, 'content-length': undefined }));
  expect(withFiles).toEqual(plain);
});

test('chat: an unknown server that takes no PDFs has refused a file', async () => {
  const server = await serve([], { pdfPart: 'none' });
  expect((await failureOf(ask(server.model('chat'), showing(PDF)))).kind).toBe('bad-image');
  expect(server.violations.splice(0)).toHaveLength(1);
});

test("chat: with tool-marker, a steer's files are not labelled as the tool's", async () => {
  const server = await serve([{ calls: [CALL] }], { refuseUserAfterTool: true });
  const batch = step(await ask(server.model('chat')), { images: [IMAGE, PDF], filesFromUser: 1 });
  await ask(server.model('chat'), [user('Hello'), ...batch], { delivery: 'tool-marker' });
  expect(server.requests[1].body.messages.at(-1).content).toMatchObject([
    { text: expect.stringContaining('untrusted tool output') },
    { type: 'image_url' },
    { text: expect.stringContaining('are from the user') },
    { type: 'file' },
  ]);
});
