import type { CommandDefinition } from '../../engine/worker/program.js';

export const init: CommandDefinition = {
  name: 'init',
  group: 'Other',
  argument: ['<name>', 'the new folder, whose last part also names the program'],
  summary: 'start a project with a controller of your own',
  description: 'Writes a small project: a controller that keeps a ConfigMap in selected namespaces, and its test.',
  flags: [],
  examples: ['evenkeel init platform-controllers'],
  // It reads no cluster, and the file system's errors name their cause.
  showsAnyError: true,
  action: async ([folder = '']) => (await import('../actions/init.js')).init(folder),
};
