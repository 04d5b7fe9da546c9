import { startEvenkeel } from '../sandbox/evenkeel.js';
import type { Service } from '../sandbox/service.js';
import { type Stack, startStack } from '../sandbox/stack.js';
import { EVENKEEL } from './figures.js';
import type { Options } from './options.js';

export const FLOOR = 'the floor';

/** A periodic sweep would land in whichever side's turn it happened to meet. */
export const NO_RESYNC = ['--resync-period', '1000h'];

/** Who does the work on a stack. */
export interface Contender {
  name: string;
  /** Unset for the floor, whose writes the benchmark makes itself. */
  start?: (stack: Stack) => Promise<Service[]>;
}

export interface Side {
  name: string;
  stack: Stack;
  processes: Service[];
}

export function evenkeel(name = EVENKEEL): Contender {
  return { name, start: async (stack) => [await startEvenkeel(stack, { args: NO_RESYNC })] };
}

export function stackOf(sides: Side[], name: string): Stack {
  const side = sides.find((each) => each.name === name);
  if (!side) throw new Error(`no side is called ${name}`);
  return side.stack;
}

/** Gives each contender a stack of its own, so that all stay warm and none sees another's objects. */
export async function withSides<T>(
  options: Options,
  crds: string[],
  contenders: (Contender | undefined | '')[],
  use: (sides: [Side, ...Side[]]) => Promise<T>,
): Promise<T> {
  const sides: Side[] = [];
  const measure = async (onCrash: (error: Error) => void): Promise<T> => {
    for (const { name, start } of contenders.flatMap((contender) => contender || [])) {
      const side: Side = { name, stack: await startStack({ crds, crdRoot: options.crds, onCrash }), processes: [] };
      sides.push(side);
      if (!name.startsWith(EVENKEEL)) await side.stack.temporalServer.kill();
      side.processes = (await start?.(side.stack)) ?? [];
    }
    const [first, ...others] = sides;
    if (!first) throw new Error('a benchmark needs a side');
    return use([first, ...others]);
  };
  try {
    // A side whose program has ended would otherwise only look slow.
    return await new Promise((resolve, reject) => void measure(reject).then(resolve, reject));
  } finally {
    await Promise.all(sides.map(({ stack }) => stack.stop()));
  }
}
