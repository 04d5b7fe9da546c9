#!/usr/bin/env node
import { EVENKEEL } from './evenkeel.js';
import { createProgram } from './program.js';

await createProgram(EVENKEEL).run();
