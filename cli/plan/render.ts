import type { Action } from '../../engine/rules/changes.js';
import type { Problem } from '../../engine/rules/fault.js';
import { describeTarget } from '../../engine/rules/kubernetes/ref.js';
import { describeHold, type FieldChange, type PlannedChange } from '../../engine/rules/plan.js';
import { groupBy } from '../../util/collections.js';
import type { Json } from '../../util/json.js';
import { counted, someOf } from '../../util/text.js';
import { type Line, type Span, type Style, styled } from '../terminal.js';
import { withFix } from '../views/common.js';
import { type EffectGroup, sentenceOf } from './effects.js';
import { isExcused, type ObjectReport, type Report } from './report.js';

const MARKS: Record<Action, [sign: string, style: Style]> = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  delete: ['-', 'red'],
};

/** Past this width, a field's old and new values go on separate lines. */
const INLINE_LENGTH = 100;
const FIELD_INDENT = '      ';
const MOST_EFFECTS = 40;

const EFFECT_STYLES: Partial<Record<EffectGroup['type'], Style>> = {
  unprotected: 'red',
  problem: 'magenta',
  unserved: 'red',
  deleted: 'red',
  rerouted: 'yellow',
};

/** The summary comes first. The verdict comes last, where a log is read from. */
export function renderReport(report: Report): Line[] {
  const effects = effectsShown(report, (text) => text).map(({ type, sentence }) => [
    '  ',
    styled(EFFECT_STYLES[type], sentence),
  ]);
  const remarks = [
    ...unknownsOf(report).map((text) => [styled('yellow', 'not compared in full: '), text]),
    ...report.notes.map((note) => [styled('cyan', 'note: '), note]),
  ];
  const failures = report.failures.map((failure) => [
    styled('red', `failed on ${failure.check}: `),
    sentenceOf(failure),
  ]);
  const sections = [
    effects.length > 0 ? [styled('bold', 'Summary'), ...effects] : [],
    ...detailsOf(report),
    remarks,
    [styled('bold', headlineOf(report)), ...failures],
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

export function effectsShown(
  { effects }: Report,
  quote: (text: string) => string,
): { type: EffectGroup['type']; sentence: string }[] {
  const shown = effects
    .slice(0, MOST_EFFECTS)
    .map((effect) => ({ type: effect.type, sentence: sentenceOf(effect, quote) }));
  const rest = effects.length - shown.length;
  return rest > 0 ? [...shown, { type: 'changed', sentence: `and ${rest} more, none of them graver` }] : shown;
}

/** Some lines for each object that has a change or a problem. */
export function detailsOf({ objects }: Report): Line[][] {
  return objects.filter(({ changes, problems }) => changes.length + problems.length > 0).map(objectLines);
}

function objectLines(object: ObjectReport): Line[] {
  return [
    styled('bold', describeTarget(object)),
    ...alike(object.changes).flatMap(groupLines),
    ...object.problems.flatMap(({ reason, message, fix }) => [
      ['  ', styled('magenta', `! ${reason}: `), message],
      ...(fix ? [`    ${fix}`] : []),
    ]),
  ];
}

/** A fan-out makes one change in many places, so its fields are shown once, under all the names. */
function alike(changes: PlannedChange[]): PlannedChange[][] {
  return [...groupBy(changes, ({ name, ...rest }) => JSON.stringify(rest)).values()];
}

function groupLines(group: PlannedChange[]): Line[] {
  const { correction, fields = [] } = group[0] ?? {};
  return [
    ...group.map(({ action, kind, name, heldBy }): Line => {
      const [sign, style] = MARKS[action];
      const held = heldBy ? [styled('cyan', ` (${describeHold(heldBy)})`)] : [];
      return ['  ', styled(style, `${sign} ${action} ${kind} ${name}`), ...held];
    }),
    ...(correction ? [[FIELD_INDENT, styled('cyan', `correction ${correction.id}: `), correction.description]] : []),
    ...(correction?.reroutes
      ? [[FIELD_INDENT, styled('yellow', 'warning: '), 'this can change where requests go']]
      : []),
    ...fields.flatMap((field) => fieldLines(field, group[0]?.action).map((spans) => [FIELD_INDENT, ...spans])),
  ];
}

function fieldLines({ path, before, after, secret }: FieldChange, action: Action | undefined): Span[][] {
  const line = (mark: Action, text: string): Span[] => [styled(MARKS[mark][1], `${MARKS[mark][0]} `), text];
  if (secret) return [line(action ?? 'update', `${path}: (secret${action === 'update' ? ', changed' : ''})`)];
  if (before === undefined && after === undefined) return [line('update', path)];
  if (before === undefined) return [line('create', `${path}: ${JSON.stringify(after)}`)];
  if (after === undefined) return [line('delete', `${path}: ${JSON.stringify(before)}`)];

  const inline = `${path}: ${JSON.stringify(before)} -> ${JSON.stringify(after)}`;
  if (inline.length <= INLINE_LENGTH) return [line('update', inline)];
  const [removed, added] = differingItems(before, after);
  return [
    line('update', `${path}:`),
    ...removed.map((text) => ['    ', ...line('delete', text)]),
    ...added.map((text) => ['    ', ...line('create', text)]),
  ];
}

/** For two lists, this shows only the added and removed items. Lists that differ only in order are shown whole. */
function differingItems(before: Json, after: Json): [string[], string[]] {
  const whole: [string[], string[]] = [[JSON.stringify(before)], [JSON.stringify(after)]];
  if (!Array.isArray(before) || !Array.isArray(after)) return whole;
  const texts = (items: Json[]): Set<string> => new Set(items.map((item) => JSON.stringify(item)));
  const [left, right] = [texts(before), texts(after)];
  const [removed, added] = [[...left].filter((item) => !right.has(item)), [...right].filter((item) => !left.has(item))];
  return removed.length + added.length > 0 ? [removed, added] : whole;
}

/** Objects are grouped by cause, since one gateway that is down affects all of its Ingresses. */
export function unknownsOf({ objects, uncompared }: Report): string[] {
  const unknowns = objects.flatMap(({ unknown, ...object }) =>
    unknown ? [{ unknown, name: describeTarget(object) }] : [],
  );
  const byCause = groupBy(unknowns, ({ unknown }) => unknown.message);
  const namesFor = ({ message }: Problem): string[] => byCause.get(message)?.map(({ name }) => name) ?? [];
  const causes = [...byCause.values()].flatMap((same) =>
    isExcused(same[0].unknown) ? [] : { ...same[0].unknown, objects: same.length },
  );
  return [...causes, ...uncompared].map((cause) => {
    const names = namesFor(cause);
    return `${names.length > 0 ? someOf(names, cause.objects) : counted(cause.objects, 'object')}: ${withFix(cause)}`;
  });
}

export function headlineOf({ summary, complete, uncompared }: Report): string {
  const { objects, create, update, held, corrections, rerouting, problems } = summary;
  const details = [
    held > 0 && `${held} held`,
    corrections > 0 && counted(corrections, 'deliberate correction'),
    rerouting > 0 && `${rerouting} can change where requests go`,
  ].filter(Boolean);
  const counts = `${create} to create, ${update} to update, ${summary.delete} to delete`;
  const changes = `${counts}${details.length > 0 ? ` (${details.join(', ')})` : ''}.`;

  let headline = `Plan: ${changes}`;
  if (!complete) headline = `Incomplete plan: ${changes}`;
  else if (create + update + summary.delete === 0) {
    headline = `No changes${uncompared.length > 0 ? ' in what was compared' : ''}. Compared ${counted(objects, 'object')}.`;
  }
  return problems > 0 ? `${headline} ${counted(problems, 'problem')}.` : headline;
}
