import { once } from 'node:events';
import { createServer } from 'node:https';

import { describe, expect, onTestFinished, test } from 'vitest';

import { commandFirst, splitShortFlags } from '../../../cli/arguments.js';
import { complete } from '../../../cli/complete.js';
import { EVENKEEL } from '../../../cli/evenkeel.js';
import { nameOf, noSuchObject, parseKind, parseObjectName, resolveTarget } from '../../../cli/object-name.js';
import { runPlan } from '../../../cli/plan/run.js';
import { commandLineOf } from '../../../cli/program.js';
import { selectControllers } from '../../../engine/worker/installation.js';
import { Settings } from '../../../engine/worker/settings.js';
import { createAuthority, LOOPBACK } from '../../../sandbox/certificates.js';
import { renderKubeconfig } from '../../../sandbox/kubeconfig.js';
import { Workspace } from '../../../sandbox/workspace.js';
import { closest } from '../../../util/suggest.js';

const program = commandLineOf(EVENKEEL);
const parse = (line: string) => parseObjectName(line.split(' '), EVENKEEL.controllers);

/** A stand-in for a cluster that has these Ingresses. */
function clusterWith(...keys: string[]) {
  const objects = keys.map((key) => key.split('/')).map(([namespace, name]) => ({ metadata: { namespace, name } }));
  return {
    serves: async () => true,
    async *pages() {
      yield objects;
    },
  };
}

async function resolve(line: string, where = {}, cluster = clusterWith()) {
  return nameOf(await resolveTarget(parse(line), { defaultNamespace: 'home', ...where }, cluster));
}

describe('an object', () => {
  test.for([
    'ingress/store',
    'Ingress store',
    'ING/store',
    'ingresses store',
    'ingresses.networking.k8s.io/store',
    'ing.v1.networking.k8s.io/store',
  ])('can be named as %s', async (line) => expect(await resolve(line)).toBe('ingress/home/store'));

  test('is looked for where -n, -A or its own name says', async () => {
    expect(await resolve('ing/store', { namespace: 'shop' })).toBe('ingress/shop/store');
    expect(await resolve('ing/shop/store')).toBe('ingress/shop/store');
    expect(await resolve('ing shop/store')).toBe('ingress/shop/store');
    expect(await resolve('ces/keys', { namespace: 'shop' })).toBe('clusterexternalsecret/keys');
    expect(await resolve('ing/store', { allNamespaces: true }, clusterWith('a/cart', 'b/store'))).toBe(
      'ingress/b/store',
    );
  });

  test('is never guessed among several', async () => {
    await expect(resolve('ing/store', { allNamespaces: true }, clusterWith('a/store', 'b/store'))).rejects.toThrow(
      'a/store, b/store',
    );
    await expect(resolve('ing/shop/store', { namespace: 'other' })).rejects.toThrow('-n says other');
  });

  test.for([
    ['ingerss/store', 'Did you mean ingress?'],
    ['deployment/store', 'not a kind that Evenkeel reconciles (clusterexternalsecret, ingress,'],
    ['ingress', 'Name it as ingress/NAME'],
    ['ces/shop/keys', 'has no namespace'],
    ['ing/a/b/c', 'name one object'],
    ['ing/a ing/b', 'name one object'],
    ['ing/st"ore', 'not a Kubernetes object name'],
    ['ing/../store', 'not a namespace name'],
  ])('named as %s is refused', ([line, message]) => expect(() => parse(line)).toThrow(message));

  test('that is missing gets the nearest name, in its own namespace first', async () => {
    const target = { kind: 'Ingress', namespace: 'b', name: 'stroe' };
    const fixIn = async (cluster) =>
      (await noSuchObject(parseKind('ing', EVENKEEL.controllers), target, cluster)).report.fix;
    expect(await fixIn(clusterWith('a/store', 'b/store'))).toBe('Did you mean ingress/b/store?');
    expect(await fixIn(clusterWith('a/stroe', 'b/store'))).toBe('Did you mean ingress/a/stroe?');
    expect(await fixIn(clusterWith('b/payments'))).toBeUndefined();
    expect(closest('ab', ['cd'])).toBeUndefined();
  });
});

test.for([
  ['-n shop describe ing/store', 'describe -n shop ing/store'],
  ['--context status -n history history ing/store', 'history --context status -n history ing/store'],
  ['status -o=json -n=shop', 'status -o json -n shop'],
  ['pause ces/keys --reason -n=x', 'pause ces/keys --reason -n=x'],
  ['--version', '--version'],
])("kubectl's way of writing %s is understood", ([typed, understood]) => {
  expect(splitShortFlags(program, commandFirst(program, typed.split(' '))).join(' ')).toBe(understood);
});

test.for([
  ['re', ['reconcile', 'resume', 'release']],
  ['_', []],
  ['pause --re', ['--reason']],
  ['status -o ', ['text', 'json']],
  ['status gate', ['gatewayproxy']],
  ['-n shop describe in', ['ingress/']],
  ['describe nonsense/', []],
  ['completion ', ['bash', 'zsh', 'fish']],
])('"%s" is completed', async ([line, candidates]) => {
  expect(await complete(program, EVENKEEL.controllers, line.split(' '))).toEqual(candidates);
});

test('names are completed under the flags typed so far, however the shell splits them', async () => {
  const authority = createAuthority();
  const list = { metadata: { resourceVersion: '1' }, items: [{ metadata: { namespace: 'shop', name: 'store' } }] };
  const api = createServer(authority.issue(LOOPBACK), (_request, response) => response.end(JSON.stringify(list)));
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const workspace = new Workspace();
  onTestFinished(() => {
    api.close().closeAllConnections();
    return workspace.close();
  });
  const server = `https://127.0.0.1:${api.address().port}`;
  const kubeconfig = workspace.write('kubeconfig', renderKubeconfig({ server, ca: authority.cert, token: 'any' }));
  const namesAfter = (...flags: string[]) =>
    complete(program, EVENKEEL.controllers, ['describe', '--kubeconfig', kubeconfig, ...flags, 'ing/']);

  expect(await namesAfter()).toEqual(['ing/shop/store']);
  for (const flags of [['-n', 'shop'], ['--namespace', '=', 'shop'], ['--namespace=shop'], ['-n=shop']]) {
    expect(await namesAfter(...flags)).toEqual(['ing/store']);
  }
});

test('an empty -f is refused, and not taken for a plan of the live cluster', async () => {
  const settings = new Settings({ filename: '', kubeconfig: '/dev/null' }, {});
  await expect(runPlan([], settings)).rejects.toThrow('--filename: it names no file');
});

test('a list of controllers that names none is refused, and not taken for a choice of none', () => {
  const select = (controllers: string) => selectControllers(new Settings({ controllers }, {}, {}, EVENKEEL));
  expect(() => select(' , ')).toThrow('--controllers: it names no controller');
  expect(select('')).toEqual(EVENKEEL.controllers);
});
