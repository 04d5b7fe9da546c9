import { invalidInput } from './place.js';

/** Reads UTF-8 or UTF-16, with or without a byte order mark, and ends every line with a line feed. */
export function decodeText(file: string, bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
  // The lenient decoder marks a bad byte with U+FFFD, which finds its line.
  const badAt = text.includes('\0') || isDecodable(bytes, encoding) ? text.indexOf('\0') : text.indexOf('\ufffd');
  if (badAt >= 0) {
    const line = text.slice(0, badAt).split('\n').length;
    throw invalidInput(`${file}:${line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8`);
  }
  // Joining files with `cat` leaves their marks at the start of lines.
  return text.replace(/^\ufeff+/gm, '');
}

/** A manifest starts with an ASCII character, so without a mark the zero byte beside it gives UTF-16 away. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

function isDecodable(bytes: Uint8Array, encoding: string): boolean {
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}
