/**
 * The variable that lists the names from a `.env` file, so that child processes and other copies of this package know
 * them too.
 */
const NAMES = 'MIDCOURSE_FROM_ENV_FILE';

export function setFromEnvFile(variables: Record<string, string>): void {
  const names = [...envFileVariables(), ...Object.keys(variables)];
  Object.assign(process.env, variables, { [NAMES]: names.join(',') });
}

/** The names of the variables that came from a `.env` file. */
export function envFileVariables(): string[] {
  return process.env[NAMES]?.split(',').filter(Boolean) ?? [];
}

/** For a tool's subprocess: anything in a `.env` file may be a secret, whatever it is called. */
export function withoutEnvFile(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // Windows has one variable for all spellings of a name.
  const fold = (name: string): string => (process.platform === 'win32' ? name.toUpperCase() : name);
  const withheld = new Set(envFileVariables().map(fold));
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !withheld.has(fold(name))));
}
