import type { Image } from '../../protocol/model.js';

export function dataUrl(image: Image): string {
  return `data:${image.mediaType};base64,${image.data}`;
}
