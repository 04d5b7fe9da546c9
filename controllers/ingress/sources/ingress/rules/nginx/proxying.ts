import { compact, type Fields, type JsonObject, unlessEmpty } from '../../../../../../util/json.js';
import { accepted, refused } from '../../../../../../util/parsed.js';
import { ALLOWED_NAMESPACES } from '../../../../gateway/rules/route-contests.js';
import { refusedAt } from '../../../shared/rules/nodes.js';
import type { Cluster } from '../cluster.js';
import { readHeaders } from './objects.js';
import { mirrorHostOf } from './references.js';
import { headerEditsScript } from './scripts.js';
import { bytes, matching, oneOf, type Parser, type Values } from './values.js';
import { template } from './variables.js';

const DEFAULT_BODY_BYTES = 1024 ** 2;

/** The plugins, by name, that are the same for every path with a backend. */
export function readProxying(values: Values, cluster: Cluster): Fields {
  const isStreamed = values.read('proxy-request-buffering', oneOf('on', 'off')) === 'off';
  const edits = readHeaderEdits(values);
  return {
    'client-control': { max_body_size: values.read('proxy-body-size', bytes) ?? DEFAULT_BODY_BYTES },
    'request-id': { include_in_response: false },
    'proxy-control': isStreamed ? { request_buffering: false } : undefined,
    'proxy-mirror': readMirror(values, cluster),
    'serverless-post-function': edits && { phase: 'header_filter', functions: [headerEditsScript(edits)] },
  };
}

/** APISIX cannot be told to leave a `$` in a header alone. */
export function readCustomHeaders(values: Values, cluster: Cluster): Record<string, string> | undefined {
  const text = template(() => undefined);
  const headers = unlessEmpty(readHeaders(values, 'custom-headers', cluster, text));
  if (headers && values.text('auth-url') && values.text('auth-signin')) {
    values.refuse('custom-headers', 'cannot be honoured beside auth-signin', 'Have the backend set these headers.');
  }
  return headers;
}

const word = matching(/^[\w./:?&=%@-]+$/, 'plain text');

const pair: Parser<string[] | undefined> = (text) => {
  const words = text.split(/\s+/);
  if (text === 'off') return accepted(undefined);
  return words.length === 2 && words.every((each) => word(each).ok) ? accepted(words) : refused('is not two words');
};

function readHeaderEdits(values: Values): JsonObject | undefined {
  const [from = 'off', to = 'off'] = [values.read('proxy-redirect-from', word), values.read('proxy-redirect-to', word)];
  const domain = values.read('proxy-cookie-domain', pair);
  return unlessEmpty(
    compact({
      location: from === 'off' || from === 'default' || to === 'off' ? undefined : [from, to],
      path: values.read('proxy-cookie-path', pair),
      domain: domain?.map((name, index) => (index === 0 ? name.toLowerCase().replace(/^\./, '') : name)),
    }),
  );
}

const MIRROR_TARGET = /^(https?:\/\/[a-zA-Z\d.-]+(?::\d+)?)(\/[\w./~-]*?)?\/?(\$request_uri)?$/;

function readMirror(values: Values, cluster: Cluster): JsonObject | undefined {
  const text = values.read('mirror-target', matching(MIRROR_TARGET, 'a URL that may end in $request_uri'));
  const [, host, path, uri] = MIRROR_TARGET.exec(text ?? '') ?? [];
  if (host === undefined) return undefined;
  const { ingress } = values;
  if (refusedAt(ingress.metadata.namespace ?? '', mirrorHostOf(ingress), cluster) !== undefined) {
    const fix = `Have that Service's owner list this namespace in its annotation ${ALLOWED_NAMESPACES}.`;
    values.refuse('mirror-target', "leads to another namespace's Service, which does not allow that", fix);
    return undefined;
  }
  values.approximate('mirror-target', `GET ${values.url} is copied with its own Host, not the mirror's`);
  return path && path !== '/' ? { host, path, path_concat_mode: uri ? 'prefix' : 'replace' } : { host };
}
