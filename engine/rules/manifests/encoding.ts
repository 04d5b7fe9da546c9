import { isUtf8 } from 'node:buffer';

import { invalidInput } from './place.js';

/** Reads UTF-8, or UTF-16 with its byte order mark, as kubectl does. */
export function decodeText(file: string, bytes: Uint8Array): string {
  const encoding = { 0xff: 'utf-16le', 0xfe: 'utf-16be' }[bytes[0] ?? 0] ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  const badAt = text.search(encoding === 'utf-8' && !isUtf8(bytes) ? /[\0\ufffd]/ : /\0/);
  // Joining files with `cat` leaves their marks at the start of lines.
  if (badAt < 0) return text.replace(/^\ufeff+/gm, '');
  const line = text.slice(0, badAt).split('\n').length;
  throw invalidInput(`${file}:${line}: this is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8`);
}
