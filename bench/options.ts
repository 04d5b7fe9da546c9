import { Command, InvalidArgumentError } from 'commander';

export interface Options {
  only?: string[];
  rounds: number;
  /** Sizes are multiplied by this. */
  scale: number;
  results?: string;
  chart?: string;
  crds?: string;
  operator?: string;
  ingressController?: string;
  adc?: string[];
  capz?: string;
}

export function readOptions(suites: string[]): Options {
  return new Command('npm run bench --')
    .description('Measures Evenkeel beside its baselines. Each side has a sandbox of its own, and they take turns.')
    .option('--only <suites...>', `any of: ${suites.join(', ')}`)
    .option('--rounds <count>', 'rounds of each measurement', positive, 5)
    .option('--scale <factor>', 'shrinks every size, for a quick look', positive, 1)
    .option('--results <file>', 'JSON file to merge the figures into')
    .option('--chart <file>', 'SVG file to draw all the figures in')
    .option('--crds <folder>', 'laid out like sandbox/crds, with the upstream CRDs that the peers need')
    .option('--operator <path>', "External Secrets Operator's binary")
    .option('--ingress-controller <path>', "APISIX Ingress Controller's binary")
    .option('--adc <words...>', 'the command that runs ADC, its sidecar')
    .option('--capz <path>', "Cluster API Provider Azure's binary; see docs/performance.md first")
    .parse()
    .opts<Options>();
}

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0.');
  return Number(text);
}
