const SECRET_NAME =
  /KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR(_|$))|COOKIE|WEBHOOK|CONNECTION_?STRING|_PWD$|(^|_)(PASS|PAT|JWT|DSN|HEADERS)(_|$)/i;
const URL_WITH_USER = /:\/\/[^/\s@]+@/;

/** Whether a variable or header looks like it holds a credential. */
export function isCredential(name: string, value: string): boolean {
  return SECRET_NAME.test(name) || URL_WITH_USER.test(value);
}
