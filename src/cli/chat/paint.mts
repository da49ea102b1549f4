import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'italic' | 'underline' | 'strikethrough' | 'yellow' | 'red' | 'cyan' | 'green';

export function hasStyles(): boolean {
  return !process.env.NO_COLOR;
}

export function paint(style: Style | undefined, text: string): string {
  return style && hasStyles() ? styleText(style, text, { validateStream: false }) : text;
}
