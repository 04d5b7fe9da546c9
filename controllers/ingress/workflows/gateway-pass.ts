import { keyOf, type Outcome, type Pass, problemOf, targetOf } from 'evenkeel/workflow';

import { counted } from '../../../util/text.js';
import type { GatewayActivities } from '../gateway/activities/activities.js';
import { describeOwner, parseOwner } from '../gateway/rules/owner.js';
import { requestsIn } from '../gateway/rules/scope.js';
import { isNodesKey, serveNodesKeys, upgradeProbed, upgradeSynced } from './format-1.js';
import { type GatewayMemory, GatewayProgress, type SyncTask } from './gateway-progress.js';

type GatewayPass = Pass<GatewayActivities, GatewayMemory>;

/** Makes every change to one gateway but those of its endpoints, which the endpoint loop makes. */
export async function gatewayPass(pass: GatewayPass): Promise<Outcome> {
  const progress = new GatewayProgress(requestsIn(pass.scope), pass.memory ?? { behind: [] }, Date.now());
  const stop =
    (await serveNodesKeys(pass, progress, pass.scope)) ?? (await probe(pass, progress)) ?? (await sync(pass, progress));
  if (stop) return report(pass, stop);

  if (progress.hasStalePolicies) {
    const { changes } = await pass.long("update the policies' statuses").updatePolicyStatuses();
    pass.record(changes);
  }
  const wakes = progress.wakes();
  await pass.wake(`wake ${counted(wakes.length, 'run')} to report`, wakes);

  for (const [key, verdict] of progress.verdicts()) pass.setVerdict(key, verdict, progress.writtenFor(key));
  pass.keep(progress.unfinishedKeys());
  pass.memory = progress.memory(Date.now());
  return report(pass, progress.outcome(Date.now()));
}

async function probe(pass: GatewayPass, progress: GatewayProgress): Promise<Outcome | undefined> {
  const addresses = progress.suspects;
  if (addresses.length === 0) return undefined;
  const step = pass.long(`probe ${counted(addresses.length, 'admin endpoint')} that fell behind`);
  const result = upgradeProbed(await step.probeGateway({ proxy: keyOf(pass.object), addresses }));
  if (result.type === 'closed') return result.outcome;
  progress.noteProbe(result.outages);
  return undefined;
}

async function sync(pass: GatewayPass, progress: GatewayProgress): Promise<Outcome | undefined> {
  for (let task = progress.takeTask(); task; task = progress.takeTask()) {
    const step = pass.long(summaryOf(task), { startToCloseTimeout: '10m' });
    const result = upgradeSynced(
      await step.syncGateway({ proxy: keyOf(pass.object), ...task, awaited: progress.awaited, skip: progress.behind }),
    );
    if (result.type === 'closed') return result.outcome;
    pass.record(result.changes);
    progress.noteSync(task, result);

    const keys = result.after ? pass.takeKeys(isNodesKey) : [];
    const stop = await serveNodesKeys(pass, progress, { everything: false, keys });
    if (stop) return stop;
  }
  return undefined;
}

function summaryOf({ owners, after }: SyncTask): string {
  const from = after ? ` after ${describeOwner(after)}` : '';
  if (!owners) return `sync everything${from}`;
  const [first, ...others] = owners;
  if (first === undefined) return 'sync global plugins and leftovers';
  const { kind } = parseOwner(first);
  const noun = others.every((owner) => parseOwner(owner).kind === kind) ? kind : 'object';
  return `sync ${others.length === 0 ? describeOwner(first) : counted(owners.length, noun)}${from}`;
}

async function report(pass: GatewayPass, outcome: Outcome): Promise<Outcome> {
  if (outcome.state !== 'Blocked') return outcome;
  const target = targetOf('GatewayProxy', pass.object);
  await pass.quick(`report ${outcome.reason}`).reportIngressProblems({ target, problems: [problemOf(outcome)] });
  return outcome;
}
