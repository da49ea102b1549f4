const { createCipheriv, createDecipheriv, createHash, randomBytes } = require('node:crypto');
const { Payload } = require('@temporalio/proto').temporal.api.common.v1;

const ENCODING = 'binary/encrypted';

/** AES-256-GCM, as a service would write it. */
exports.encrypting = (secret) => {
  const key = createHash('sha256').update(secret).digest();
  const encrypt = (payload) => {
    const nonce = randomBytes(12);
    const cipher = createCipheriv('aes-256-gcm', key, nonce);
    const text = Buffer.concat([cipher.update(Payload.encode(payload).finish()), cipher.final()]);
    return { metadata: { encoding: Buffer.from(ENCODING) }, data: Buffer.concat([nonce, cipher.getAuthTag(), text]) };
  };
  const decrypt = (payload) => {
    if (Buffer.from(payload.metadata?.encoding ?? '').toString() !== ENCODING) return payload;
    const { data } = payload;
    const cipher = createDecipheriv('aes-256-gcm', key, data.subarray(0, 12)).setAuthTag(data.subarray(12, 28));
    return Payload.decode(Buffer.concat([cipher.update(data.subarray(28)), cipher.final()]));
  };
  return { payloadCodecs: [{ encode: async (all) => all.map(encrypt), decode: async (all) => all.map(decrypt) }] };
};
