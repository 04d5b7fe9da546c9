import type { Target } from 'evenkeel/engine';

import { sameJson } from '../../../../../util/json.js';
import type { Answer } from './answer.js';

export interface GatewayAnswer extends Answer {
  /** The GatewayProxy. */
  gateway: Target;
  /** The admin address that was read. Unset for a gateway that a plan takes to be empty. */
  address?: string;
}

export interface Explanation extends GatewayAnswer {
  /** The answers of this gateway's instances that differ, and of the other gateways that have a route. */
  others: GatewayAnswer[];
}

/**
 * A URL does not say which gateway it leads to, so this takes the one that knows most about its host.
 * @param unread Why some gateways or instances could not be asked.
 */
export function explanationOf(answers: readonly GatewayAnswer[], unread: readonly string[]): Explanation | undefined {
  const [best, ...rest] = answers.toSorted((a, b) => relevanceOf(b) - relevanceOf(a));
  if (!best) return undefined;
  const isOwn = ({ gateway }: GatewayAnswer) => sameJson(gateway, best.gateway);
  const gist = ({ status, route, backend, split }: Answer) => [status, route, backend, split];
  const others = rest.filter((other) => (isOwn(other) || other.route) && !sameJson(gist(other), gist(best)));
  const rivals = others.filter((other) => isOwn(other) || relevanceOf(other) === relevanceOf(best));
  const doubts = rivals.map((other) =>
    isOwn(other)
      ? `the instance at ${other.address ?? ''} answers otherwise`
      : `GatewayProxy ${other.gateway.namespace ?? ''}/${other.gateway.name} has a route too, and DNS decides which gateway is asked`,
  );

  const isOpen = rivals.some(({ status }) => status !== best.status) || (unread.length > 0 && !best.route);
  const unknown = [...new Set([...best.unknown, ...doubts, ...unread])];
  return { ...best, ...(isOpen && { status: null, message: 'the status cannot be told' }), unknown, others };
}

function relevanceOf({ route, nearMisses, certificate }: Answer): number {
  if (route?.host !== undefined) return 3;
  if (certificate || nearMisses.some((miss) => miss.route?.host !== undefined)) return 2;
  return route ? 1 : 0;
}
