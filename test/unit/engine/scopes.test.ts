import { expect, test } from 'vitest';

import { mergeWakes, readWake, signalOf } from '../../../engine/rules/wake.js';
import { Inbox } from '../../../engine/workflows/inbox.js';

const keys = (count: number) => Array.from({ length: count }, (_, index) => `key-${index}`);

test('scopes merge by union', () => {
  expect(mergeWakes(readWake({ scope: ['a'] }), readWake({ scope: ['b', 'a'] }))).toMatchObject({
    everything: false,
    keys: ['a', 'b'],
  });
});

test.for([undefined, {}, { scope: [] }, { scope: 'a' }, { scope: ['a', 1] }, { scope: keys(201) }])(
  '%j means everything',
  (wake) => {
    expect(readWake(wake).everything).toBe(true);
  },
);

test('a scope that overflows keeps its first keys as hints, across the wire too', () => {
  const work = mergeWakes(readWake({ scope: ['urgent'] }), readWake({ scope: keys(200) }));
  expect(work.keys).toHaveLength(200);
  expect(readWake(signalOf(work))).toMatchObject({ everything: true, keys: ['urgent', ...keys(199)] });
});

test('a conditional wake merged with a plain one is plain', () => {
  expect(mergeWakes(readWake({ only: 'ifOpen' }), readWake({})).only).toBeUndefined();
});

test('asking again while the pass runs queues no other, but asking after it does', () => {
  const inbox = new Inbox();
  const question = { asker: { workflowId: 'ask/1', requestId: 'r' } };
  inbox.receive(question);
  expect(inbox.take().askers).toHaveLength(1);

  inbox.receive(question);
  expect(inbox.mail).toBeUndefined();

  inbox.finishServing();
  inbox.receive(question);
  expect(inbox.mail.askers).toHaveLength(1);
});

test('urgent keys can be taken into a pass, except those that someone waits on', () => {
  const inbox = new Inbox();
  inbox.receive({ scope: ['a'] });
  expect(inbox.takeKeys(() => true)).toEqual(['a']);
  expect(inbox.mail).toBeUndefined();

  inbox.receive({ scope: ['a', 'b'], asker: { workflowId: 'w', requestId: 'r', key: 'b' } });
  expect(inbox.takeKeys(() => true)).toEqual(['a']);
  expect(inbox.mail.work.keys).toEqual(['b']);
});
