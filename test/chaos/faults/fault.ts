import { setTimeout as sleep } from 'node:timers/promises';

import type { Random } from '../random.js';
import type { Scene, Tap } from '../scene.js';

/** How long the product has to recover once a fault is over. */
export const RECOVERY_MS = 30_000;

export interface Occasion {
  scene: Scene;
  random: Random;
  forMs: number;
}

export interface Fault {
  name: string;
  /** Faults in one lane would undo each other, so they take turns. */
  lane?: 'product' | 'temporal' | 'api server' | 'gateway';
  /** @default 2 to 6 s */
  forMs?: number;
  /** It can lose a wake or make a write late, which only the next sweep repairs. */
  needsSweep?: boolean;
  /** It can make a write late, which the product must repair without a sweep. */
  isDisorderly?: boolean;
  /**
   * `spared`: it is no excuse for late traffic. `tested`: the same, and it replaces pods and allows what is due itself.
   * Any other fault may hold traffic up until the product has had time to recover.
   */
  traffic?: 'spared' | 'tested';
  /** It needs a second replica, to take over from the one that it strikes. */
  needsPeer?: boolean;
  /** @default RECOVERY_MS */
  recoveryMs?: number;
  /** It takes long, or needs a seed to itself, so it comes only when it has its turn. */
  isSlow?: boolean;
  restartsProduct?: boolean;
  /** Settles once the fault is over, with the number of requests, runs, objects or processes that it struck. */
  strike: (occasion: Occasion) => Promise<number>;
}

export async function tapping(scene: Scene, forMs: number, tap: Tap) {
  scene.taps.add(tap);
  await sleep(forMs);
  scene.taps.delete(tap);
}

/** Waits until the product is in the middle of a pass, as one of its next writes shows, or until the time is up. */
export async function midPass({ scene, random }: Occasion, limitMs = 3000) {
  let writesLeft = random.between(1, 4);
  let finish = () => {};
  const count = (method: string) => void (method !== 'GET' && method !== 'HEAD' && --writesLeft === 0 && finish());
  const tap: Tap = ({ method }) => count(method);
  scene.taps.add(tap);
  const stops = Object.values(scene.gateways).map((gateway) => gateway.onRequest(({ method }) => count(method)));
  await Promise.race([new Promise<void>((resolve) => (finish = resolve)), sleep(limitMs)]);
  scene.taps.delete(tap);
  for (const stop of stops) stop();
}
