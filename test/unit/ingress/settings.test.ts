import fc from 'fast-check';
import { expect, test } from 'vitest';

import { parseGoConfig } from '../../../controllers/ingress/sources/ingress/rules/config-file.js';
import { flagValuesOf } from '../../../controllers/ingress/config-file.js';
import { ingressSettingsOf } from '../../../controllers/ingress/flags.js';
import { Settings } from '../../../engine/worker/settings.js';

test("the Go controller's file sets our flags, and its other keys are ignored", () => {
  const file = `
log_level: "debug"
controller_name: {{ .NAME }}
leader_election: { lease_duration: 30s, disable: false }
metrics_addr: ":8080"
probe_addr: 0
exec_adc_timeout: 1m
provider: { type: apisix-standalone, sync_period: 10ms, init_sync_delay: 20m }
webhook: { enable: false }`;
  expect(flagValuesOf(parseGoConfig(file, { NAME: 'example.com/edge' }).value)).toEqual({
    'ingress-controller-name': 'example.com/edge',
    'gateway-mode': 'apisix-standalone',
    'gateway-timeout': '60000ms',
    'resync-period': '1000ms',
    'log-level': 'debug',
    'metrics-bind-address': ':8080',
    'health-probe-bind-address': '0',
  });
});

test('metrics that were meant to be protected are not served in the clear', () => {
  expect(flagValuesOf(parseGoConfig('{"secure_metrics": true, "metrics_addr": ":8443"}', {}).value)).toEqual({});
});

test.for([
  ['controller_name: "{{.UNSET}}"', /variable UNSET is not set/],
  ['controller_name: ""', /controller_name: must not be empty/],
  ['provider: { type: nginx }', /provider\.type/],
  ['provider: { sync_period: 0s }', /sync_period: must be above 0/],
  ['a: [', /neither YAML nor JSON/],
])('%s is refused', ([text, error]) => expect(parseGoConfig(text, {}).error).toMatch(error));

test('any text gives a configuration or an error', () => {
  const property = fc.property(fc.string({ unit: 'binary' }), (text) => {
    const parsed = parseGoConfig(text, {});
    return parsed.ok || parsed.error.length > 0;
  });
  fc.assert(property, { seed: 1 });
});

test('a gateway may be given several addresses, and a malformed one is refused without being quoted', () => {
  const read = (text) => ingressSettingsOf(new Settings({ 'gateway-address': text }, {})).gatewayAddresses;
  expect([...read('gw/main=http://127.0.0.1:1/,gw/main=http://127.0.0.1:2')]).toEqual([
    ['gw/main', ['http://127.0.0.1:1', 'http://127.0.0.1:2']],
  ]);
  expect(() => read('gw/main=http://user:hunter2@127.0.0.1')).toThrow(/^--gateway-address: expected (?!.*hunter2)/);
});
