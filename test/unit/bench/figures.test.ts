import { expect, test } from 'vitest';

import { addSample, EVENKEEL, figure, formatFigure } from '../../../bench/figures.js';

test.each([
  [1, 'writes', '1 write'],
  [2, 'writes', '2 writes'],
  [1, 'ms', '1 ms'],
])('%i in the unit "%s" reads as "%s"', (value, unit, text) => {
  const counted = figure('Some work', unit);
  addSample(counted, EVENKEEL, value);
  expect(formatFigure(counted)).toMatch(new RegExp(` ${text}$`));
});
