import { Fault } from 'evenkeel';
import { type FaultReport, reportOf, type Secret } from 'evenkeel/engine';
import { LRUCache } from 'lru-cache';

import { digestOf } from '../../../util/digest.js';
import type { AzureClient, Lookup } from '../clients/client.js';
import { lastWrittenAt, storedClientId } from '../rules/secret.js';

/** It is short, because an identity that is recreated under the same name has a new client ID. */
const ANSWER_TTL_MS = 30_000;

export type AskAzure = AzureClient['clientIdOf'];

/**
 * Caches client IDs within one process. Pools with the same identity share one request and its answer, and all of them
 * respect a `Retry-After`. The key includes the credential, so no pool learns what its own credential may not read.
 */
export class ClientIds {
  readonly #answers = new LRUCache<string, { clientId: string; askedAt: number }>({ max: 10_000, ttl: ANSWER_TTL_MS });
  readonly #throttles = new LRUCache<string, { report: FaultReport; until: number }>({ max: 10_000 });
  readonly #inFlight = new Map<string, Promise<string>>();

  constructor(private readonly ask: AskAzure) {}

  /** Returns a cached answer, unless the Secret has since been given another one by a worker that may know better. */
  cached(lookup: Lookup, existing: Secret | undefined): string | undefined {
    const answer = this.#answers.get(digestOf(lookup));
    if (!answer || !existing) return answer?.clientId;
    const isContradicted = (storedClientId(existing) ?? answer.clientId) !== answer.clientId;
    return isContradicted && lastWrittenAt(existing) >= answer.askedAt ? undefined : answer.clientId;
  }

  async lookUp(lookup: Lookup, existing: Secret | undefined): Promise<string> {
    const key = digestOf(lookup);
    const known = this.cached(lookup, existing) ?? this.#inFlight.get(key);
    if (known !== undefined) return known;

    const request = this.#request(key, lookup).finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, request);
    return request;
  }

  async #request(key: string, lookup: Lookup): Promise<string> {
    const askedAt = Date.now();
    const throttle = this.#throttles.get(key);
    if (throttle && throttle.until > askedAt) {
      throw new Fault({ ...throttle.report, retryAfterMs: throttle.until - askedAt });
    }
    try {
      const clientId = await this.ask(lookup);
      this.#answers.set(key, { clientId, askedAt });
      return clientId;
    } catch (error) {
      const report = reportOf(error);
      if (!report.lasting && report.retryAfterMs) {
        this.#throttles.set(key, { report, until: Date.now() + report.retryAfterMs });
      }
      throw error;
    }
  }
}
