import { CURSOR_MARKER, type Terminal, visibleWidth } from '@earendil-works/pi-tui';

// Terminals that know these show each frame whole, without flicker.
const BEGIN_FRAME = '\x1b[?2026h';
const END_FRAME = '\x1b[?2026l';

/**
 * Rows at the end of the terminal that are drawn again and again, below lines that are printed once. pi-tui's own
 * renderer goes through the whole session at each frame, and wipes the scrollback at each resize.
 */
export class Pane {
  readonly #terminal: Pick<Terminal, 'write' | 'columns' | 'rows'>;
  /** The widths of the rows above the cursor. */
  #above: number[] = [];
  #column = 0;

  constructor(terminal: Pick<Terminal, 'write' | 'columns' | 'rows'>) {
    this.#terminal = terminal;
  }

  /** No row may be wider than the terminal. The cursor is left at pi-tui's marker, or else below all. */
  draw(printed: string[], allRows: string[]): void {
    const rows = allRows.slice(-this.#terminal.rows);
    const cursorRow = Math.max(
      0,
      rows.findIndex((row) => row.includes(CURSOR_MARKER)),
    );
    // Erasing from the very first cell would make tmux copy the screen to its scrollback.
    const erase = `\r${up(this.#rowsAbove())}\x1b[K\x1b[C\x1b[J\r`;
    this.#above = rows.slice(0, cursorRow).map(visibleWidth);
    this.#column = visibleWidth(rows[cursorRow]?.split(CURSOR_MARKER)[0] ?? '');
    const text = printed.map((line) => `${line}\r\n`).join('') + rows.join('\r\n').replace(CURSOR_MARKER, '');
    const place = `${up(rows.length - 1 - cursorRow)}\x1b[${this.#column + 1}G`;
    this.#terminal.write(BEGIN_FRAME + erase + text + place + END_FRAME);
  }

  /** A terminal that has become narrower has wrapped the rows anew. */
  #rowsAbove(): number {
    const { columns } = this.#terminal;
    return this.#above.reduce(
      (sum, width) => sum + Math.max(1, Math.ceil(width / columns)),
      Math.floor(Math.max(0, this.#column - 1) / columns),
    );
  }
}

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : '';
}
