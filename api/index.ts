// `evenkeel`: what the author of a controller needs. docs/writing-a-controller.md walks through it.

export { z } from 'zod';

export { createProgram, type ProgramOptions } from '../cli/program.js';
export { defineController, defineResource } from '../engine/declarative/define.js';
export type { Child, Cluster, Condition, ControllerSpec, StoredChild } from '../engine/declarative/spec.js';
export { bundleWorkflows } from '../engine/worker/bundle.js';
export type { Controller } from '../engine/worker/controller.js';

export { CONFIG_MAPS, NAMESPACES, SECRETS } from '../engine/rules/kubernetes/core.js';
export type { KubeObject } from '../engine/rules/kubernetes/object.js';
export type { ObjectRef } from '../engine/rules/kubernetes/ref.js';
export type { Resource } from '../engine/rules/kubernetes/resource.js';
export { labelSelectorSchema } from '../engine/rules/kubernetes/selector.js';

export { Fault, type Problem } from '../engine/rules/fault.js';
export type { Finding } from '../engine/rules/health.js';

export { accepted, type Parsed, refused } from '../util/parsed.js';
export { type Flag, Settings } from '../engine/worker/settings.js';
