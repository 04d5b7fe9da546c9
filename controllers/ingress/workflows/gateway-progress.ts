import type { Problem } from 'evenkeel';
import type { ChangeSummary, WakeRequest } from 'evenkeel/engine';
import { blocked, converged, mergeSummaries, type Outcome, retrying, SWEEP_KIND, waiting } from 'evenkeel/workflow';

import type { Outage } from '../gateway/activities/open.js';
import type { Synced, SyncRequest } from '../gateway/activities/sync-gateway.js';
import { parseOwner } from '../gateway/rules/owner.js';
import { changedKey, type GatewayRequests, PROXY_KEY } from '../gateway/rules/scope.js';
import { firstOf } from '../gateway/rules/verdict.js';

/** How long after an endpoint answers again a write that it never answered may still land. */
const RECHECK_MS = 10_000;

const RACED: Problem = { reason: 'Conflict', message: 'an object changed while its status was written' };

/** What one pass tells the next. If it is lost with the run, the sweep finds what it would have. */
export interface GatewayMemory {
  /** Admin addresses that have missed writes. */
  behind: string[];
  /** When to compare everything again, in case a write that got no answer arrives late. Epoch milliseconds. */
  recheckAt?: number;
  /** What blocks the proxy. Of all owners, only a change of one in `heldOwners` can clear it. */
  blockedOn?: { problems: Problem[]; heldOwners: string[] };
}

/** One call of the sync step. */
export type SyncTask = Pick<SyncRequest, 'owners' | 'withProxy' | 'after'>;

/** What one pass over a gateway has left to do, and what it has learned. */
export class GatewayProgress {
  /** The admin addresses that were behind when the pass began. */
  readonly suspects: string[];
  hasStalePolicies: boolean;
  readonly #queue: SyncTask[] = [];
  /** By address. One that the last pass left behind has no problem until it has been probed. */
  readonly #behind: Map<string, Problem | undefined>;
  readonly #faults = new Map<string, Problem>();
  /** By the key that an owner asked under. */
  readonly #written = new Map<string, ChangeSummary>();
  readonly #displaced = new Set<string>();
  readonly #rewritten = new Set<string>();
  readonly #unfinished = new Map<string, Problem>();
  readonly #problems = new Map<string, Problem>();
  #isApplied = false;
  #isUncertain = false;
  #needsSweep = false;
  #heldOwners: string[] | undefined;
  #recheckAt: number | undefined;

  constructor(
    private readonly requests: GatewayRequests,
    { behind, recheckAt, blockedOn }: GatewayMemory,
    now: number,
  ) {
    this.suspects = [...new Set([...behind, ...requests.behind])];
    this.#behind = new Map(this.suspects.map((address) => [address, undefined]));
    const isRecheckDue = this.suspects.length === 0 && (recheckAt ?? Infinity) <= now;
    this.#recheckAt = isRecheckDue ? undefined : recheckAt;
    // A pass that no owner asked for is the blocked run's own retry.
    const mayBeCleared =
      requests.owners.length === 0 || requests.owners.some((owner) => blockedOn?.heldOwners.includes(owner));
    const withProxy = requests.proxy || (blockedOn !== undefined && mayBeCleared);
    if (requests.everything || isRecheckDue) this.add({});
    else if (withProxy || requests.owners.length > 0) this.add({ owners: requests.owners, withProxy });
    if (blockedOn && !withProxy && !requests.everything) this.#noteProblems(blockedOn.problems, blockedOn.heldOwners);
    this.hasStalePolicies = requests.policies;
  }

  /** The admin addresses that no step should wait for. They get everything once they answer. */
  get behind(): string[] {
    return [...this.#behind.keys()];
  }

  get awaited(): string[] {
    return [...this.requests.awaited.keys()];
  }

  writtenFor(key: string): ChangeSummary | undefined {
    return this.#written.get(key);
  }

  takeTask(): SyncTask | undefined {
    return this.#queue.shift();
  }

  noteProbe(outages: Outage[]): void {
    const back = this.suspects.filter((address) => !outages.some((outage) => outage.address === address));
    for (const address of back) this.#behind.delete(address);
    this.noteOutages(outages);
    if (back.length > 0) this.add({});
  }

  noteSync(task: SyncTask, result: Synced): void {
    this.noteOutages(result.outages);
    if (result.after) this.#queue.unshift({ ...task, after: result.after });
    this.#isApplied = result.isApplied;
    this.#needsSweep ||= result.needsSweep === true;
    this.hasStalePolicies ||= result.hasStalePolicies;
    for (const { owner, problem } of result.faults) this.#faults.set(owner, problem);
    for (const { owner, changes } of result.shares ?? []) {
      const key = this.requests.awaited.get(owner);
      if (key) this.#written.set(key, mergeSummaries(this.#written.get(key) ?? [], changes));
    }
    for (const owner of result.displaced) this.#displaced.add(owner);
    for (const owner of result.rewritten ?? []) this.#rewritten.add(owner);
    for (const { key, problem } of result.unfinished) this.#unfinished.set(key, problem ?? RACED);
    // A sync of everything replaces the problems that were remembered.
    if (result.heldOwners && task.after === undefined) this.#problems.clear();
    this.#noteProblems(
      result.problems,
      result.heldOwners === 'many' ? undefined : (result.heldOwners ?? this.#heldOwners),
    );
  }

  /** Wakes for the owners that have something new to report. One that waits for its verdict will hear anyway. */
  wakes(): WakeRequest[] {
    const keys = new Set([...(this.#needsSweep ? [] : this.#faults.keys()), ...this.#displaced, ...this.#rewritten]);
    for (const key of this.requests.awaited.keys()) keys.delete(key);
    const wakes = [...keys].map((key): WakeRequest => {
      const target = parseOwner(key);
      if (this.#displaced.has(key)) return { target, causes: ["a rival's certificate changed"] };
      if (!this.#faults.has(key)) return { target, causes: ['a rival changed'], only: 'ifOpen' };
      return { target, causes: ["its gateway's run found a fault"], only: 'ifUntroubled' };
    });
    const sweep = {
      target: { kind: SWEEP_KIND, name: 'ingress' },
      causes: ["a gateway's run has news for many others"],
    };
    return this.#needsSweep ? [...wakes, sweep] : wakes;
  }

  /** One endpoint that took an owner is enough. If none did, those who wait get the outcome of the whole pass. */
  verdicts(): Map<string, Outcome> {
    const verdicts = new Map<string, Outcome>();
    for (const [owner, key] of this.#isApplied ? this.requests.awaited : []) {
      const [fault, unfinished] = [this.#faults.get(owner), this.#unfinished.get(owner)];
      if (fault) verdicts.set(key, blocked(fault));
      else
        verdicts.set(key, unfinished && unfinished !== RACED ? retrying(unfinished) : converged('applied', 'Applied'));
    }
    return verdicts;
  }

  /** The keys that stay in scope. */
  unfinishedKeys(): string[] {
    const keys = [...this.#unfinished.keys()].map((key) => (key ? changedKey(key) : PROXY_KEY));
    return this.#problems.size > 0 && !this.#heldOwners ? [PROXY_KEY, ...keys] : keys;
  }

  memory(now: number): GatewayMemory {
    const [problems, heldOwners] = [[...this.#problems.values()], this.#heldOwners];
    const blockedOn = problems.length > 0 && heldOwners ? { problems, heldOwners } : undefined;
    return { behind: this.behind, recheckAt: this.#nextRecheck(now), blockedOn };
  }

  outcome(now: number): Outcome {
    const outage = firstOf([...this.#behind.values()].filter((problem) => problem !== undefined));
    const unfinished = [...this.#unfinished.values()];
    const passing = outage ?? firstOf(unfinished.filter((problem) => problem !== RACED));
    if (passing) return retrying(passing);
    if (unfinished.length > 0) return waiting(RACED, 1);

    const recheckAt = this.#nextRecheck(now);
    const waitMs = recheckAt === undefined ? undefined : recheckAt - now;
    const problem = firstOf([...this.#problems.values()]);
    if (problem) return blocked(problem, waitMs);
    if (waitMs === undefined) return converged('the gateway holds what the cluster asks for');
    return waiting(
      { reason: 'Confirming', message: 'a write got no answer, so the gateway is compared once more' },
      waitMs,
    );
  }

  #noteProblems(problems: Problem[], heldOwners: string[] | undefined): void {
    for (const problem of problems) this.#problems.set(problem.message, problem);
    this.#heldOwners = heldOwners;
  }

  #nextRecheck(now: number): number | undefined {
    const wasDown = this.#recheckAt !== undefined && this.suspects.length > 0;
    return this.#isUncertain || wasDown ? now + RECHECK_MS : this.#recheckAt;
  }

  noteOutages(outages: Outage[]): void {
    for (const { address, problem, isUncertain = false } of outages) {
      this.#behind.set(address, problem);
      this.#isUncertain ||= isUncertain;
    }
  }

  /** Merges into a task that has not begun. */
  add(task: SyncTask): void {
    const pending = this.#queue.find(({ after }) => after === undefined);
    if (!pending) this.#queue.push(task);
    else pending.owners = pending.owners && task.owners && [...new Set([...pending.owners, ...task.owners])];
  }
}
