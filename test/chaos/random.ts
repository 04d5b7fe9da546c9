import { createHash } from 'node:crypto';

/** A repeatable stream of choices. Each user takes its own, so that timing cannot change what another one draws. */
export class Random {
  #draws = 0;

  constructor(private readonly seed: string) {}

  fork(name: string | number) {
    return new Random(`${this.seed}/${name}`);
  }

  /** From 0 up to, but not including, 1. */
  fraction() {
    return createHash('sha256').update(`${this.seed}#${this.#draws++}`).digest().readUInt32BE() / 2 ** 32;
  }

  /** Both ends included. */
  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }

  /** Between `least` and `most` of the choices, in any order. */
  some<T>(choices: readonly T[], least: number, most: number): T[] {
    const left = [...choices];
    const length = Math.min(this.between(least, most), left.length);
    return Array.from({ length }, () => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
