// `npm run build` and `evenkeel run`, with one more controller registered.
import { EVENKEEL } from '../../../../cli/evenkeel.js';
import { createProgram } from '../../../../cli/program.js';
import { checksum } from './controller.js';

await createProgram({ name: 'evenkeel', controllers: [...EVENKEEL.controllers, checksum] }).run([
  'run',
  '--health-probe-bind-address',
  '0',
  '--metrics-bind-address',
  '0',
]);
