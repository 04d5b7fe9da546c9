import { expect, test } from 'vitest';

import { ApiError } from '../../../engine/clients/kubernetes/errors.js';
import { Fault, reportOf } from '../../../engine/rules/fault.js';
import { diffFields } from '../../../engine/rules/plan.js';
import { SECRETS } from '../../../engine/rules/kubernetes/core.js';

test("only a Fault's own text is reported", () => {
  expect(reportOf(new Fault({ reason: 'Known', message: 'safe' })).message).toBe('safe');
  const { message } = reportOf(new SyntaxError('bad token near hunter2/secret.js:1'));
  expect(message).toMatch(/^unexpected SyntaxError at engine\/safe-text.test.ts:\d+$/);
});

test("an API error names the fields, and keeps the server's words from anything that prints it", () => {
  const status = {
    reason: 'Invalid',
    message: 'Invalid value: "hunter2"',
    details: { causes: [{ field: 'data.key', message: 'hunter2' }] },
  };
  const action = { verb: 'create', resource: SECRETS, namespace: 'shop', name: 'tls' } as const;
  const error = new ApiError(action, { status: 422, headers: {}, text: JSON.stringify(status) });

  expect(error.message).toBe('cannot create secrets shop/tls: HTTP 422 Invalid at data.key');
  expect(JSON.stringify(error) + error.stack).not.toContain('hunter2');
});

test.for([
  [{ auth: { key: 'hunter2' } }, { auth: { key: 'hunter3' } }],
  [undefined, { auth: { key: 'hunter2' } }],
  [{ auth: { key: { nested: 'hunter2' } } }, {}],
  [{ auth: { key: 'hunter2' } }, { auth: 'off' }],
])('a diff of %j and %j shows no secret value', ([before, after]) => {
  const fields = diffFields(before, after, (path) => path === 'auth.key');
  expect(fields).toEqual([{ path: expect.stringMatching(/^auth/), secret: true }]);
});
