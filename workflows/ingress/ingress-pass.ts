import type { IngressActivities } from '../../activities/ingress/activities.js';
import { type Problem, problemOf } from '../../rules/engine/fault.js';
import { blocked, converged, type Outcome, waiting } from '../../rules/engine/outcome.js';
import type { RunStatus } from '../../rules/engine/run.js';
import { verdictKey } from '../../rules/ingress/scope.js';
import { firstOf, isFoundAtGateway } from '../../rules/gateway/verdict.js';
import { keyOf, parseKey, targetOf } from '../../rules/kubernetes/ref.js';
import type { Pass } from '../engine/pass.js';

type IngressPass = Pass<IngressActivities>;

const ASK_AGAIN_MS = 10_000;

/** An Ingress's run writes nothing to a gateway. It hands its key to the gateway's run, and reports what came of it. */
export async function ingressPass(pass: IngressPass): Promise<Outcome> {
  const ingress = targetOf('Ingress', pass.object);
  const resolution = await pass.quick('resolve its class').resolveIngress({ ingress });
  if (resolution.type === 'paused') return resolution.outcome;
  if (resolution.type !== 'placed') {
    // A gateway that cannot do this now keeps trying by itself.
    await Promise.all(resolution.proxies.map((proxy) => handOver(pass, proxy)));
    if (resolution.type === 'gone') return resolution.outcome;
    await pass
      .quick('report that it has no gateway')
      .reportIngressProblems({ target: ingress, problems: [resolution.problem] });
    return blocked(resolution.problem);
  }

  const own = await pass.quick('check its translation').checkIngress({ ingress });
  const verdict = await handOver(pass, resolution.proxy);
  const isRejected = verdict.state === 'Blocked' && isFoundAtGateway(verdict);
  const problems = isRejected ? [problemOf(verdict), ...own] : own;
  await pass
    .quick(`the gateway's verdict: ${wordFor(verdict, problems)}`)
    .reportIngressProblems({ target: ingress, problems });

  const problem = firstOf(problems);
  // A gateway can come to accept what it refused, say with a plugin enabled: the loop's slow recheck finds that.
  if (problem) return blocked(problem);
  if (verdict.state === 'Converged') return converged(`applied to GatewayProxy ${resolution.proxy}`, 'Applied');
  return waiting(
    { ...problemOf(verdict), message: `GatewayProxy ${resolution.proxy}: ${verdict.message}` },
    ASK_AGAIN_MS,
  );
}

function handOver(pass: IngressPass, proxy: string): Promise<RunStatus> {
  const gateway = targetOf('GatewayProxy', parseKey(proxy));
  return pass.ask(`hand over to GatewayProxy ${proxy}`, gateway, verdictKey(keyOf(pass.object)));
}

function wordFor(verdict: RunStatus, problems: Problem[]): string {
  if (verdict.state === 'Converged') return 'applied';
  if (verdict.state === 'Blocked' && problems.length > 0) return `rejected (${verdict.reason})`;
  return verdict.reason === 'GatewayUnreachable' ? 'unreachable' : `not applied (${verdict.reason})`;
}
