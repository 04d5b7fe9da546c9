// `evenkeel/workflow`: what a pass needs. All of it is safe in Temporal's workflow bundle.

export { applyChildren } from '../engine/workflows/children.js';
export { defineWorkflow } from '../engine/workflows/define.js';
export type { LongStepOptions, Pass } from '../engine/workflows/pass.js';

export { blocked, converged, notFound, type Outcome, retrying, waiting } from '../engine/rules/outcome.js';
