import { packagePath } from '../../sandbox/paths.js';

/** The controllers import the package by its name. In a test that must be the source, or each class would exist twice. */
export const resolve = {
  alias: [
    { find: /^evenkeel$/, replacement: packagePath('api', 'index.ts') },
    { find: /^evenkeel\/(\w+)$/, replacement: packagePath('api', '$1.ts') },
  ],
};
