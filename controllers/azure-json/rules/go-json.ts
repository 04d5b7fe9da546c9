// Beside CAPZ, one byte that differs from what Go's encoding/json writes starts a write war.

/** Stands for one byte of invalid UTF-8. No valid text holds a lone surrogate, so it cannot be mistaken. */
const INVALID_BYTE = '\udc80';

const UTF8_CHARACTER =
  /[^\x80-\xff]|[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]|([^])/g;

/** What `json.MarshalIndent(value, "", "    ")` writes. */
export function marshalIndent(value: object): string {
  // An escaped backslash is matched too, so that a literal `\ud800` in the text is not taken for an escape.
  return JSON.stringify(value, null, 4).replace(/\\\\|\\ud[89a-f]..|[<>&\u2028\u2029]/g, (match) => {
    if (match === '\\\\') return match;
    return match.length > 1 ? '\\ufffd' : `\\u${match.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** Decodes UTF-8 for {@link marshalIndent}. Go replaces each bad byte, where Node replaces a whole bad sequence. */
export function goString(bytes: Buffer): string {
  return bytes
    .toString('latin1')
    .replace(UTF8_CHARACTER, (character, invalid) =>
      invalid === undefined ? Buffer.from(character, 'latin1').toString() : INVALID_BYTE,
    );
}

/** The number that prints as Go prints `float32(value)`: the fewest digits that read back as the same 32 bits. */
export function goFloat32(value: number): number {
  const single = Math.fround(Math.abs(value));
  if (single === 0 || !Number.isFinite(single)) return Math.fround(value);

  const [mantissa = '', exponent] = single.toExponential(100).split('e');
  const exact = mantissa.replace('.', '');
  for (let length = 1; ; length++) {
    const below = BigInt(exact.slice(0, length));
    const rest = exact.slice(length).replace(/0+$/, '');
    const isAboveNearer = rest === '5' ? below % 2n === 1n : rest > '5';
    const shortest = (isAboveNearer ? [below + 1n, below] : [below, below + 1n])
      .map((digits) => Number(`${digits.toString()}e${Number(exponent) - length + 1}`))
      .find((candidate) => Math.fround(candidate) === single);
    if (shortest !== undefined) return Math.sign(value) * shortest;
  }
}
