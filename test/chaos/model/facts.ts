import { isDeepStrictEqual } from 'node:util';

/** What a part of the cluster or a gateway holds, or should, by the name of each thing. */
export type Facts = Record<string, unknown>;

export function differencesOf(wanted: Facts, found: Facts, where = '') {
  const show = (value: unknown) => JSON.stringify(value) ?? 'nothing';
  const plain = (value: unknown) => (value === undefined ? value : JSON.parse(show(value)));
  return Object.keys({ ...wanted, ...found })
    .filter((key) => !isDeepStrictEqual(plain(wanted[key]), plain(found[key])))
    .map((key) => `${where}${key}: wanted ${show(wanted[key])}, found ${show(found[key])}`);
}
