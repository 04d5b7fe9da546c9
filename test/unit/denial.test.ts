import { expect, test } from 'vitest';

import { ApiError } from '../../engine/clients/kubernetes/errors.js';

const denied = (text) => `admission webhook "policy.example.com" denied the request: ${text}`;
const body = {
  kind: 'ExternalSecret',
  metadata: { name: 'db', annotations: { note: 'opensesame' } },
  spec: { template: { url: 'postgres://app:swordfish@db', pin: 'zq', phrase: 'correct horse' } },
};

function messageOf(verb, plural, message) {
  const response = { status: 403, headers: {}, text: JSON.stringify({ message }) };
  return new ApiError({ verb, resource: { group: '', plural } }, response, body).message;
}

test.for([
  ['every ExternalSecret needs the label "team".', 'every ExternalSecret needs the label "team".'],
  ['"postgres://app:swordfish@db" is inline', '"***:***:***" is inline'],
  ['found swordf…, zq and pin=opensesame.', 'found ***, *** and pin=***'],
  ['phrase:\n  correct horse', 'phrase: *** ***'],
  ['it was c3dvcmRmaXNo before', 'it was *** before'],
])('a denial that says %j is repeated as %j', ([text, shown]) => {
  expect(messageOf('create', 'externalsecrets', denied(text)).split('"policy.example.com": ')[1]).toBe(shown);
});

test('of a Secret or an update, only a quota is repeated', () => {
  const usage = 'requested: secrets=1, used: secrets=5, limited: secrets=5';
  expect(messageOf('create', 'secrets', `secrets "a" is forbidden: exceeded quota: small, ${usage}`)).toContain(usage);
  expect(messageOf('create', 'secrets', denied('it holds letmein'))).not.toContain('letmein');
  expect(messageOf('update', 'externalsecrets', denied('it held letmein'))).not.toContain('letmein');
});
