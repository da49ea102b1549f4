// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are the formats' signatures
const SIGNATURES = Object.entries({
  'image/png': /^\x89PNG\r\n\x1a\n/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
});

/** The media type, if every provider takes it. It goes by content, since providers refuse a mislabelled image. */
export function imageType(bytes: Buffer): string | undefined {
  const start = bytes.toString('latin1', 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
