#!/usr/bin/env node
import { createProgram } from 'evenkeel';

import { sharedConfig } from './controller.js';

await createProgram({ name: 'my-program', controllers: [sharedConfig] }).run();
