import type { Problem, Resource } from 'evenkeel';
import { type Health, type HealthReport, type KubeReader, listAll, readByKey, targetOf } from 'evenkeel/engine';

import { readDirectory } from '../../../gateway/activities/open.js';
import type { Context, HealthQuery } from '../../../gateway/activities/source.js';
import { withoutForbiddenSecrets } from '../../shared/activities/forbidden-secrets.js';
import { asOf, type Dated, MOST_FINDINGS } from '../../shared/rules/health/dated.js';
import type { Cluster } from '../rules/cluster.js';
import { unservedFindings } from '../rules/health.js';
import type { ApisixObject } from '../rules/resources.js';

/** Makes a source's `judge`. `prepare` reads what the objects of our classes need, and gives the findings of each. */
export function judgeWith<T extends ApisixObject>(
  resource: Resource<T>,
  prepare?: (
    kube: KubeReader,
    objects: T[],
    basis: Pick<Cluster, 'settings' | 'classes'>,
  ) => Promise<(object: T) => Dated[]>,
): (context: Context, query: HealthQuery) => Promise<HealthReport> {
  return async (context, { keys, isAsked = () => true }) => {
    const unknown: Problem[] = [];
    const kube = withoutForbiddenSecrets(context.kube, unknown);
    const all = await (keys ? readByKey(kube, resource, keys) : listAll(kube, resource));
    const asked = all.filter(({ metadata }) => isAsked(metadata));
    if (asked.length === 0) return { objects: [], unknown };
    const classes = (await readDirectory(context)).classes.forKind(resource.kind);
    const isOurs = ({ spec }: T) => classes.named(spec?.ingressClassName) !== undefined;
    const findingsOf = await prepare?.(kube, asked.filter(isOurs), { settings: context.settings, classes });

    const now = Date.now();
    const objects = asked.flatMap((object): Health[] => {
      const { findings, changesAt } = isOurs(object)
        ? asOf(findingsOf?.(object) ?? [], now)
        : { findings: unservedFindings(object, classes), changesAt: undefined };
      const target = targetOf(resource.kind, object.metadata);
      return findings.length > 0 || changesAt !== undefined
        ? [{ target, findings: findings.slice(0, MOST_FINDINGS), changesAt }]
        : [];
    });
    return { objects, unknown: unknown.slice(0, 1) };
  };
}
