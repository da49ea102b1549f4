const PASTE_START = '\x1b[200~';
const PASTE_END = '\x1b[201~';

/** The editor would turn a tab into spaces, so it holds this in its place. */
const TAB_SIGN = '␉';

export const hideTabs = (text: string): string => text.replaceAll('\t', TAB_SIGN);
export const restoreTabs = (text: string): string => text.replaceAll(TAB_SIGN, '\t');

/**
 * Takes the keys of one read from the terminal. Where a terminal does not mark pastes, an Enter or a Tab with more text
 * right behind it was not typed, and must not send anything.
 */
export function joinPaste(keys: string[]): string[] {
  const text = keys.join('');
  const isUnmarkedPaste = !text.includes('\x1b') && /[\r\t]\P{Cc}/u.test(text);
  return (isUnmarkedPaste ? [PASTE_START + text + PASTE_END] : keys).map((key) =>
    key.startsWith(PASTE_START) ? hideTabs(key) : key,
  );
}
