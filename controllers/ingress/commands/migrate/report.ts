import { keyOf, type Target } from 'evenkeel/engine';

import { indexBy } from '../../../../util/collections.js';
import { compareText } from '../../../../util/text.js';

// A report is the JSON of `evenkeel migrate`. It holds no secret value.

/** The gravest comes first. */
export const VERDICTS = ['blocked', 'differs', 'same'] as const;

export type Verdict = (typeof VERDICTS)[number];

export interface Finding {
  verdict: Exclude<Verdict, 'same'>;
  /** The annotation that causes it, without its prefix. */
  annotation?: string;
  /** The key of ingress-nginx's ConfigMap that causes it. */
  setting?: string;
  /** How the Ingress differs, or why it is blocked. */
  message: string;
  fix?: string;
  /** A request that gets another answer. */
  example?: string;
}

export interface IngressReport {
  object: Target;
  hosts: string[];
  verdict: Verdict;
  findings: Finding[];
}

/** How many Ingresses one annotation or setting gives one verdict. With neither name, it counts all other findings. */
export type Cause = Pick<Finding, 'verdict' | 'annotation' | 'setting'> & { count: number };

export interface Report {
  summary: Record<Verdict, number>;
  causes: Cause[];
  /** ingress-nginx's ConfigMap, if one was read. */
  configMap?: Target;
  ingresses: IngressReport[];
  /** A sentence for each thing that a verdict takes on trust. */
  notChecked: string[];
}

export function buildReport(
  judged: readonly Omit<IngressReport, 'verdict'>[],
  { configMap, notChecked }: Pick<Report, 'configMap' | 'notChecked'>,
): Report {
  const ingresses = judged
    .map(({ object, hosts, findings }) => {
      const sorted = findings.toSorted(gravestFirst);
      return { object, hosts, verdict: sorted[0]?.verdict ?? 'same', findings: sorted } satisfies IngressReport;
    })
    .sort((a, b) => gravestFirst(a, b) || compareText(keyOf(a.object), keyOf(b.object)));
  const countOf = (verdict: Verdict) => ingresses.filter((each) => each.verdict === verdict).length;
  const summary = { same: countOf('same'), differs: countOf('differs'), blocked: countOf('blocked') };
  return { summary, causes: causesOf(ingresses), configMap, ingresses, notChecked };
}

export function gravestIn({ ingresses: [first] }: Report): Verdict {
  return first?.verdict ?? 'same';
}

export function causeKey({ verdict, annotation, setting }: Omit<Cause, 'count'>): string {
  return JSON.stringify([verdict, annotation, setting]);
}

function causesOf(ingresses: readonly IngressReport[]): Cause[] {
  const affected = indexBy(ingresses, ({ findings }) => findings.map(causeKey));
  const findings = new Map(ingresses.flatMap((each) => each.findings).map((each) => [causeKey(each), each]));
  return [...findings]
    .map(([key, { verdict, annotation, setting }]) => {
      return { verdict, annotation, setting, count: affected.get(key)?.length ?? 0 };
    })
    .sort((a, b) => gravestFirst(a, b) || b.count - a.count || compareText(causeKey(a), causeKey(b)));
}

function gravestFirst(left: { verdict: Verdict }, right: { verdict: Verdict }): number {
  return VERDICTS.indexOf(left.verdict) - VERDICTS.indexOf(right.verdict);
}
