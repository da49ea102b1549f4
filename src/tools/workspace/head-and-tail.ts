import { fitText } from './page.js';

/** Keeps the start and the end of any amount of text, in bounded memory. */
export class HeadAndTail {
  readonly #bytes: number;
  #head = '';
  #tail = '';
  #length = 0;

  constructor(bytes: number) {
    this.#bytes = bytes;
  }

  add(text: string): void {
    this.#length += text.length;
    if (this.#head.length <= this.#bytes) this.#head += text;
    this.#tail += text;
    if (this.#tail.length > 2 * this.#bytes) this.#tail = this.#tail.slice(-this.#bytes);
  }

  text(): string {
    if (fitText(this.#head, this.#bytes, 'start').length === this.#length) return this.#head;
    const head = fitText(this.#head, this.#bytes / 2, 'start');
    const tail = fitText(this.#tail, this.#bytes / 2, 'end');
    return `${head}\n[${this.#length - head.length - tail.length} characters left out]\n${tail}`;
  }
}
