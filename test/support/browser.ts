import { chromium } from 'playwright-core';
import which from 'which';

export const browserPath = ['chromium', 'chromium-browser', 'google-chrome']
  .map((name) => which.sync(name, { nothrow: true }))
  .find(Boolean);

export function launchBrowser(...more: string[]) {
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  return chromium.launch({ executablePath: browserPath as string, args: [...args, ...more], timeout: 180_000 });
}
