import { expect, test } from 'vitest';

import { PoolSteps } from '../../../controllers/azure-json/activities/pool.js';
import { ClientIds } from '../../../controllers/azure-json/activities/client-ids.js';
import { sweepPools } from '../../../controllers/azure-json/activities/plan.js';
import { fanOutActivities } from '../../../controllers/external-secrets/activities/activities.js';
import { WebhookMutations } from '../../../controllers/external-secrets/activities/webhook-mutations.js';
import { planFanOuts } from '../../../controllers/external-secrets/activities/plan.js';
import { planGateways } from '../../../controllers/ingress/gateway/activities/plan.js';
import { updatePolicyStatuses } from '../../../controllers/ingress/gateway/activities/activities.js';
import { syncGateway } from '../../../controllers/ingress/gateway/activities/sync-gateway.js';
import { type ChangeSummary, summarize } from '../../../engine/rules/changes.js';
import type { ObjectPlan } from '../../../engine/rules/plan.js';
import { ANY_NAME } from '../../../controllers/external-secrets/rules/unfinished.js';
import { EDITS, firstWorld, liftHolds } from '../../chaos/edits.js';
import { ADMIN_KEY, manifestsOf, POOL_NAMES } from '../../chaos/manifests.js';
import { Random } from '../../chaos/random.js';
import { ANCHOR, clientIdOf, CROWD, FLEET, GATEWAYS, SELF_SERVED, SHOP } from '../../chaos/world.js';
import { gatewayContext } from '../../support/gateway-context.js';
import { startGateway } from '../../support/gateway.js';
import { MemoryCluster } from './memory-cluster.js';

const SEEDS = [1, 2, 3];
const ROUNDS = 8;

/** Each controller's sweep, and the steps of a full pass over every object that it has ever had. */
const CONTROLLERS = {
  'external-secrets': (kube) => ({
    sweep: () => planFanOuts(kube, { defaultLimit: undefined }),
    async pass() {
      const steps = fanOutActivities({ kube, defaultLimit: undefined, mutations: new WebhookMutations() });
      const changes: ChangeSummary = [];
      for (const name of [ANCHOR, 'registry', 'database']) {
        const opening = await steps.readClusterExternalSecret({ name, scope: { everything: true, keys: [ANY_NAME] } });
        const { batch, changes: recorded } = await steps.compareNamespaces({ fanOut: opening.fanOut });
        changes.push(...opening.changes, ...recorded, ...(batch ? (await steps.writeNamespaces(batch)).changes : []));
        changes.push(...(await steps.finishClusterExternalSecret(opening.fanOut)));
      }
      return changes;
    },
  }),

  ingress(kube) {
    const context = gatewayContext(kube);
    return {
      sweep: () => planGateways(context, {}),
      async pass() {
        const changes: ChangeSummary = [];
        // An Ingress that moves leaves its old gateway in the round after the new one has taken it.
        for (const name of [...GATEWAYS, ...GATEWAYS]) {
          changes.push(...(await syncGateway(context, { proxy: `${SHOP}/${name}`, skip: [] })).changes);
        }
        return [...changes, ...(await updatePolicyStatuses(context)).changes];
      },
    };
  },

  'azure-json'(kube) {
    const options = { mode: 'shared', endpoints: {} };
    const steps = new PoolSteps(kube, new ClientIds(async ({ id }) => clientIdOf(id.name)), options);
    return {
      sweep: () => sweepPools({ reader: kube, options }),
      async pass() {
        const changes: ChangeSummary = [];
        for (const name of [ANCHOR, SELF_SERVED, ...POOL_NAMES]) {
          const pool = { namespace: FLEET, name };
          const { write, answer } = await steps.lookUpAzureIdentity({ pool });
          if (write) changes.push(...(await steps.writeAzureJson({ pool, answer })).changes);
        }
        return changes;
      },
    };
  },
};

/** Yields after each few random edits, which the caller then converges. */
async function* histories(name: string, context) {
  for (const seed of SEEDS) {
    const random = new Random(`plans ${seed}`);
    const [admin, standalone] = await Promise.all(
      ['apisix', 'apisix-standalone'].map((mode) => startGateway({ mode, stream: true, adminKey: ADMIN_KEY }, context)),
    );
    const cluster = new MemoryCluster();
    const { sweep, pass } = CONTROLLERS[name](cluster.client);
    const world = firstWorld('run', random);
    for (let round = 0; round < ROUNDS; round++) {
      const edits = Array.from({ length: random.between(1, 18) }, () => random.pick(EDITS)(world, random));
      // These properties are about changes that one pass can finish, so no pause, slip or wave holds any back.
      liftHolds(world);
      const manifests = manifestsOf(world, { admin: admin.urls, standalone: standalone.urls });
      manifests.delete(`ClusterExternalSecret/${CROWD}`);
      cluster.publish(manifests);
      const plan = async () => {
        const plans: ObjectPlan[] = [];
        for await (const each of sweep()) plans.push(each);
        return plans;
      };
      yield { cluster, random, plan, pass, where: `seed ${seed}, round ${round}, after: ${edits.join('; ')}` };
    }
  }
}

const withoutTimes = (key: string, value: unknown) => (key === 'lastTransitionTime' ? undefined : value);
/** No Operator syncs a renamed child here, so the deletion of the old one waits for ever. */
const changesIn = (plans: ObjectPlan[]) =>
  plans.flatMap(({ changes }) => changes).filter(({ heldBy }) => heldBy !== 'replacement');

/** A pass does not report its own record on a proxy, and one gateway's write of an address overtakes the other's. */
const UNCOUNTED = ['GatewayProxy', 'Ingress status'];

/** One planned change to a ClusterExternalSecret can be two writes, so of those only the names count. */
function tallyOf(summary: ChangeSummary) {
  const tally: Record<string, number> = {};
  for (const { action, kind, count, names } of summary) {
    if (kind === 'ClusterExternalSecret') for (const name of names) tally[`${kind} ${name}`] = 1;
    else if (!UNCOUNTED.includes(kind)) tally[`${action} ${kind}`] = (tally[`${action} ${kind}`] ?? 0) + count;
  }
  return tally;
}

function expectPassToMatch(plans: ObjectPlan[], changes: ChangeSummary, where: string) {
  const [planned, made] = [tallyOf(plans.flatMap((each) => summarize(changesIn([each])))), tallyOf(changes)];
  // A sweep does not ask Azure. It wakes a pool to do so, whose pass may find that more Secrets need an update.
  if (plans.some(({ unknown }) => unknown?.reason === 'ClientIDUnchecked') && made['update Secret']) {
    expect(made['update Secret'], where).toBeGreaterThanOrEqual(planned['update Secret'] ?? 0);
    planned['update Secret'] = made['update Secret'];
  }
  // While an Ingress waits to move, its old routes follow their pods. A plan shows only their deletion.
  if (where.includes('className') && planned['delete upstream'] && made['update upstream']) {
    expect(made['update upstream'], where).toBeGreaterThanOrEqual(planned['update upstream'] ?? 0);
    planned['update upstream'] = made['update upstream'];
  }
  // The record forgets a global rule only once that is gone, in a second write that a plan does not show.
  if (planned['delete global rule']) for (const tally of [planned, made]) delete tally['update gateway record'];
  expect(made, `the sweep and the pass disagree, in ${where}`).toEqual(planned);
}

const linesOf = (plans: ObjectPlan[]) =>
  plans
    .flatMap(({ target, changes, problems }) =>
      [...changes, ...problems].map((each) => JSON.stringify([target, each], withoutTimes)),
    )
    .sort();

// The three properties share one walk through the histories, which is most of their cost.
test.for(Object.keys(CONTROLLERS))(
  '%s: a plan does not depend on the order of lists, a pass makes just its changes, and nothing is then left',
  async (name, context) => {
    let found = 0;
    for await (const { cluster, random, plan, pass, where } of histories(name, context)) {
      cluster.order = random.fork(where);
      const shuffled = await plan();
      cluster.order = undefined;
      const plans = await plan();
      expect(linesOf(shuffled), `the order of lists matters, in ${where}`).toEqual(linesOf(plans));

      found += changesIn(plans).length;
      expectPassToMatch(plans, await pass(), where);

      expect(changesIn(await plan()), `something is left to plan, in ${where}`).toEqual([]);
      expect(await pass(), `a second pass wrote, in ${where}`).toEqual([]);
    }
    expect(found).toBeGreaterThan(SEEDS.length * ROUNDS);
  },
);
