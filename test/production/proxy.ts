import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http2 from 'node:http2';
import { join } from 'node:path';
import { google } from '@temporalio/proto';
import { connect } from '../../src/client/index.js';
import { projectFolder } from '../support/cli.js';
import { afterTest, setUp } from '../support/harness.js';
import { address } from '../support/temporal.js';

/** A gRPC status, its message, and the type of its detail. */
export type Fault = [code: number, message: string, detail?: string];

export const RATE_LIMIT: Fault = [8, 'namespace rate limit exceeded'];

/** Paths of an authority's certificate, of a server's and a client's that it signed, and of a stranger's. */
export function makeCertificates() {
  const cwd = projectFolder();
  const make = (name: string, ...more: string[]) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    const args = ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-days', '2', '-out', `${name}.pem`, ...more];
    execFileSync('openssl', args, { cwd, stdio: 'pipe' });
    return { cert: join(cwd, `${name}.pem`), key: join(cwd, `${name}.key`) };
  };
  const leaf = ['-addext', 'basicConstraints=CA:FALSE', '-addext', 'subjectAltName=DNS:localhost'];
  const signed = ['-CA', 'ca.pem', '-CAkey', 'ca.key', ...leaf];
  return {
    ca: make('ca'),
    server: make('server', ...signed),
    client: make('client', ...signed),
    stranger: make('stranger', ...leaf),
  };
}

/**
 * A proxy on loopback, in front of the test server. With certificates it demands mutual TLS. It answers a call itself
 * where `fault` gives one for the method's name. Where `losesAnswer`, the server does the work and the caller hears
 * of an outage.
 */
export async function startProxy(certificates?: ReturnType<typeof makeCertificates>, maxVersion?: 'TLSv1.2') {
  const server = certificates
    ? http2.createSecureServer({
        ca: readFileSync(certificates.ca.cert),
        cert: readFileSync(certificates.server.cert),
        key: readFileSync(certificates.server.key),
        maxVersion,
        requestCert: true,
        rejectUnauthorized: true,
      })
    : http2.createServer();
  const upstream = http2.connect(`http://${address}`).on('error', () => {});
  const sessions: http2.Http2Session[] = [upstream];
  const proxy = {
    address: '',
    fault: (_method: string): Fault | undefined => undefined,
    losesAnswer: (_method: string) => false,
    refused: [] as string[],
  };
  server.on('session', (session) => sessions.push(session));
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const method = String(headers[':path']).replace(/.*\//, '');
    const fail = (code: number, message?: string, detail?: string) => {
      const details = [
        { type_url: `type.googleapis.com/temporal.api.errordetails.v1.${detail}`, value: Buffer.of(10, 0) },
      ];
      const encoded = detail && Buffer.from(google.rpc.Status.encode({ code, message, details }).finish());
      const status = {
        'content-type': 'application/grpc',
        'grpc-status': code,
        'grpc-message': message,
        ...(encoded && { 'grpc-status-details-bin': encoded.toString('base64') }),
      };
      stream.resume().respond(status, { endStream: true });
    };
    const [code, message, detail] = proxy.fault(method) ?? [];
    if (code) {
      proxy.refused.push(method);
      return fail(code, message, detail);
    }
    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
    let trailers = {};
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (response) => {
      if (stream.destroyed) return;
      if (proxy.losesAnswer(method)) return fail(14, 'connection reset');
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      call.pipe(stream.once('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close(http2.constants.NGHTTP2_CANCEL)).pipe(call);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => {
    for (const session of sessions) session.destroy();
    server.close();
  });
  proxy.address = `127.0.0.1:${(server.address() as any).port}`;
  return proxy;
}

/** A `fault` for these methods. */
export const on = (methods: RegExp, fault: Fault) => (method: string) => (methods.test(method) ? fault : undefined);

/** A thread that has a prompt and no worker, as a client behind a proxy reaches it. */
export async function threadBehindProxy() {
  const proxy = await startProxy();
  const t = await setUp([], { noWorker: true });
  await t.prompt();
  const agents = await connect({ address: proxy.address });
  afterTest(agents.close);
  return { proxy, thread: agents.thread(t.thread.id) };
}
