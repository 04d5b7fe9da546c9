import { matching } from './values.js';

// ingress-nginx drops headers with an underscore in their names, and APISIX passes them on. Many backends read
// `X_User` as `X-User`, so a header that they trust has to be taken from the client in each of its spellings.

/** Each separator doubles the number of spellings. */
export const trustedHeaderName = matching(
  /^[a-z\d]{1,50}(?:[-_][a-z\d]{1,50}){0,7}$/i,
  "a header's name of at most eight words",
);

/** The one with only hyphens comes first. */
export function spellingsOf(header: string): string[] {
  const [first = '', ...words] = header.toLowerCase().split(/[-_]/);
  return words.reduce((starts, word) => starts.flatMap((start) => [`${start}-${word}`, `${start}_${word}`]), [first]);
}
