import { SECRETS } from 'evenkeel';
import { type Check, type KubeReader, LEASES, listAll, metadataOf, qualifiedName, reportOf } from 'evenkeel/engine';

import { counted } from '../../util/text.js';
import { CLUSTER_IDENTITIES, CLUSTERS, MACHINE_POOLS } from './rules/resources.js';
import { OWNED, type SecretMode, TAKEOVER_LABEL } from './rules/secret.js';

const CAPZ_LEASE = 'controller-leader-election-capz';
const LEASE_TTL_MS = 120_000;

type Result = Omit<Check, 'name'>;

export function diagnose(reader: KubeReader, mode: SecretMode): Promise<Check[]> {
  return Promise.all([
    check('Cluster API', checkKinds(reader)),
    check('CAPZ', checkCapz(reader, mode)),
    check('azure.json Secrets', checkTakeovers(reader, mode)),
  ]);
}

async function check(name: string, result: Promise<Result>): Promise<Check> {
  try {
    return { name, ...(await result) };
  } catch (error) {
    return { name, result: 'unknown', message: reportOf(error).message };
  }
}

async function checkKinds(reader: KubeReader): Promise<Result> {
  for (const versions of [CLUSTERS, MACHINE_POOLS, [CLUSTER_IDENTITIES] as const]) {
    if ((await Promise.all(versions.map((resource) => reader.serves(resource)))).includes(true)) continue;
    return {
      result: 'failed',
      message: `${qualifiedName(versions[0])} is not served as ${versions.map(({ version }) => version).join(' or ')}`,
      fix: 'Install Cluster API and its Azure provider, with the MachinePool feature.',
    };
  }
  const [preferred, older] = CLUSTERS;
  return { result: 'ok', message: `read as ${((await reader.serves(preferred)) ? preferred : older).version}` };
}

/** Unlike the other controllers that Evenkeel replaces, CAPZ is meant to keep running: it also runs the scale sets. */
async function checkCapz(reader: KubeReader, mode: SecretMode): Promise<Result> {
  const leases = await listAll(reader, LEASES, { name: CAPZ_LEASE });
  const isRunning = leases.some(({ spec }) => Date.now() - Date.parse(spec?.renewTime ?? '') < LEASE_TTL_MS);
  if (!isRunning) return { result: 'ok', message: `no CAPZ holds the Lease ${CAPZ_LEASE}` };
  const share = mode === 'shared' ? 'writes the Secrets too' : 'leaves the Secrets to Evenkeel';
  return { result: 'ok', message: `running, and in ${mode} mode it ${share}` };
}

async function checkTakeovers(reader: KubeReader, mode: SecretMode): Promise<Result> {
  const { length } = await listAll(reader, metadataOf(SECRETS), { labelSelector: `${TAKEOVER_LABEL}=${OWNED}` });
  const message = `${counted(length, 'Secret')} taken over from CAPZ`;
  if (mode === 'takeover' || length === 0) return { result: 'ok', message };
  return {
    result: 'warning',
    message: `${message}, although --azure-secret-mode is shared`,
    fix: 'If the workers run in takeover mode, give that flag here too. Otherwise see "evenkeel status" for what holds up handing back.',
  };
}
