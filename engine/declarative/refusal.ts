import { ApiError, hasStatus } from '../clients/kubernetes/errors.js';
import { type FaultReport, reportOf } from '../rules/fault.js';
import { idOf, type OwnedObject } from './child.js';

/** Says why a child was not written. Only field paths are taken from the server's text, since it can quote values. */
export function refusalOf(child: OwnedObject, error: unknown): FaultReport {
  const said = error instanceof ApiError ? error.revealServerMessage() : '';
  const [, field, fault] = /\s\.([\w.]+)(?:\[.*\][\w.]*)?: (field not declared|expected )/.exec(said) ?? [];
  if (field !== undefined && said.includes('typed patch object')) {
    const what = fault === 'expected ' ? 'a value of the wrong type' : 'an unknown field';
    const fix = "Correct the controller's children function.";
    return { reason: 'InvalidChildren', message: `${idOf(child)} has ${what} at ${field}`, fix, lasting: true };
  }
  if (said.includes('attempting to grant RBAC permissions')) {
    const fix = `Add "bind" on the role, or for a Role "escalate", to the controller's rights, and apply what "evenkeel rbac" prints.`;
    return { reason: 'Forbidden', message: `${idOf(child)} grants rights that the controller does not hold`, fix };
  }
  if (hasStatus(error, 422) && /immutable|cannot change/.test(said)) {
    const fix = "That field cannot change. Delete the child, or put the field's value into its name.";
    return { ...error.report, fix, lasting: true };
  }
  return reportOf(error);
}
