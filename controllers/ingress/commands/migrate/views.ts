import { headings, keyOf, type Line, nameOf, styled, table } from 'evenkeel/engine';

import { groupBy } from '../../../../util/collections.js';
import { code, prose } from '../../../../util/markdown.js';
import { counted, someOf } from '../../../../util/text.js';
import { type Cause, causeKey, type Finding, type IngressReport, type Report, VERDICTS } from './report.js';

const TITLES = { blocked: 'Blocked', differs: 'Differs', same: 'The same' };
const COLOURS = { blocked: 'red', differs: 'yellow', same: 'green' } as const;

export function textView(report: Report): Line[] {
  const { causes, configMap, notChecked } = report;
  const rows = causes.map((cause) => [
    styled(COLOURS[cause.verdict], cause.verdict),
    String(cause.count),
    causeName(cause, String),
  ]);
  const section = (title: string, lines: Line[]) => (lines.length > 0 ? ['', styled('bold', title), ...lines] : []);
  return [
    styled('bold', headlineOf(report)),
    ...(rows.length > 0 ? ['', ...table([headings('VERDICT', 'INGRESSES', 'CAUSE'), ...rows])] : []),
    ...section(`ConfigMap ${configMap ? keyOf(configMap) : ''}`, globalFindingsIn(report).flatMap(findingLines('  '))),
    ...VERDICTS.flatMap((verdict) => section(TITLES[verdict], withVerdict(report, verdict).flatMap(ingressLines))),
    ...section(
      'Not checked',
      notChecked.map((sentence) => `  ${sentence}`),
    ),
  ];
}

function ingressLines(ingress: IngressReport): Line[] {
  return [
    ['  ', styled(COLOURS[ingress.verdict], nameOf(ingress.object)), `  ${someOf(ingress.hosts)}`],
    ...listedUnder(ingress).flatMap(findingLines('    ')),
  ];
}

function findingLines(indent: string): (finding: Finding) => Line[] {
  return ({ verdict, message, fix, example }) => [
    [indent, styled(COLOURS[verdict], `${verdict}:`), ` ${message}`],
    ...(example ? [`${indent}    for example: ${example}`] : []),
    ...(fix ? [`${indent}    fix: ${fix}`] : []),
  ];
}

/** Each line begins with our own words or with code, and no text of a manifest is left for Markdown to interpret. */
export function markdownView(report: Report): string {
  const { causes, configMap, notChecked } = report;
  const section = (title: string, items: string[]) => (items.length > 0 ? [`### ${title}`, items.join('\n')] : []);
  const blocks = [
    `## ${headlineOf(report)}`,
    causes
      .map((cause) => `- **${cause.verdict}**, ${counted(cause.count, 'Ingress')}: ${causeName(cause, code)}`)
      .join('\n'),
    ...section(`ConfigMap ${code(configMap ? keyOf(configMap) : '')}`, globalFindingsIn(report).flatMap(findingItems)),
    ...VERDICTS.flatMap((verdict) => section(TITLES[verdict], withVerdict(report, verdict).flatMap(ingressItems))),
    ...section(
      'Not checked',
      notChecked.map((sentence) => `- ${prose(sentence)}`),
    ),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function ingressItems(ingress: IngressReport): string[] {
  const details = listedUnder(ingress).flatMap(findingItems);
  const heading = `- **${code(keyOf(ingress.object))}** ${someOf(ingress.hosts.map(code))}`;
  return [heading.trimEnd(), ...details.map((item) => `  ${item}`)];
}

function findingItems({ verdict, message, fix, example }: Finding): string[] {
  return [
    `- **${verdict}**: ${prose(message)}`,
    ...(example ? [`  - For example: ${prose(example)}`] : []),
    ...(fix ? [`  - Fix: ${prose(fix)}`] : []),
  ];
}

function headlineOf({ summary: { same, differs, blocked }, ingresses }: Report): string {
  if (ingresses.length === 0) return 'No Ingress of ingress-nginx was found';
  const verdicts = `${same} the same, ${differs} ${differs === 1 ? 'differs' : 'differ'}, ${blocked} blocked`;
  return `${counted(ingresses.length, 'Ingress')} of ingress-nginx: ${verdicts}`;
}

function causeName({ annotation, setting }: Cause, show: (name: string) => string): string {
  if (annotation !== undefined) return `annotation ${show(annotation)}`;
  return setting === undefined ? 'paths, hosts, Services or certificates' : `ConfigMap setting ${show(setting)}`;
}

function withVerdict({ ingresses }: Report, verdict: IngressReport['verdict']): IngressReport[] {
  return ingresses.filter((ingress) => ingress.verdict === verdict);
}

/** A setting may concern thousands of Ingresses, so it is explained once, and only named under each of them. */
function globalFindingsIn({ ingresses }: Report): Finding[] {
  const all = ingresses.flatMap(({ findings }) => findings.filter(({ setting }) => setting !== undefined));
  return [...groupBy(all, causeKey).values()].map(([first]) => first);
}

function listedUnder({ findings }: IngressReport): Finding[] {
  return [...groupBy(findings, ({ verdict }) => verdict).values()].flatMap((alike) => {
    const settings = alike.flatMap(({ setting }) => setting ?? []);
    const named = { verdict: alike[0].verdict, message: `the ConfigMap sets ${settings.join(', ')}` };
    return [...alike.filter(({ setting }) => setting === undefined), ...(settings.length > 0 ? [named] : [])];
  });
}
