import { groupBy } from '../../rules/collections.js';
import type { Action } from '../../rules/engine/changes.js';
import type { FieldChange, PlannedChange } from '../../rules/engine/plan.js';
import type { Json } from '../../rules/json.js';
import { describeTarget } from '../../rules/kubernetes/ref.js';
import { counted, someOf } from '../../rules/text.js';
import { type Line, type Span, type Style, styled } from '../terminal.js';
import { withFix } from '../views/common.js';
import type { ObjectReport, Report } from './report.js';

const MARKS: Record<Action, [sign: string, style: Style]> = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  delete: ['-', 'red'],
};

const HOLDERS = { pause: 'a pause', guard: 'the deletion guard', wave: 'a later wave' };

/** Past this, the two sides of a field go on lines of their own. */
const INLINE_LENGTH = 100;
const FIELD_INDENT = '      ';

export function renderReport(report: Report): Line[] {
  const shown = report.objects.filter(({ changes, problems }) => changes.length + problems.length > 0);
  const remarks = [...unknownLines(report), ...report.notes.map((note) => [styled('cyan', 'note: '), note])];
  return [
    ...shown.flatMap((object) => [...objectLines(object), '']),
    ...remarks,
    ...(remarks.length > 0 ? [''] : []),
    ...summaryLines(report),
  ];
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
      const held = heldBy ? [styled('cyan', ` (held by ${HOLDERS[heldBy]})`)] : [];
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

/** Of two lists, the items that only one has. Two that differ in order alone are given whole, as other values are. */
function differingItems(before: Json, after: Json): [string[], string[]] {
  const whole: [string[], string[]] = [[JSON.stringify(before)], [JSON.stringify(after)]];
  if (!Array.isArray(before) || !Array.isArray(after)) return whole;
  const texts = (items: Json[]): Set<string> => new Set(items.map((item) => JSON.stringify(item)));
  const [left, right] = [texts(before), texts(after)];
  const [removed, added] = [[...left].filter((item) => !right.has(item)), [...right].filter((item) => !left.has(item))];
  return removed.length + added.length > 0 ? [removed, added] : whole;
}

/** One gateway that is down is the cause for all of its Ingresses. */
function unknownLines({ objects }: Report): Line[] {
  const unknowns = objects.flatMap(({ unknown, ...object }) => (unknown ? [{ unknown, object }] : []));
  return [...groupBy(unknowns, ({ unknown }) => unknown.message).values()].map((group) => {
    const names = someOf(group.map(({ object }) => describeTarget(object)));
    return [styled('yellow', 'not compared in full: '), `${names}: ${withFix(group[0].unknown)}`];
  });
}

function summaryLines({ summary, complete }: Report): Line[] {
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
  else if (create + update + summary.delete === 0) headline = `No changes. Compared ${counted(objects, 'object')}.`;
  return [styled('bold', problems > 0 ? `${headline} ${counted(problems, 'problem')}.` : headline)];
}
