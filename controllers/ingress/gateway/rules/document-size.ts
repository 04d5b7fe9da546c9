import { isObject, type Json } from '../../../../util/json.js';
import type { Rejection } from './describe.js';
import { type Difference, type Edit, isGlobal } from './edit.js';

// A standalone instance keeps its document in shared memory of a fixed size. A document that does not fit erases the
// stored one, so what does not fit has to be set aside before it is sent.

const KIB = 1024;
export const MIB = 1024 * KIB;

/** Only changes of nodes may use the last of the store. It holds about 5,000 of them. */
const KEPT_FOR_NODES = 256 * KIB;

const MOST_KEPT_FREE = MIB;

/** What a document adds to each object: a comma and a `modifiedIndex`. */
const BOOKKEEPING = 31;

/** The largest document that a store takes. The allocator keeps 0.6% and a few pages for itself. */
export function capacityOf(storeBytes: number): number {
  return Math.floor(storeBytes * 0.994) - 16 * KIB;
}

/** The bytes that the gateway needs for this JSON. Unlike JavaScript it escapes DEL, as six bytes. */
export function storedSize(text: string): number {
  return Buffer.byteLength(text.replaceAll('\x7f', '\\u007f'));
}

/** The bytes that these edits add to a document. */
export function totalGrowth(edits: readonly Edit[]): number {
  return sum(edits.flatMap(({ differences }) => differences.map(growthOf)));
}

export interface Fit {
  /** Of the document with every edit made, in bytes. */
  size: number;
  capacity: number;
  /** A first document may fill the store, since all that it holds may have been served before a restart. */
  isFirst: boolean;
}

/**
 * The edits to set aside so that the rest fit: those that add the most. An edit must also leave about as much room as
 * it takes, so that a large one cannot fill the store and leave the next small one to be refused.
 */
export function oversizedEdits(edits: readonly Edit[], { size, capacity, isFirst }: Fit): Rejection[] {
  if (size + MOST_KEPT_FREE <= capacity) return [];
  const measured = edits.map((edit) => ({ edit, growth: totalGrowth([edit]) }));
  const growing = measured.filter(({ growth }) => growth > 0);
  // Global rules come first, because the routes that follow may rely on their protection.
  growing.sort((a, b) => Number(isGlobal(b.edit)) - Number(isGlobal(a.edit)) || a.growth - b.growth);

  let free = capacity - size + sum(growing.map(({ growth }) => growth));
  return growing.flatMap(({ edit, growth }) => {
    if (growth + (isFirst ? 0 : roomToLeave(edit, growth)) > free) return rejectionOf(edit, growth);
    free -= growth;
    return [];
  });
}

function roomToLeave(edit: Edit, growth: number): number {
  const isForNodes = edit.differences.every(({ kind, held }) => kind === 'upstreams' && held);
  return Math.min(growth + (isForNodes || isGlobal(edit) ? 0 : KEPT_FOR_NODES), MOST_KEPT_FREE);
}

/** Blames the object that grows the most, and its plugin if one makes up most of it. */
function rejectionOf(edit: Edit, growth: number): Rejection[] {
  const [largest] = edit.differences
    .map((write) => ({ write, bytes: growthOf(write) }))
    .sort((a, b) => b.bytes - a.bytes);
  if (!largest) return [];
  const { write } = largest;
  const plugins = isObject(write.body?.plugins) ? Object.entries(write.body.plugins) : [];
  const [plugin] = plugins.find(([, config]) => 2 * sizeOf(config) > sizeOf(write.body)) ?? [];
  const amount = growth < MIB ? `${Math.ceil(growth / KIB)} KiB` : `${(growth / MIB).toFixed(1)} MiB`;
  const cause = `the change adds ${amount} to the standalone document, which has no room for that (see --standalone-store-size)`;
  return [{ edit, write, refusal: { plugin, cause } }];
}

function growthOf({ body, held }: Difference): number {
  return sizeOf(body) - sizeOf(held);
}

function sizeOf(json: Json | undefined): number {
  return json === undefined ? 0 : storedSize(JSON.stringify(json)) + BOOKKEEPING;
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
