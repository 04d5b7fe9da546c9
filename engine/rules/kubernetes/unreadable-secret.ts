import { Fault, type Problem } from '../fault.js';
import type { Secret } from './core.js';
import type { KubeObject } from './object.js';
import type { ObjectRef } from './ref.js';

// `evenkeel plan` may run with no right to read Secrets. No pass ever does, so none meets a stand-in.

export const SECRET_UNREADABLE: Problem = {
  reason: 'SecretUnreadable',
  message: 'Secrets may not be read, so what is made from them was not compared',
};

export function isSecretUnreadable(error: unknown): boolean {
  return error instanceof Fault && error.report.reason === SECRET_UNREADABLE.reason;
}

/** The API server chooses every UID, so no real Secret has this one. */
const STAND_IN_UID = '(unreadable)';

/** Stands in for a Secret that may not be read: it is taken to exist, and has no data. */
export function standInFor({ namespace, name }: ObjectRef): Secret {
  return { metadata: { namespace, name, uid: STAND_IN_UID } };
}

export function isStandIn(secret: KubeObject | undefined): boolean {
  return secret?.metadata.uid === STAND_IN_UID;
}
