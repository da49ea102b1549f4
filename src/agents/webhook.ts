import { Webhook } from 'standardwebhooks';
import type { OnEvent } from '../protocol/notifications.js';
import { checkSettings, TEXT } from '../protocol/options.js';
import { checkDeclaration, must } from './checks.js';

export interface WebhookOptions {
  url: string;
  /** `whsec_` and then 24 to 64 random bytes in base64. */
  secret: string;
}

/**
 * An `onEvent` that posts each event, signed by the Standard Webhooks specification. The body is `{ type, timestamp,
 * data }`, and `data` has the `event`, `threadId`, `agent`, `context`, `labels` and `parentId`. Any status but 2xx
 * counts as a failure.
 */
export function webhook(options: WebhookOptions): OnEvent {
  // No message quotes the URL or the secret, since each can be a credential.
  checkSettings('webhook', options, { url: TEXT, secret: TEXT });
  checkDeclaration('Notification', { name: 'webhook' }, () => {
    const url = URL.parse(options.url);
    must(
      url && /^https?:$/.test(url.protocol) && !url.username && !url.password,
      '"url" must be an http or https URL with no user or password.',
    );
    const isSecret = /^(whsec_)?([A-Za-z\d+/]{4}){8,}([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/.test(options.secret);
    must(isSecret, '"secret" must be whsec_ and then at least 24 bytes in base64.');
  });
  const signer = new Webhook(options.secret);
  return async (event, { id, signal, ...thread }) => {
    const body = JSON.stringify({ type: event.type, timestamp: event.time, data: { ...thread, event } });
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': signer.sign(id, now, body),
    };
    const response = await fetch(options.url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
      (error: Error) => {
        throw new Error(
          `The webhook cannot be reached (${(error.cause as NodeJS.ErrnoException | undefined)?.code ?? error.name}).`,
        );
      },
    );
    await response.body?.cancel();
    if (!response.ok) throw new Error(`The webhook answered with the status ${response.status}.`);
  };
}
