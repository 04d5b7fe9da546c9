import { keyOf } from 'evenkeel/engine';

import type { BackendRef } from '../../../../gateway/rules/backend.js';
import { type Backend, backendAt, type BackendInputs } from '../../../shared/rules/nodes.js';
import { backendNamespaceOf } from '../references.js';
import type { Ingress } from '../resources.js';
import type { Path } from './paths.js';

export function backendOf(
  ingress: Ingress,
  { backend, field }: Pick<Path, 'backend' | 'field'>,
  cluster: BackendInputs,
): Backend {
  const service = keyOf({ namespace: backendNamespaceOf(ingress) ?? '', name: backend.name });
  const { problem, ...found } = backendAt(ingress.metadata.namespace ?? '', service, backend.port, cluster);
  return { ...found, problem: problem && { ...problem, message: `${field}: ${problem.message}` } };
}

export function backendRefOf(ingress: Ingress, { backend: { name, port } }: Pick<Path, 'backend'>): BackendRef {
  const service = keyOf({ namespace: backendNamespaceOf(ingress), name });
  return { service, port: port?.number ? { number: port.number } : { name: port?.name } };
}
