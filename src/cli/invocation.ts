/** How the user started us, for commands that they can paste: in a clone there is no `midcourse` on the PATH. */
export function invocation(): string {
  const { npm_lifecycle_event: script, npm_package_name: project } = process.env;
  if (script === 'start' && project === 'midcourse') return 'npm start --';
  return script ? 'npx midcourse' : 'midcourse';
}
