import { Argument, type Command } from 'commander';

import { addExamples } from '../options.js';
import { print } from '../terminal.js';

// Each script only passes the words so far to `__complete`, so none can fall behind the commands.
// A kind ends in a slash, and is completed without a space so that the name can follow.
const SCRIPTS: Record<string, string> = {
  bash: `_evenkeel() {
  local IFS=$'\\n'
  COMPREPLY=($("\${COMP_WORDS[0]}" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  if [[ \${COMPREPLY[0]-} == */ ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _evenkeel evenkeel`,
  zsh: `#compdef evenkeel
_evenkeel() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -S '' -- \${(M)found:#*/}
  compadd -- \${found:#*/}
}
if [[ $funcstack[1] == _evenkeel ]]; then
  _evenkeel
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _evenkeel evenkeel
fi`,
  fish: `function __evenkeel_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  $words[1] __complete -- $words[2..] "$current" 2>/dev/null
end
complete -c evenkeel -f -a '(__evenkeel_complete)'
complete -c evenkeel -F -n '__fish_prev_arg_in -f --filename --kubeconfig'`,
};

export function register(program: Command): void {
  const command = program
    .command('completion')
    .summary('print a shell completion script')
    .description("Prints a script that completes commands, flags, kinds and the names of the cluster's objects.")
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: string) => print(SCRIPTS[shell]?.split('\n') ?? []));
  addExamples(
    command,
    'source <(evenkeel completion bash)',
    'source <(evenkeel completion zsh)',
    'evenkeel completion fish | source',
  );

  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action(async (words: string[]) => print(await (await import('../complete.js')).complete(program, words)));
}
