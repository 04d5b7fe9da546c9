import type { IngressActivities } from '../../activities/ingress/activities.js';
import { problemOf } from '../../rules/engine/fault.js';
import type { Outcome } from '../../rules/engine/outcome.js';
import { type GatewayScope, isNodesKey, readScope } from '../../rules/ingress/scope.js';
import { keyOf, targetOf } from '../../rules/kubernetes/ref.js';
import { counted } from '../../rules/text.js';
import type { Pass } from '../engine/pass.js';
import { type GatewayMemory, Ledger } from './ledger.js';

type GatewayPass = Pass<IngressActivities, GatewayMemory>;

/** Beside a full pass, more endpoint changes than this are quicker to leave to it. */
const MOST_URGENT = 50;

/** The only writer of one gateway. Endpoint changes go first, and also between the batches of a large change. */
export async function gatewayPass(pass: GatewayPass): Promise<Outcome> {
  const scope = readScope(pass.scope);
  const ledger = new Ledger(scope, pass.memory ?? { behind: [] }, Date.now());
  const urgent = scope.everything && scope.nodes.length > MOST_URGENT ? undefined : scope;

  const stop = (await refreshNodes(pass, ledger, urgent)) ?? (await probe(pass, ledger)) ?? (await sync(pass, ledger));
  if (stop) return report(pass, stop);

  if (ledger.hasStalePolicies) {
    const { changes } = await pass.long("update the policies' statuses").updatePolicyStatuses();
    pass.record(changes);
  }
  const wakes = ledger.wakes();
  await pass.wake(`wake ${counted(wakes.length, 'Ingress')} to report`, wakes);

  for (const [key, verdict] of ledger.verdicts()) pass.setVerdict(key, verdict);
  pass.keep(ledger.looseEnds());
  pass.memory = ledger.memory(Date.now());
  return report(pass, ledger.outcome(Date.now()));
}

async function refreshNodes(pass: GatewayPass, ledger: Ledger, scope?: GatewayScope): Promise<Outcome | undefined> {
  if (!scope || scope.nodes.length + scope.backends.length === 0) return undefined;
  // Beside `everything`, keys may have been dropped, and with them the newest slice's name.
  const slices = scope.everything ? [] : scope.slices;
  const { nodes: ingresses, backends } = scope;
  const what = backends.length > 0 ? counted(backends.length, 'shared Service') : counted(ingresses.length, 'Ingress');
  const result = await pass
    .long(`refresh the nodes of ${what}`)
    .refreshGatewayNodes({ proxy: keyOf(pass.object), ingresses, backends, slices, skip: ledger.behind });
  if ('state' in result) return result;
  pass.record(result.changes);
  ledger.noteRefresh(result);
  return undefined;
}

async function probe(pass: GatewayPass, ledger: Ledger): Promise<Outcome | undefined> {
  const addresses = ledger.suspects;
  if (addresses.length === 0) return undefined;
  const result = await pass
    .long(`probe ${counted(addresses.length, 'admin endpoint')} that fell behind`)
    .probeGateway({ proxy: keyOf(pass.object), addresses });
  if ('state' in result) return result;
  ledger.noteProbe(result.outages);
  return undefined;
}

async function sync(pass: GatewayPass, ledger: Ledger): Promise<Outcome | undefined> {
  for (let work = ledger.takeWork(); work; work = ledger.takeWork()) {
    const { ingresses, after } = work;
    const what =
      ingresses?.length === 1 ? `Ingress ${ingresses.join()}` : ingresses && counted(ingresses.length, 'Ingress');
    const summary = ingresses?.length === 0 ? 'sync global plugins and leftovers' : `sync ${what ?? 'every Ingress'}`;
    const result = await pass
      .long(after ? `${summary} after ${after}` : summary, { startToCloseTimeout: '10m' })
      .syncGateway({ proxy: keyOf(pass.object), ingresses, after, skip: ledger.behind });
    if ('state' in result) return result;
    pass.record(result.changes);
    ledger.noteSync(work, result);

    const urgent = result.after ? readScope({ everything: true, keys: pass.takeKeys(isNodesKey) }) : undefined;
    const stop = await refreshNodes(pass, ledger, urgent);
    if (stop) return stop;
  }
  return undefined;
}

async function report(pass: GatewayPass, outcome: Outcome): Promise<Outcome> {
  if (outcome.state !== 'Blocked') return outcome;
  const target = targetOf('GatewayProxy', pass.object);
  await pass.quick(`report ${outcome.reason}`).reportIngressProblems({ target, problems: [problemOf(outcome)] });
  return outcome;
}
