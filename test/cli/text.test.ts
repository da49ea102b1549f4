import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { safeJson, safeLine, safeText } from '../../src/cli/terminal/text.js';
import { shellWord } from '../../src/protocol/text.js';

const PIECES = [...'\x1b\x07\x08\x9b\x9d\x7f\r\n\t\u202e\u2066\u2028[];2Jmé\\"', '\x1b[31m', '😀'];
const texts = fc.array(fc.constantFrom(...PIECES)).map((pieces) => pieces.join(''));
const UNSAFE = /[^\P{Cc}\n\t]|\p{Bidi_Control}|\u2028/u;

test('no text drives the terminal, and JSON keeps all of it', () => {
  fc.assert(
    fc.property(texts, (text) => {
      expect(safeText(text) + safeJson(text)).not.toMatch(UNSAFE);
      expect(safeLine(text)).not.toMatch(/\p{Cc}/u);
      expect(JSON.parse(safeJson(text))).toBe(text);
    }),
    { seed: 1 },
  );
});

test('ordinary text is left alone, apart from its colours and line ends', () => {
  expect(safeText('\x1b[1;31mשלום\x1b[0m\t👩‍💻\r\nnext')).toBe('שלום\t👩‍💻\nnext');
});

test('a printed command gives the shell exactly its words', () => {
  const words = ['plain', "it's", '$(echo no) `x`', 'a b;c', '*', '~', '', 'é\nx'];
  const printed = execFileSync('sh', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' });
  expect(printed.split('\0').slice(0, -1)).toEqual(words);
});
