import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

import { EVENKEEL } from '../../../cli/evenkeel.js';
import { parseObjectName } from '../../../cli/object-name.js';
import { WAVE_FIRST, WAVE_WAIT, WAVES, wavesOf } from '../../../controllers/external-secrets/rules/waves.js';
import { Fault } from '../../../engine/rules/fault.js';
import { APPROVAL, decideGuard, DELETION_LIMIT, GUARD_RECORD } from '../../../engine/rules/guard.js';
import { parseSelector } from '../../../engine/rules/kubernetes/selector.js';
import { PAUSED, PAUSED_UNTIL, pauseOf } from '../../../engine/rules/pause.js';
import { parsePortion } from '../../../engine/rules/portion.js';
import { parseRunInput, workflowIdOf } from '../../../engine/rules/run.js';
import { MAX_SCOPE_KEYS, readWake } from '../../../engine/rules/wake.js';
import * as engineFlags from '../../../engine/worker/flags.js';
import { formatDuration, parseDuration, parseNanoseconds } from '../../../util/duration.js';
import { anyText } from './any-text.js';

const RUNS = { seed: 1, numRuns: 1000 };

const annotated = (annotations: Record<string, string>) => ({ metadata: { name: 'a', generation: 1, annotations } });

/** One line, short enough for an Event, and not a runtime's complaint. */
function expectClear(error: string) {
  expect(error).toMatch(/^[^\n]{10,1000}$/);
  expect(error).not.toMatch(/is not a function|Cannot read/);
}

describe('any text gives a value or a clear error', () => {
  const flags = [...Object.values(engineFlags), ...EVENKEEL.controllers.flatMap((controller) => controller.flags)];
  const parsers = {
    'a duration': parseDuration,
    'a portion': parsePortion,
    'a selector': parseSelector,
    'the waves': (text: string) => wavesOf(annotated({ [WAVES]: text })),
    'the first wave': (text: string) => wavesOf(annotated({ [WAVES]: '1', [WAVE_FIRST]: text })),
    'the wait between waves': (text: string) => wavesOf(annotated({ [WAVES]: '1', [WAVE_WAIT]: text })),
    "a run's input": (name: string) => parseRunInput({ name, namespace: name }, true),
    ...Object.fromEntries(flags.map((flag) => [`--${flag.name}`, flag.parse])),
  };

  test.for(Object.keys(parsers))('as %s', (name) => {
    const property = fc.property(anyText, (text) => {
      const parsed = parsers[name](text);
      if (parsed.ok) expect(parsed.value).not.toBeNaN();
      else expectClear(parsed.error);
    });
    fc.assert(property, { ...RUNS, numRuns: 300 });
  });

  test("as an object's name on the command line", () => {
    const word = fc.oneof(
      anyText,
      anyText.map((text) => `ingress/${text}`),
      fc.constant('ces'),
    );
    const property = fc.property(fc.array(word, { maxLength: 3 }), (words) => {
      try {
        expect(parseObjectName(words, EVENKEEL.controllers).name).toMatch(/^[\w.-]{1,253}$/);
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        expectClear(error.message);
      }
    });
    fc.assert(property, RUNS);
  });
});

test('a duration is the sum of its terms', () => {
  const units = { ns: 1n, us: 10n ** 3n, ms: 10n ** 6n, s: 10n ** 9n, m: 60n * 10n ** 9n, h: 3600n * 10n ** 9n };
  const term = fc.tuple(fc.bigInt(0n, 100_000n), fc.constantFrom(...Object.keys(units)));
  const property = fc.property(fc.array(term, { minLength: 1, maxLength: 5 }), (terms) => {
    const value = terms.reduce((sum, [amount, unit]) => sum + amount * units[unit], 0n);
    expect(parseNanoseconds(terms.flat().join(''))).toEqual({ ok: true, value });
  });
  fc.assert(property, RUNS);
});

test('a duration under a day is shown in a form that reads back to within a minute', () => {
  const property = fc.property(fc.nat(86_399_000), (ms) => {
    expect(Math.abs(parseDuration(formatDuration(ms)).value - ms)).toBeLessThan(60_000);
  });
  fc.assert(property, RUNS);
});

test('no text in its annotations ends a pause early', () => {
  const property = fc.property(anyText, anyText, (reason, until) => {
    const pause = pauseOf(annotated({ [PAUSED]: reason, [PAUSED_UNTIL]: until }), -1e14);
    expectClear(pause.message);
    expect(pause.retryAfterMs ?? 1).toBeGreaterThan(0);
  });
  fc.assert(property, RUNS);
});

test('no garbled record or approval opens the deletion guard', () => {
  const garbled = fc.oneof(anyText, fc.json()).filter((text) => !/^\d+@1$/.test(text));
  const property = fc.property(garbled, garbled, (record, approval) => {
    const object = annotated({ [DELETION_LIMIT]: '1', [GUARD_RECORD]: record, [APPROVAL]: approval });
    const deletions = ['a', 'b'].map((key) => ({ key, cause: 'implied' as const }));
    const { admits } = decideGuard({ object, defaultLimit: undefined, now: 0 }, deletions, 2, 'ExternalSecret');
    expect(['a', 'b'].filter(admits)).toEqual([]);
  });
  fc.assert(property, RUNS);
});

test('any signal gives bounded work that looks somewhere', () => {
  const field = fc.oneof(fc.jsonValue(), fc.array(anyText, { maxLength: 300 }));
  const signal = fc.oneof(fc.jsonValue(), fc.record({ causes: field, scope: field, at: field, only: field }));
  const property = fc.property(signal, (wake) => {
    const { everything, keys, causes } = readWake(wake);
    expect(everything || keys.length > 0).toBe(true);
    expect(keys.length).toBeLessThanOrEqual(MAX_SCOPE_KEYS);
    expect(causes.join('').length).toBeLessThanOrEqual(1000);
  });
  fc.assert(property, { ...RUNS, numRuns: 300 });
});

test('names that differ only past the limit on a workflow ID get different IDs within it', () => {
  const ending = fc.stringMatching(/^[a-z0-9]{1,10}$/);
  const property = fc.property(fc.uniqueArray(ending, { minLength: 2 }), (endings) => {
    const ids = endings.map((end) => workflowIdOf({ kind: 'Ingress', namespace: 'shop', name: 'a'.repeat(243) + end }));
    expect(new Set(ids).size).toBe(endings.length);
    expect(Math.max(...ids.map((id) => id.length))).toBeLessThanOrEqual(255);
  });
  fc.assert(property, { ...RUNS, numRuns: 200 });
});
