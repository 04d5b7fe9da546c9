import fc from 'fast-check';
import { expect, test } from 'vitest';

import { candidatesFor } from '../../../controllers/ingress/gateway/rules/routing/router.js';
import { normalise } from '../../../controllers/ingress/gateway/rules/routing/traffic.js';
import { borrowRealGateway, hasRealGateway } from '../../support/real-gateway.js';

const pathOf = (...segments: string[]) =>
  fc.array(fc.constantFrom(...segments), { minLength: 1, maxLength: 3 }).map((some) => `/${some.join('/')}`);
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const condition = fc.oneof(
  fc.tuple(
    fc.constant('uri'),
    fc.constantFrom('~~', '~*'),
    fc.constantFrom(
      '^/a$',
      '^/a\\z',
      '^/.$',
      '^/..$',
      'B',
      '^/a(?![^/])',
      '(?i)^/b',
      '^/[[:alpha:]]+/',
      '\\Qa+b\\E',
      '^/a(?s:.)$',
      '^/(?s:a).$',
      '^/a(?s).',
    ),
  ),
  fc.tuple(
    fc.constantFrom('arg_n', 'http_x_n', 'cookie_n', 'http_X-N'),
    fc.constantFrom('==', '~=', '>', '<='),
    fc.constantFrom(1, '1', 2, ''),
  ),
  fc.constantFrom(
    ['request_method', '!', 'in', ['GET']],
    ['arg_n', 'has', '2'],
    ['remote_addr', 'ipmatch', ['127.0.0.0/8']],
  ),
);

const route = fc.record({
  uris: fc.uniqueArray(pathOf('a', 'a', 'b', '*', '*', 'a*', 'a*b', '*x', ':id', 'a+b', 'a.b', 'a|b', 'é', ''), {
    minLength: 1,
    maxLength: 2,
  }),
  host: maybe(fc.constantFrom('a.example.com', 'A.Example.com', '*.example.com', '*.a.example.com', '*.com')),
  priority: maybe(fc.integer({ min: -1, max: 1 })),
  methods: fc.constantFrom(undefined, undefined, undefined, ['POST']),
  vars: maybe(fc.array(condition, { minLength: 1, maxLength: 2 })),
});

const request = fc.record({
  host: fc.constantFrom('a.example.com', 'A.EXAMPLE.com.:80', 'x.a.example.com', 'example.com'),
  path: fc
    .tuple(
      pathOf(
        'a',
        'a',
        'a',
        'b',
        'B',
        'ab',
        'a+b',
        'aab',
        'a.b',
        ':id',
        '*',
        '%C3%A9',
        'a%0A',
        'a%2Fb',
        '',
        '.',
        '..',
        '%2e%2e',
        '%',
        '%00',
      ),
      fc.constantFrom('', '', '?n=1', '?n=01', '?n=1&n=2', '?n=', '?n', '?N=1'),
    )
    .map((parts) => parts.join('')),
  method: fc.constantFrom('GET', 'POST'),
  headers: fc.constantFrom({}, { 'x-n': '1' }, { x_n: '2' }, { cookie: 'm=2; n=1' }),
  remoteAddress: fc.constant('127.0.0.1'),
});

test.skipIf(!hasRealGateway).for([1, 2, 3, 4, 5, 6, 7, 8])(
  'the matcher picks the route that the APISIX at APISIX_URL does, among the made-up routes of seed %i',
  async (seed, context) => {
    const gateway = await borrowRealGateway(context);
    // Each route answers with its own ID, so no request leaves the gateway.
    const routes = fc.sample(route, { seed, numRuns: 60 }).map((fields, index) => {
      const id = `r${index}`;
      return { id, ...fields, plugins: { 'fault-injection': { abort: { http_status: 200, body: id } } } };
    });
    await gateway.put({ routes });
    await gateway.settle();

    const differences = [];
    for (const traffic of fc.sample(request, { seed, numRuns: 400 })) {
      const normal = normalise(traffic);
      const winner = candidatesFor((kind) => (kind === 'routes' ? routes : []), normal).find(({ holds }) => holds);
      const expected = normal.isMalformed ? 400 : (winner?.route.id ?? 404);
      const { status, text } = await gateway.request(traffic);
      const actual = status === 200 ? text : status;
      const [ours, theirs] = [expected, actual].map((id) => routes.find((each) => each.id === id) ?? id);
      if (actual !== expected)
        differences.push(
          JSON.stringify({ traffic, ours, theirs }, (key, value) => (key === 'plugins' ? undefined : value)),
        );
    }
    expect(differences).toEqual([]);
  },
);
