import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import { readdirSync } from 'node:fs';
import { builtinModules } from 'node:module';
import tseslint from 'typescript-eslint';

const LAYERS = ['rules', 'workflows', 'activities', 'clients', 'watcher', 'worker', 'cli', 'sandbox', 'bench', 'test'];

const IO_MODULES = ['fs', 'fs/*', 'http', 'https', 'http2', 'tls', 'dns', 'dgram', 'child_process', 'process'];

/** What a controller's rules may not take from the public surface, because it does I/O. */
const IO_NAMES = [
  'KubeClient',
  'LeaseLock',
  'exchange',
  'getEach',
  'listAll',
  'listNear',
  'log',
  'readByKey',
  'recordEvent',
];

/** Keeps a controller's code from other controllers and from the engine's private modules. */
function controller(name, files = '**', more = []) {
  const others = readdirSync(new URL('controllers', import.meta.url)).filter((other) => other !== name);
  const regex = `^(\\.\\./)+(api|engine|cli|sandbox|controllers|${others.join('|')})/|^evenkeel/(?!(engine|workflow)$)`;
  const message = 'A controller imports only its own folder, util/ and the public surface.';
  return {
    files: [`controllers/${name}/${files}/*.ts`],
    rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }, ...more] }] },
  };
}

/** Limits every folder of this name to importing `values` freely, and `types` with `import type` alone. */
function layer(name, { values = [], types = [], banned = [] }) {
  const patterns = LAYERS.filter((other) => other !== name && !values.includes(other)).map((other) => ({
    regex: `^\\.\\./(.+/)?${other}/`,
    allowTypeImports: types.includes(other),
    message: `${name}/ may not import this from ${other}/: see "Layout" in docs/architecture.md.`,
  }));
  return {
    files: [`${name}/**/*.ts`, `{engine,controllers/**}/${name}/**/*.ts`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [...patterns, ...banned] }] },
  };
}

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  {
    files: ['**/*.js'],
    languageOptions: { globals: { console: 'readonly', process: 'readonly', URL: 'readonly' } },
  },
  {
    files: ['**/*.ts'],
    ignores: ['test/**', 'template/**/*.test.ts', '*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/consistent-type-assertions': ['error', { assertionStyle: 'never' }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
    },
  },
  {
    files: ['test/**/*.ts', 'template/**/*.test.ts', '*.ts'],
    extends: [tseslint.configs.recommended],
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  layer('rules', {
    banned: [
      {
        group: [...IO_MODULES.map((name) => `node:${name}`), '@temporalio/*', '@kubernetes/*', '@azure/*'],
        message: 'Rules are pure: they do no I/O.',
      },
      { regex: '^evenkeel/engine$', importNames: IO_NAMES, message: 'Rules are pure: they do no I/O.' },
    ],
  }),
  readdirSync(new URL('controllers', import.meta.url)).map((name) => controller(name)),
  // The gateway's code serves every kind of owner, and learns of each only through its route source.
  controller('ingress', 'gateway/**', [{ regex: '/sources/', message: 'Use the route source.' }]),
  {
    files: ['{engine,util}/**/*.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '/controllers/|^evenkeel', message: 'Shared code knows no controller.' }] },
      ],
    },
  },
  layer('workflows', {
    values: ['rules'],
    types: ['activities'],
    banned: [
      { regex: '^evenkeel(/engine)?$', allowTypeImports: true, message: 'Use evenkeel/workflow.' },
      { group: ['node:*'], message: 'Workflow code runs in a sandbox without Node.' },
      { regex: `^(${builtinModules.join('|')})$`, message: 'Workflow code runs in a sandbox without Node.' },
    ],
  }),
  layer('activities', { values: ['rules', 'clients'] }),
  layer('clients', { values: ['rules'] }),
  layer('watcher', { values: ['rules', 'clients'] }),
  layer('worker', { values: ['rules', 'activities', 'clients', 'watcher'], types: ['workflows'] }),
  layer('cli', { values: ['rules', 'activities', 'clients', 'watcher', 'worker', 'sandbox'], types: ['workflows'] }),
  layer('sandbox', { values: ['rules', 'clients'] }),
);
