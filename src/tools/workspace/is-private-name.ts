const PRIVATE_NAMES = [
  /^\.(git|midcourse|ssh|aws|gnupg|kube)$/i,
  /^\.(envrc|npmrc|pypirc|netrc|pgpass|git-credentials|mcp\.json)$/i,
  /^\.env[.\-_~](?!(.*\.)?(example|sample|template)$)/i,
  /\.(env|pem|key|p12|pfx)$/i,
  /^id_(rsa|dsa|ecdsa|ed25519)$/i,
];

/** Files and folders that stay hidden whatever any `.gitignore` says, since a model can edit those. */
export function isPrivateName(name: string): boolean {
  return PRIVATE_NAMES.some((pattern) => pattern.test(name));
}
