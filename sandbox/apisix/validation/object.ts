import { createPrivateKey, X509Certificate } from 'node:crypto';
import { asBody, asList, idOf, isCredential, type Body, type Kind, type Objects } from '../objects.js';
import { varsProblem } from '../../../controllers/ingress/gateway/rules/routing/vars.js';
import type { Behaviour } from '../version.js';
import { checkPluginMetadata, checkPlugins } from './plugins.js';
import { conform, Refusal } from './refusal.js';
import { CREDENTIAL, RESOURCES } from './resources.js';

const HASH_VARIABLES =
  /^(uri|request_uri|query_string|host|hostname|server_name|server_addr|remote_addr|remote_port|mqtt_client_id|arg_[\w-]+)$/;

/** The field by which each login plugin finds its consumer. */
const IDENTIFYING_FIELDS = {
  'key-auth': 'key',
  'basic-auth': 'username',
  'jwt-auth': 'key',
  'hmac-auth': 'key_id',
  'ldap-auth': 'user_dn',
};

/**
 * Everything APISIX checks about one object, apart from its references. Gives the object with its defaults filled in,
 * or throws a {@link Refusal}.
 */
export function checkObject(kind: Kind, body: Body, stored: Objects, behaviour: Behaviour): Body {
  const id = idOf(body);
  const filled = conform(isCredential(kind, id) ? CREDENTIAL : RESOURCES[kind], body, 'invalid configuration: ');
  if (kind === 'plugin_metadata') return checkPluginMetadata(id, body);
  if (kind === 'protos' || kind === 'secrets') return filled;

  if (kind === 'ssls') checkCertificate(filled);
  if (kind === 'upstreams') checkUpstream(filled, 'invalid configuration: ');
  if (filled.upstream) checkUpstream(asBody(filled.upstream), '');
  if (filled.plugins) filled.plugins = checkPlugins(filled.plugins, kind);
  if (kind === 'consumers' && behaviour.refusesDuplicateCredentials) checkCredentialsAreFree(filled, stored);
  if (kind === 'global_rules') checkPluginsAreFree(filled, stored);
  const problem = varsProblem(asList(filled.vars));
  if (problem) throw new Refusal(`failed to validate the 'vars' expression: ${problem}`);
  return filled;
}

function checkUpstream(upstream: Body, prefix: string): void {
  const hosts = asList(upstream.nodes).map((node) => String(asBody(node).host));
  if (hosts.some((host) => host.includes(':') && !host.startsWith('['))) {
    throw new Refusal(`${prefix}IPv6 address must be enclosed with '[' and ']'`);
  }
  if (upstream.pass_host === 'rewrite' && !upstream.upstream_host) {
    throw new Refusal("`upstream_host` can't be empty when `pass_host` is `rewrite`");
  }
  const { client_cert: cert, client_key: key } = asBody(upstream.tls);
  if (cert !== undefined) checkPem(cert, key);
  if (upstream.type !== 'chash' || upstream.hash_on === 'consumer') return;
  if (typeof upstream.key !== 'string') throw new Refusal('missing key');
  if (upstream.hash_on === 'vars' && !HASH_VARIABLES.test(upstream.key)) {
    throw new Refusal(
      `invalid configuration: failed to match pattern "${HASH_VARIABLES.source}" with "${upstream.key}"`,
    );
  }
}

function checkCertificate({ cert, key, client }: Body): void {
  checkPem(cert, key);
  if (client) parseCertificate(asBody(client).ca, 'failed to validate client_cert: ');
}

function parseCertificate(cert: unknown, prefix: string): void {
  try {
    new X509Certificate(String(cert));
  } catch {
    throw new Refusal(`${prefix}failed to parse cert: PEM_read_bio_X509_AUX() failed`);
  }
}

/** Each half must parse. Whether they belong together is not checked, here as in APISIX. */
function checkPem(cert: unknown, key: unknown): void {
  parseCertificate(cert, '');
  try {
    createPrivateKey(String(key));
  } catch {
    throw new Refusal('failed to parse key: PEM_read_bio_PrivateKey() failed');
  }
}

function checkPluginsAreFree(rule: Body, stored: Objects): void {
  for (const other of stored('global_rules')) {
    if (idOf(other) === idOf(rule)) continue;
    const taken = Object.keys(asBody(rule.plugins)).find((name) => name in asBody(other.plugins));
    if (taken) throw new Refusal(`plugin '${taken}' already exists in global rule with id '${idOf(other)}'`);
  }
}

/** The gateway asks the consumers that it serves, so it refuses a document that moves a credential to another one. */
function checkCredentialsAreFree(consumer: Body, stored: Objects): void {
  const usernameOf = (body: Body) => idOf(body).replace(/\/.*/, '');
  for (const [plugin, field] of Object.entries(IDENTIFYING_FIELDS)) {
    const valueOf = (body: Body) => asBody(asBody(body.plugins)[plugin])[field];
    const value = valueOf(consumer);
    if (value === undefined) continue;
    const holder = [...stored('consumers')].findLast((other) => valueOf(other) === value);
    if (holder && usernameOf(holder) !== usernameOf(consumer)) {
      throw new Refusal(`duplicate ${field} of plugin ${plugin} found with consumer: ${usernameOf(holder)}`);
    }
  }
}
