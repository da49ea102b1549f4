const WIDTH = 32;
const ALIGNMENT = 32;
const END = 2;
const KIND = { normal: 1, unknown: 2, control: 3, byte: 6 };
const TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };

const COMMON = [...'abcdefghijklmnopqrstuvwxyz▁":,{}'];

/** Every byte, and pairs of the common ones, which halve a prompt. */
const ALPHABET: [string, number][] = [
  ['<unk>', KIND.unknown],
  ['<s>', KIND.control],
  ['</s>', KIND.control],
  ...Array.from({ length: 256 }, (_, byte): [string, number] => [
    `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`,
    KIND.byte,
  ]),
  ...COMMON.flatMap((first) => ['', ...COMMON].map((second): [string, number] => [first + second, KIND.normal])),
];

/**
 * A GGUF file of a llama with one layer, whose only weights are in its embeddings and output. Whatever it is asked, it
 * writes the reply, which is one token, and ends. With no reply it ends at once.
 */
export function tinyModel(reply?: string): Buffer {
  const tokens = reply ? [...ALPHABET, [reply.replaceAll(' ', '▁'), KIND.normal] as const] : ALPHABET;
  const isReply = (token: number) => token === ALPHABET.length;
  const byToken = (row: (token: number) => number[]) =>
    tensor([WIDTH, tokens.length], (index) => row(Math.floor(index / WIDTH))[index % WIDTH] ?? 0);
  const ones = tensor([WIDTH], () => 1);
  const zeros = tensor([WIDTH, WIDTH], () => 0);
  const matrices = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'];
  return gguf(
    {
      'general.architecture': scalar('string', 'llama'),
      'llama.context_length': scalar('uint32', 65536),
      'llama.embedding_length': scalar('uint32', WIDTH),
      'llama.feed_forward_length': scalar('uint32', WIDTH),
      'llama.block_count': scalar('uint32', 1),
      'llama.attention.head_count': scalar('uint32', 1),
      'llama.attention.layer_norm_rms_epsilon': scalar('float32', 1e-5),
      'tokenizer.ggml.model': scalar('string', 'llama'),
      'tokenizer.ggml.tokens': list(
        'string',
        tokens.map(([text]) => text),
      ),
      'tokenizer.ggml.token_type': list(
        'int32',
        tokens.map(([, kind]) => kind),
      ),
      'tokenizer.ggml.scores': list(
        'float32',
        tokens.map(() => 0),
      ),
      'tokenizer.ggml.add_space_prefix': scalar('bool', 0),
    },
    {
      token_embd: byToken((token) => (isReply(token) ? [0, 1] : [1, 0])),
      output: byToken((token) => (token === END ? [4, 8] : isReply(token) ? [8, 0] : [])),
      output_norm: ones,
      'blk.0.attn_norm': ones,
      'blk.0.ffn_norm': ones,
      ...Object.fromEntries(matrices.map((name) => [`blk.0.${name}`, zeros])),
    },
  );
}

const bytesOf = ({ buffer }: { buffer: ArrayBufferLike }) => Buffer.from(buffer);
const uint64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const ENCODE = {
  uint32: (value) => bytesOf(Uint32Array.of(value)),
  int32: (value) => bytesOf(Int32Array.of(value)),
  float32: (value) => bytesOf(Float32Array.of(value)),
  bool: (value) => Buffer.of(value),
  string: (value) => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]),
};
const { uint32, string } = ENCODE;

const scalar = (type: keyof typeof ENCODE, value: unknown) => [uint32(TYPE[type]), ENCODE[type](value)];
const list = (type: keyof typeof ENCODE, values: unknown[]) => [
  uint32(TYPE.array),
  uint32(TYPE[type]),
  uint64(values.length),
  ...values.map(ENCODE[type]),
];

function tensor(shape: number[], valueAt: (index: number) => number) {
  const length = shape.reduce((product, size) => product * size);
  return { shape, data: bytesOf(Float32Array.from({ length }, (_, index) => valueAt(index))) };
}

/** Version 3 of the format. Every tensor here is of 32-bit floats, and a multiple of the alignment long. */
function gguf(metadata: Record<string, Buffer[]>, tensors: Record<string, ReturnType<typeof tensor>>): Buffer {
  const [fields, weights] = [Object.entries(metadata), Object.entries(tensors)];
  const parts = [Buffer.from('GGUF'), uint32(3), uint64(weights.length), uint64(fields.length)];
  for (const [name, value] of fields) parts.push(string(name), ...value);
  let offset = 0;
  for (const [name, { shape, data }] of weights) {
    parts.push(string(`${name}.weight`), uint32(shape.length), ...shape.map(uint64), uint32(0), uint64(offset));
    offset += data.length;
  }
  const header = Buffer.concat(parts);
  const padding = Buffer.alloc((ALIGNMENT - (header.length % ALIGNMENT)) % ALIGNMENT);
  return Buffer.concat([header, padding, ...weights.map(([, { data }]) => data)]);
}
