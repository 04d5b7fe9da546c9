import { expect, test } from 'vitest';

import { parseRunInput, workflowIdOf } from '../../../engine/rules/run.js';
import { HEALTH_ADDRESS, LOG_LEVEL } from '../../../engine/worker/flags.js';
import { Settings } from '../../../engine/worker/settings.js';
import { formatDuration, parseNanoseconds } from '../../../util/duration.js';

test.for([
  ['0', 0n],
  ['-0', 0n],
  ['90s', 90_000_000_000n],
  ['1h30m', 5_400_000_000_000n],
  ['1.5h', 5_400_000_000_000n],
  ['.5s', 500_000_000n],
  ['+1.µs', 1000n],
  ['1μs', 1000n],
  ['-2ms', -2_000_000n],
  ['9223372036854775807ns', 2n ** 63n - 1n],
] as const)('%s is a duration', ([text, value]) => {
  expect(parseNanoseconds(text)).toEqual({ ok: true, value });
});

test.for(['', '10', '1d', '1H', '1h 30m', '.s', 's', '-', '1..5s', '9223372036854775808ns'])(
  '%j is no duration',
  (text) => {
    expect(parseNanoseconds(text)).toEqual({ ok: false, error: expect.stringContaining(JSON.stringify(text)) });
  },
);

test('a duration is shown in at most two units', () => {
  expect([250, 15_000, 150_000, 3_605_000, 273_600_000].map(formatDuration)).toEqual([
    '250ms',
    '15s',
    '2m30s',
    '1h',
    '3d4h',
  ]);
});

test('a workflow ID names its object, and is shortened with a hash past 255 bytes', () => {
  expect(workflowIdOf({ kind: 'Ingress', namespace: 'shop', name: 'store' })).toBe('ingress/shop/store');
  const ids = ['a', 'b'].map((last) =>
    workflowIdOf({ kind: 'Ingress', namespace: 'shop', name: 'x'.repeat(252) + last }),
  );
  expect(ids.map((id) => id.length)).toEqual([255, 255]);
  expect(ids[0]).toMatch(/^ingress\/shop\/x+~[0-9a-f]{16}$/);
  expect(ids[0]).not.toBe(ids[1]);
});

test.for([undefined, 'store', [], {}, { name: 7 }, { name: 'store' }, { name: 'a/b', namespace: 'shop' }])(
  'the input %j is refused with the expected shape',
  (input) => {
    expect(parseRunInput(input, true)).toEqual({
      ok: false,
      error: expect.stringContaining('{"namespace": "<namespace>", "name": "<name>"}'),
    });
  },
);

test('a flag beats its variable, which beats a file, which beats the default', () => {
  const [flag, variable, file] = [{ 'log-level': 'debug' }, { EVENKEEL_LOG_LEVEL: 'warn' }, { 'log-level': 'error' }];
  const layers = [
    [flag, variable, file],
    [{}, variable, file],
    [{}, {}, file],
    [{}, {}, {}],
  ];
  expect(layers.map(([a, b, c]) => new Settings(a, b, c).get(LOG_LEVEL))).toEqual(['debug', 'warn', 'error', 'info']);
});

test('a bind address is host:port, :port or 0', () => {
  expect(['0', ':8081', '127.0.0.1:1', '[::1]:80'].map((text) => HEALTH_ADDRESS.parse(text).value)).toEqual([
    undefined,
    { host: undefined, port: 8081 },
    { host: '127.0.0.1', port: 1 },
    { host: '::1', port: 80 },
  ]);
  expect(['8081', 'host', ':70000'].map((text) => HEALTH_ADDRESS.parse(text).ok)).toEqual([false, false, false]);
});
