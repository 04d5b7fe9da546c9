#!/usr/bin/env node
import { Command } from 'commander';

import { reportOf } from '../rules/engine/fault.js';
import { register as run } from './commands/run.js';
import { register as sandbox } from './commands/sandbox.js';

const program = new Command('evenkeel').description('Kubernetes reconcilers that run as durable Temporal workflows');
for (const register of [run, sandbox]) register(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${reportOf(error).message}`);
  process.exit(1);
}
