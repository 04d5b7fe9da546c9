import { EDITS, firstWorld, mend, park } from './edits.js';
import { type Fault, FAULTS } from './faults/index.js';
import { anyMeddling, type Meddling } from './meddling.js';
import { Random } from './random.js';
import type { World } from './world.js';

export const TOPOLOGIES = {
  'one replica': ['all'],
  'two replicas': ['all', 'all'],
  'a watcher and two workers': ['watcher', 'worker', 'worker'],
};

export type Step = { atMs: number } & ({ text: string; world: World } | Meddling);

export interface Strike {
  atMs: number;
  forMs: number;
  fault: Fault;
  random: Random;
}

/** All that a seed decides. How its steps fall among the product's own is up to the machine. */
export interface Script {
  seed: number;
  topology: keyof typeof TOPOLOGIES;
  first: World;
  /** Follows the first convergence, before any fault. */
  parked: World;
  steps: Step[];
  strikes: Strike[];
  /**
   * Short only if some fault is one that nothing but the sweep repairs. Otherwise no periodic sweep comes, since it
   * would cover for a lost wake.
   */
  resyncPeriod: string;
}

const EDITING_MS = 10_000;

/** @param only Replaces the seed's own choice of faults. */
export function scriptOf(seed: number, run: string, only?: Fault[]): Script {
  const random = new Random(String(seed));
  // Every fault has its turn, so that a range of seeds leaves none out. The slow ones come at no other time.
  const own = FAULTS[(seed - 1) % FAULTS.length];
  // Any other fault would excuse late traffic, so one that tests its bound gets only company that does not.
  const company = FAULTS.filter(({ isSlow, traffic }) => !isSlow && (own.traffic !== 'tested' || traffic === 'spared'));
  const faults = only ?? [...new Set([own, ...random.fork('faults').some(company, 2, 4)])];
  const strikes = faults.map((fault) => {
    const choices = random.fork(fault.name);
    const forMs = fault.forMs ?? choices.between(2000, 6000);
    return { atMs: choices.between(0, Math.max(2000, EDITING_MS - forMs)), forMs, fault, random: choices };
  });
  const topology = faults.some(({ needsPeer }) => needsPeer)
    ? 'two replicas'
    : random.pick(['one replica', 'one replica', 'two replicas', 'a watcher and two workers'] as const);
  return scriptWith({ seed, topology, strikes }, editsOf(run, random.fork('edits'), EDITING_MS, 300));
}

/** One process that is never restarted, under an edit a second and a fault every 20 s. */
export function soakScript(seed: number, run: string, lengthMs: number): Script {
  const random = new Random(`soak ${seed}`);
  const faults = FAULTS.filter(({ isSlow, restartsProduct, needsPeer }) => !isSlow && !restartsProduct && !needsPeer);
  const strikes = Array.from({ length: Math.floor(lengthMs / 20_000) }, (_, index) => {
    const fault = faults[(seed + index * 7) % faults.length];
    return {
      atMs: index * 20_000,
      forMs: fault.forMs ?? random.between(2000, 7000),
      fault,
      random: random.fork(index),
    };
  });
  return scriptWith({ seed, topology: 'one replica', strikes }, editsOf(run, random.fork('edits'), lengthMs, 1000));
}

function scriptWith(
  choices: Pick<Script, 'seed' | 'topology' | 'strikes'>,
  edits: Pick<Script, 'first' | 'parked' | 'steps'>,
) {
  const needsSweep = choices.strikes.some(({ fault }) => fault.needsSweep);
  return { ...choices, ...edits, resyncPeriod: needsSweep ? '15s' : '8760h' };
}

function editsOf(run: string, random: Random, lengthMs: number, meanGapMs: number) {
  const first = firstWorld(run, random);
  const steps: Step[] = [];
  const parked = structuredClone(first);
  park(parked);
  let world = parked;
  const edit = (atMs: number, change: (next: World) => string) => {
    world = structuredClone(world);
    steps.push({ atMs, text: change(world), world });
  };
  // Some edits come in bursts, and so land in the middle of the pass that the one before began.
  const gap = () => (random.chance(0.3) ? random.between(0, 60) : random.between(0, 2.8 * meanGapMs));
  for (let atMs = 0; atMs < lengthMs; atMs += gap()) {
    if (random.chance(0.15)) steps.push({ atMs, ...anyMeddling(world, random) });
    else edit(atMs, (next) => random.pick(EDITS)(next, random));
  }
  // Slips and invalid objects last for less than the traffic's bound, so they are mended only once it has caught up.
  const act: Meddling['act'] = (scene) => scene.replacePod().then(() => scene.traffic.caughtUp());
  steps.push({ atMs: lengthMs, text: 'replace a pod, and wait for every route to follow', act });
  edit(lengthMs, mend);
  return { first, parked, steps };
}
