import { Argument, type Command } from 'commander';

import type { Program } from '../../engine/worker/program.js';
import { addExamples } from '../command.js';
import { print } from '../terminal.js';

// Each script only passes the words so far to `__complete`, so none can fall behind the commands.
// A kind ends in a slash, and is completed without a space so that the name can follow.
const scriptsOf = (name: string): Record<string, string> => ({
  bash: `_${name}() {
  local IFS=$'\\n'
  COMPREPLY=($("\${COMP_WORDS[0]}" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  if [[ \${COMPREPLY[0]-} == */ ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _${name} ${name}`,
  zsh: `#compdef ${name}
_${name}() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -S '' -- \${(M)found:#*/}
  compadd -- \${found:#*/}
}
if [[ $funcstack[1] == _${name} ]]; then
  _${name}
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _${name} ${name}
fi`,
  fish: `function __${name}_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  $words[1] __complete -- $words[2..] "$current" 2>/dev/null
end
complete -c ${name} -f -a '(__${name}_complete)'
complete -c ${name} -F -n '__fish_prev_arg_in -f --filename --kubeconfig'`,
});

export function addCompletion(root: Command, program: Program): void {
  const scripts = scriptsOf(program.name);
  const command = root
    .command('completion')
    .summary('print a shell completion script')
    .description("Prints a script that completes commands, flags, kinds and the names of the cluster's objects.")
    .addArgument(new Argument('<shell>').choices(Object.keys(scripts)))
    .action((shell: string) => print(scripts[shell]?.split('\n') ?? []));
  addExamples(command, program, [
    'source <(evenkeel completion bash)',
    'source <(evenkeel completion zsh)',
    'evenkeel completion fish | source',
  ]);

  root
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action(async (words: string[]) => {
      const { complete } = await import('../complete.js');
      print(await complete(root, program.controllers, words));
    });
}
