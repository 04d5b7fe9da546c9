/** Orders by code unit, as Go does for ASCII. `localeCompare` would depend on the machine. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  return left < right ? -1 : 1;
}

export function truncate(text: string, length: number): string {
  if (text.length <= length) return text;
  // A lone surrogate is not valid UTF-8, so a server would store other text than we compare against.
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Shows a user's text inside a message: quoted, on one line, and short. */
export function quote(text: string): string {
  return JSON.stringify(truncate(text, 100));
}

/** `counted(2, 'Ingress')` is "2 Ingresses". */
export function counted(count: number, noun: string): string {
  if (count === 1) return `1 ${noun}`;
  if (noun.endsWith('s')) return `${count} ${noun}es`;
  return /[^aeiou]y$/.test(noun) ? `${count} ${noun.slice(0, -1)}ies` : `${count} ${noun}s`;
}

/** Names the first few of `total` things: "a, b, c and 7 more". */
export function someOf(names: readonly string[], total = names.length, most = 3): string {
  const shown = names.slice(0, most);
  return total > shown.length ? `${shown.join(', ')} and ${total - shown.length} more` : shown.join(', ');
}
