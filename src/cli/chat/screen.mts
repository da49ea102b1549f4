import { Editor, type EditorTheme, ProcessTerminal, type TUI, truncateToWidth } from '@earendil-works/pi-tui';
import { safeText } from '../terminal/text.js';
import { hideTabs, joinPaste, restoreTabs } from './input.js';
import type { Line } from './lines.js';
import { paint } from './paint.mjs';
import { Pane } from './pane.mjs';
import { rowsOf } from './rows-of.mjs';

const FRAME_MS = 33;

export interface Scene {
  /** The rows above the input line, and the one below it. */
  frame(): { above: string[]; below: string };
  /** Returns whether it has dealt with the key, which otherwise goes to the editor. */
  onKey(key: string): boolean;
  onSubmit(text: string): void;
}

/** The terminal in raw mode, as a scrollback with an input line below it. */
export class Screen {
  readonly terminal = new ProcessTerminal();
  readonly #pane = new Pane(this.terminal);
  readonly #editor: Editor;
  readonly #scene: Scene;
  readonly #writeError = process.stderr.write;
  readonly #keys: string[] = [];
  readonly #unprinted: Line[] = [];
  #lastKind: Line['kind'] | undefined;
  #frame: NodeJS.Timeout | undefined;
  #isOpen = true;

  constructor(scene: Scene) {
    this.#scene = scene;
    // These are all that the editor uses of its host and its theme, as long as it has nothing to complete.
    const host = { terminal: this.terminal, requestRender: () => this.show([]) } as unknown as TUI;
    this.#editor = new Editor(host, { borderColor: (text) => paint('dim', text) } as EditorTheme);
    this.#editor.focused = true;
    this.#editor.onSubmit = (text) => scene.onSubmit(restoreTabs(text));
    process.on('exit', () => {
      this.close();
      // The library switches on a keyboard mode from a timer, which may have fired since.
      this.terminal.stop();
    });
    this.terminal.start(
      (key) => this.#keys.push(key) === 1 && queueMicrotask(() => this.#readKeys()),
      () => this.show([]),
    );
    // What the worker and tools log would otherwise land in the input line.
    if (process.stderr.isTTY) process.stderr.write = this.#log;
    this.show([]);
  }

  get input(): string {
    return restoreTabs(this.#editor.getExpandedText());
  }

  set input(text: string) {
    this.#editor.setText(hideTabs(safeText(text)));
    this.show([]);
  }

  remember(text: string): void {
    this.#editor.addToHistory(hideTabs(safeText(text)));
  }

  show(lines: Line[]): void {
    this.#unprinted.push(...lines);
    if (this.#isOpen) this.#frame ??= setTimeout(() => this.#draw(), FRAME_MS);
    else if (lines.length > 0) this.#draw();
  }

  /** Gives the terminal back as it was. */
  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    process.stderr.write = this.#writeError;
    this.terminal.stop();
    this.#draw();
  }

  readonly #log = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    this.show([{ kind: 'detail', text: Buffer.from(chunk).toString().trimEnd() }]);
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };

  #readKeys(): void {
    for (const key of joinPaste(this.#keys.splice(0))) {
      if (this.#isOpen && !this.#scene.onKey(key)) this.#editor.handleInput(key);
    }
    if (this.#isOpen) this.#draw();
  }

  #draw(): void {
    clearTimeout(this.#frame);
    this.#frame = undefined;
    const printed = this.#unprinted.splice(0).flatMap((line) => {
      const isApart = [line.kind, this.#lastKind].some((kind) => kind === 'user' || kind === 'reply');
      this.#lastKind = line.kind;
      return [...(isApart ? [''] : []), ...rowsOf(line, this.terminal.columns)];
    });
    this.#pane.draw(printed, this.#isOpen ? this.#rows() : []);
  }

  #rows(): string[] {
    const { columns } = this.terminal;
    const { above, below } = this.#scene.frame();
    // The terminal's own cursor is used in place of the editor's, and padding would wrap in a narrower terminal.
    const input = this.#editor.render(Math.max(3, columns)).map((row) => row.replace(DRAWN_CURSOR, '$1').trimEnd());
    return [...above, ...input.map((row) => row.replace(C1_CONTROLS, '\ufffd')), truncateToWidth(below, columns, '')];
  }
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: it is a style
const DRAWN_CURSOR = /\x1b\[7m(.*?)\x1b\[0m/;
/** The editor lets these through from a paste. */
const C1_CONTROLS = /[\x7f-\x9f]/g;
