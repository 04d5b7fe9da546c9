import { setTimeout as sleep } from 'node:timers/promises';

import { readManifests } from '../../../sandbox/manifests.js';
import { packagePath } from '../../../sandbox/paths.js';
import type { ProxiedRequest, Verdict } from '../../support/api-proxy.js';
import { persistently } from '../editor.js';
import { CRDS } from '../rig.js';
import { type Fault, midPass, type Occasion, tapping } from './fault.js';
import { killFor } from './processes.js';

const isWrite = ({ method }: ProxiedRequest) => method !== 'GET';

/** Gives a verdict on a share of the requests that match, or on all of them. */
function answering(verdict: Verdict, matches: (request: ProxiedRequest) => boolean = () => true) {
  return async ({ scene, random, forMs }: Occasion) => {
    const share = random.pick([0.3, 0.6, 1]);
    let hits = 0;
    await tapping(scene, forMs, (request) => {
      if (!matches(request) || !random.chance(share)) return undefined;
      hits++;
      return verdict;
    });
    return hits;
  };
}

/** Keeps the requests that match until the fault ends, and only then gives them their verdict. */
async function holding({ scene, forMs }: Occasion, matches: (request: ProxiedRequest) => boolean, verdict?: Verdict) {
  let hits = 0;
  const over = tapping(scene, forMs, async (request) => {
    if (!matches(request)) return undefined;
    hits++;
    await over;
    return verdict;
  });
  await over;
  return hits;
}

async function reinstallCrd({ scene, random, forMs }: Occasion) {
  const { cluster, editor } = scene;
  const kind = random.pick(['ExternalSecret', 'ApisixPluginConfig', 'AzureMachinePool']);
  const definitions = CRDS.flatMap((folder) => readManifests(packagePath('sandbox', 'crds', folder)));
  const [definition] = definitions.filter(({ spec }) => spec.names.kind === kind);
  if (kind === 'ExternalSecret') scene.past.mayLoseCrowd = true;
  await editor.without(kind, async () => {
    await persistently(async () => {
      await cluster.delete(definition);
      if (await cluster.get(definition)) throw new Error(`the CRD of ${kind} is still there`);
    });
    await sleep(forMs);
    await persistently(() => cluster.apply(definition));
    await cluster.waitForKind(kind);
  });
  return 1;
}

export const API_SERVER_FAULTS: Fault[] = [
  {
    name: 'api-restarted',
    lane: 'api server',
    strike: (occasion) => killFor(occasion.scene.stack.apiServer, occasion, 0),
  },
  { name: 'api-409', strike: answering({ status: 409, reason: 'Conflict' }, isWrite) },
  { name: 'api-429', strike: answering({ status: 429, reason: 'TooManyRequests', headers: { 'retry-after': '2' } }) },
  { name: 'api-500', strike: answering({ status: 500, reason: 'InternalError' }) },
  { name: 'api-reply-lost', strike: answering('lose-reply', isWrite) },
  {
    name: 'api-write-late',
    forMs: 13_000,
    needsSweep: true,
    strike(occasion) {
      let left = 3;
      return holding(occasion, (request) => isWrite(request) && occasion.random.chance(0.3) && left-- > 0);
    },
  },
  {
    // A real conflict: another controller adds its finalizer between the product's read and its write.
    name: 'api-write-raced',
    forMs: 8000,
    traffic: 'spared',
    async strike({ scene, random, forMs }) {
      const races: Promise<void>[] = [];
      await tapping(scene, forMs, async ({ method, path }) => {
        const [, plural, name] = /\/(namespaces|clusterexternalsecrets)\/([^/]+)$/.exec(path) ?? [];
        if (method !== 'PATCH' || !name || random.chance(0.4)) return undefined;
        const kind = plural === 'namespaces' ? 'Namespace' : 'ClusterExternalSecret';
        races.push(scene.editor.addRivalFinalizer(`${kind}/${name}`));
        await races.at(-1);
      });
      return (await Promise.all(races)).length;
    },
  },
  {
    name: 'api-watch-expired',
    strike(occasion) {
      occasion.scene.proxy.cut();
      return holding(occasion, ({ isWatch }) => isWatch, { status: 410, reason: 'Expired' });
    },
  },
  {
    name: 'api-silent',
    recoveryMs: 120_000,
    isSlow: true,
    async strike(occasion) {
      await midPass(occasion);
      occasion.scene.proxy.silence();
      return 1;
    },
  },
  { name: 'crd-reinstalled', lane: 'api server', strike: reinstallCrd },
];
