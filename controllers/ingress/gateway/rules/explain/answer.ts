import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

import type { Target } from '../../../../../engine/rules/kubernetes/ref.js';
import { labelledBackend } from '../backend.js';
import type { Holdings } from '../objects.js';
import { asBody, asId, type Body, oneOrMany, type RoutingObjects } from '../routing/bodies.js';
import {
  type Candidate,
  candidatesFor,
  type Destination,
  destinationOf,
  findCertificate,
  type UpstreamNode,
} from '../routing/router.js';
import { normalise, type Traffic } from '../routing/traffic.js';
import { nearMisses, wildcardMisses } from './near-misses.js';
import { type PluginEffect, runPlugins } from './plugins.js';

const MOST_NEAR_MISSES = 10;

export interface Question extends Traffic {
  /** The name that the client gives in a TLS handshake. Unset for plain HTTP. */
  serverName?: string;
}

export interface RouteSummary {
  id: string;
  name?: string;
  /** Unset for a route that takes every host. */
  host?: string;
  uri: string;
}

/** What one gateway does with a request. It holds no secret value, and is the JSON of `evenkeel explain`. */
export interface Answer {
  /** 200 if the request reaches a backend. `null` if it cannot be told, or if the handshake fails. */
  status: number | null;
  message: string;
  /** What made the route. */
  object: Target | null;
  route: RouteSummary | null;
  /** Unset for plain HTTP. */
  certificate?: { id: string; object: Target | null; serverNames: string[]; expires?: string; problem?: string } | null;
  plugins: PluginEffect[];
  backend: { service?: string; port?: string | number; nodes: (UpstreamNode & { pod?: string })[] } | null;
  nearMisses: { object: Target | null; route: RouteSummary | null; why: string }[];
  /** What could not be told. */
  unknown: string[];
}

export function answerFrom(held: Holdings, question: Question, now: number): Answer {
  const objects: RoutingObjects = (kind) => held[kind].values();
  const request = normalise(question);
  const candidates = request.isMalformed ? [] : candidatesFor(objects, request);
  const winner = candidates.find(({ holds, doubt }) => holds && !doubt) ?? candidates.find(({ doubt }) => doubt);
  const destination = destinationOf(objects, winner?.route);
  const upstream = held.upstreams.get(asId(destination.upstream?.id) ?? '') ?? {};
  const backend = labelledBackend(upstream);

  const global = Object.fromEntries(
    [...objects('global_rules')].flatMap((rule) => Object.entries(asBody(rule.plugins))),
  );
  const { effects, status, decider } = runPlugins({ global, route: destination.plugins }, request, destination.status);
  const ssl =
    question.serverName === undefined || isIP(question.serverName)
      ? undefined
      : findCertificate(objects, question.serverName);
  const unknown = [
    ...doubtsAbout(winner, candidates),
    ...(ssl?.client ? ['the certificate asks clients for one of their own'] : []),
    ...(destination.upstream?.service_name ? ['the nodes come from service discovery'] : []),
    ...(decider?.effect === 'unknown' ? [`plugin ${decider.name} ${decider.says}`] : []),
  ];

  const outcome = (): Pick<Answer, 'status' | 'message'> => {
    if (question.serverName !== undefined && !ssl)
      return {
        status: null,
        message: `the TLS handshake fails: the gateway has no certificate for ${question.serverName}`,
      };
    if (request.isMalformed) return { status: 400, message: 'the path is malformed, or leads above the root' };
    if (unknown.length > 0) return { status: null, message: 'the status cannot be told' };
    return { status, message: decider ? `plugin ${decider.name}: ${decider.says}` : messageOf(destination) };
  };
  return {
    ...outcome(),
    object: objectOf(winner?.route),
    route: winner ? summaryOf(winner) : null,
    ...(question.serverName !== undefined && {
      certificate: ssl ? certificateOf(ssl, question.serverName, now) : null,
    }),
    plugins: effects,
    backend: destination.upstream
      ? { service: backend?.service, port: backend?.port.number ?? backend?.port.name, nodes: destination.nodes }
      : null,
    nearMisses: [...nearMisses(candidates, winner, request), ...(winner?.host ? [] : wildcardMisses(objects, question))]
      .slice(0, MOST_NEAR_MISSES)
      .map(({ candidate, why }) => ({ object: objectOf(candidate.route), route: summaryOf(candidate), why })),
    unknown,
  };
}

/** A route that may match and is tried no later than the winner could take the request. So could one that ties. */
function doubtsAbout(winner: Candidate | undefined, candidates: readonly Candidate[]): string[] {
  if (!winner) return [];
  const nameOf = (candidate: Candidate) => summaryOf(candidate).name ?? summaryOf(candidate).id;
  const isLevel = ({ rank }: Candidate) => rank.join() === winner.rank.join();
  const rivals = candidates.filter((each, index) => index <= candidates.indexOf(winner) || isLevel(each));
  const doubts = rivals.flatMap((each) => {
    if (each.doubt) return `whether route ${nameOf(each)} matches depends on ${each.doubt}`;
    return each.holds && each.route !== winner.route
      ? `route ${nameOf(each)} ties, and the gateway takes the one that it loaded first`
      : [];
  });
  return [...new Set(doubts)];
}

function messageOf({ status, route, upstream }: Destination): string {
  if (status === 200) return 'the request reaches its backend';
  if (!route) return 'no route matches';
  return upstream ? 'its backend has no ready pod' : 'something that the route refers to is missing from the gateway';
}

function summaryOf({ route, host, uri }: Candidate): RouteSummary {
  return { id: asId(route.id) ?? '', name: asId(route.name), host, uri };
}

/** Any controller that labels its objects as we do is believed. */
function objectOf(body: Body | undefined): Target | null {
  const [kind, namespace, name] = ['kind', 'namespace', 'name'].map((key) => asId(asBody(body?.labels)[`k8s/${key}`]));
  return kind && name ? { kind, namespace, name } : null;
}

function certificateOf(ssl: Body, serverName: string, now: number): Answer['certificate'] {
  const summary = { id: asId(ssl.id) ?? '', object: objectOf(ssl), serverNames: oneOrMany(ssl, 'sni') };
  let certificate: X509Certificate;
  try {
    certificate = new X509Certificate(String(ssl.cert));
  } catch {
    // The gateway also takes a reference to a secret manager in place of the text.
    return summary;
  }
  const problems = [
    Date.parse(certificate.validTo) < now && 'it has expired',
    Date.parse(certificate.validFrom) > now && 'it is not valid yet',
    !certificate.checkHost(serverName, { subject: 'never' }) && `it does not cover ${serverName}`,
  ];
  return {
    ...summary,
    expires: new Date(certificate.validTo).toISOString(),
    problem: problems.find((problem) => problem !== false),
  };
}
