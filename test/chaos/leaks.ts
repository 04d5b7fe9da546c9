import { existsSync, readFileSync } from 'node:fs';

import { certificateOf } from './manifests.js';
import type { Scene } from './scene.js';
import { MARKER } from './world.js';

/** A cause in the first signal of every sweep. Finding it shows that payloads can be read where they are looked for. */
const KNOWN_PAYLOAD = 'a watcher started';

/** Each secret as it is, and as base64 spells it at each of three alignments. */
function needles() {
  const keyLines = [0, 1].map((version) => certificateOf(version).key.split('\n')[5].slice(0, 24));
  return [MARKER, 'stand-in-token-', ...keyLines].flatMap((secret) => [
    secret,
    ...[0, 1, 2].map((skipped) => btoa(secret.slice(skipped)).slice(0, -4)),
  ]);
}

function search({ violations }: Scene, where: string, haystack: Buffer | string) {
  for (const needle of needles()) {
    const at = haystack.indexOf(needle);
    if (at < 0) continue;
    violations.add(
      `a secret is in ${where}: ${JSON.stringify(haystack.slice(Math.max(0, at - 100), at + 40).toString())}`,
    );
  }
}

/** Reads the server's own files, which hold every history, memo, search attribute and pending activity. */
export function searchTemporal(scene: Scene) {
  const files = ['', '-wal'].map((suffix) => scene.stack.workspace.path(`temporal.db${suffix}`)).filter(existsSync);
  const database = Buffer.concat(files.map((file) => readFileSync(file)));
  search(scene, "Temporal's database", database);
  return database;
}

export async function searchEverywhere(scene: Scene, { wasWiped }: { wasWiped: boolean }) {
  if (!searchTemporal(scene).includes(KNOWN_PAYLOAD) && !wasWiped) {
    throw new Error("payloads cannot be read in Temporal's database, so a search of it proves nothing");
  }
  search(scene, 'an Event', JSON.stringify(await scene.cluster.list('Event')));
  for (const replica of scene.replicas) {
    search(scene, 'a log', replica.log());
    search(scene, 'the metrics', await replica.metrics());
  }
}
