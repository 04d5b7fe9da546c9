import fc from 'fast-check';

const PIECES = [
  ...['0', '1', '10', '9999999999999999999999', '.', '-', '+', 'e', 's', 'ms', 'h', 'µs', '%', '@', 'true'],
  ...[',', ' ', '\n', '\0', '\ud800', '=', '!=', '!', ' in ', ' notin ', '(', ')', '[', ']', '/', ':', '*', '\\', '$'],
  ...['a', 'tier', 'a'.repeat(2000), '__proto__', 'constructor', 'https://', '10.0.0.0/8', '2030-01-31T18:00:00Z'],
];

/** Uniform noise is refused at its first character, so most of this is made of pieces that the parsers know. */
export const anyText = fc.oneof(
  { weight: 4, arbitrary: fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }).map((pieces) => pieces.join('')) },
  { weight: 1, arbitrary: fc.string({ unit: 'binary' }) },
);
