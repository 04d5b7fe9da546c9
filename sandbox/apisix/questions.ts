import { failure, type Reply } from './messages.js';
import { idOf, KINDS, type Body, type Objects } from './objects.js';
import { findCertificate, findDestination } from '../../controllers/ingress/gateway/rules/routing/router.js';

export const QUESTIONS_PATH = '/stand-in/';

/** Paths that no real APISIX has, for a person with curl. They need no key, so they show names and no plugin's config. */
export function answerQuestion({ pathname, searchParams }: URL, objects: Objects): Reply {
  const parameter = (name: string) => searchParams.get(name) ?? undefined;
  switch (pathname.slice(QUESTIONS_PATH.length)) {
    case 'route': {
      const headers = searchParams.getAll('header').map((line): [string, string] => {
        const [name = '', ...value] = line.split(':');
        return [name, value.join(':').trim()];
      });
      const { status, route, upstream, nodes, plugins } = findDestination(objects, {
        host: parameter('host'),
        path: parameter('path'),
        method: parameter('method'),
        headers: Object.fromEntries(headers),
      });
      return readable({
        status,
        route: identify(route),
        upstream: identify(upstream),
        nodes,
        plugins: Object.keys(plugins),
      });
    }
    case 'certificate':
      return readable({ certificate: identify(findCertificate(objects, parameter('sni') ?? '')) });
    case 'objects': {
      const held = KINDS.map((kind) => [kind, [...objects(kind)].map(identify)] as const);
      return readable(Object.fromEntries(held.filter(([, items]) => items.length > 0)));
    }
    default:
      return failure(
        404,
        'The stand-in answers /stand-in/route?host=&path=, /stand-in/certificate?sni= and /stand-in/objects',
      );
  }
}

function identify(body: Body | undefined): Body | null {
  return body ? { id: idOf(body), name: body.name, hosts: body.hosts, uris: body.uris, snis: body.snis } : null;
}

function readable(body: Body): Reply {
  return { status: 200, body: `${JSON.stringify(body, null, 2)}\n` };
}
