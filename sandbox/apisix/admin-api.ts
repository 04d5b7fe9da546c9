import { asRead, asWritten, listReply, withClearKey } from './admin-views.js';
import type { Backend } from './backend.js';
import { keyOf, referencesOf, type Etcd, type Reference } from './etcd.js';
import { failure, refuseIfTooLarge, syntaxError, unixTime, type AdminRequest, type Reply } from './messages.js';
import { asBody, asId, asKind, idOf, isBody, isCredential, type Body, type Kind, type Objects } from './objects.js';
import { answerValidation } from './validation/document.js';
import { checkObject } from './validation/object.js';
import { PLUGIN_NAMES } from './validation/plugin-names.js';
import { CREDENTIALS } from './validation/plugin-schemas.js';
import { allPluginSchemas, pluginSchema } from './validation/plugins.js';
import { Refusal } from './validation/refusal.js';
import type { Behaviour } from './version.js';

const NO_ETCD = 'has no healthy etcd endpoint available';
const UNAVAILABLE = failure(503, NO_ETCD);
const NOT_FOUND: Reply = { status: 404, body: { message: 'Key not found' } };

/** The Admin API of a gateway that keeps its objects in etcd. */
export class AdminApi implements Backend {
  readonly ready = true;
  readonly stored: Objects = (kind) => Array.from(this.etcd.entries(kind).values(), ({ value }) => value);
  readonly served = this.stored;

  constructor(
    private readonly etcd: Etcd,
    private readonly behaviour: Behaviour,
    private readonly hasStreamMode: boolean,
  ) {}

  async answer(request: AdminRequest): Promise<Reply> {
    const { method, segments, text, body } = request;
    const path = segments.join('/');
    if (method === 'POST' && path === 'configs/validate' && this.behaviour.validatesWithEtcd) {
      return answerValidation(request, this.stored, this.behaviour);
    }
    if (path === 'plugins/list') return { status: 200, body: PLUGIN_NAMES };
    if (path === 'plugins' && request.query.get('all') === 'true') return { status: 200, body: allPluginSchemas() };
    const plugin = /^(?:schema\/)?plugins\/([^/]+)$/.exec(path)?.[1];
    if (method === 'GET' && plugin) return schemaReply(plugin, request.query);
    const kind = asKind(segments[0]);
    if (!kind) return failure(404, `Unsupported resource type: ${segments[0] ?? ''}`);
    if (kind === 'stream_routes' && !this.hasStreamMode) {
      return failure(400, 'stream mode is disabled, can not add stream routes');
    }
    const tooLarge = refuseIfTooLarge(request);
    if (tooLarge) return tooLarge;
    if (text !== '' && body === undefined)
      return { status: 400, body: { error_msg: syntaxError(text), req_body: text } };

    await this.etcd.thawed();
    return { ...this.dispatch(kind, request), headers: { 'x-api-version': 'v3' } };
  }

  get(kind: Kind, id: string): Body | undefined {
    return this.etcd.entries(kind).get(id)?.value;
  }

  edit(kind: Kind, id: string, body?: Body): void {
    if (body ?? this.get(kind, id)) this.etcd.write(kind, id, body && this.stamp(kind, id, body), 'hand');
  }

  restart(): void {
    // Everything is in etcd, so nothing is lost.
  }

  private dispatch(kind: Kind, { method, segments, query, body }: AdminRequest): Reply {
    const [, id = '', ...field] = segments;
    const wholeId = segments.slice(1).join('/');
    try {
      if (method === 'PUT') return this.put(kind, wholeId, body);
      if (this.etcd.state === 'down') return UNAVAILABLE;
      if (method === 'GET') return this.read(kind, wholeId, query);
      if (method === 'PATCH') return this.patch({ kind, id }, field, body);
      if (method === 'DELETE') return this.delete({ kind, id: wholeId }, query.get('force') === 'true');
      return failure(405, `not supported \`${method}\` method for ${singular(kind)}`);
    } catch (error) {
      if (error instanceof Refusal) return failure(400, error.message);
      throw error;
    }
  }

  private read(kind: Kind, id: string, query: URLSearchParams): Reply {
    const entries = this.etcd.entries(kind);
    if (id === '' || (kind === 'consumers' && id.endsWith('/credentials'))) {
      const listed = [...entries].filter(([held]) => (id ? held.startsWith(`${id}/`) : !isCredential(kind, held)));
      return listReply(
        kind,
        listed.map(([, entry]) => entry),
        query,
        this.behaviour,
      );
    }
    const entry = entries.get(id);
    return entry ? { status: 200, body: asRead(kind, entry) } : NOT_FOUND;
  }

  private put(kind: Kind, pathId: string, body: unknown): Reply {
    if (!isBody(body)) throw new Refusal('missing configurations');
    const id = pathId || idOf(body);
    if (id === '') throw new Refusal(`missing ${singular(kind)} id`);
    const ownId = isCredential(kind, id) ? id.slice(id.lastIndexOf('/') + 1) : id;
    const isConsumer = kind === 'consumers' && id === ownId;
    if (isConsumer && ![undefined, id].includes(asId(body.username))) throw new Refusal('wrong username');
    if (![undefined, ownId].includes(asId(body.id))) throw new Refusal(`wrong ${singular(kind)} id`);
    const forbidden = ['create_time', 'update_time'].find((field) => field in body);
    if (forbidden && kind !== 'plugin_metadata') throw new Refusal(`the property is forbidden:  ${forbidden}`);
    return this.store({ kind, id }, isConsumer ? body : { ...body, id: ownId });
  }

  private patch({ kind, id }: Reference, field: string[], patch: unknown): Reply {
    const held = this.get(kind, id);
    if (!held) return NOT_FOUND;
    if (patch === undefined) throw new Refusal('missing new configuration');
    return this.store({ kind, id }, asBody(field.length > 0 ? replaceAt(held, field, patch) : merge(held, patch)));
  }

  private store({ kind, id }: Reference, sent: Body): Reply {
    const body = kind === 'upstreams' ? withClearKey(sent) : sent;
    const credential = isCredential(kind, id);
    const filled = checkObject(kind, credential ? { ...body, id } : body, this.stored, this.behaviour);
    for (const reference of referencesOf(body)) this.checkExists(reference);
    if (this.etcd.state === 'down') return UNAVAILABLE;
    const status = this.get(kind, id) ? 200 : 201;
    const value = this.stamp(kind, id, this.behaviour.storesDefaults && !credential ? filled : body);
    this.etcd.write(kind, id, value, 'api');
    return { status, body: { key: keyOf({ kind, id }), value: asWritten(kind, value) } };
  }

  /** With etcd down this is a 400 too, although the same body will be accepted later. */
  private checkExists({ kind, id }: Reference): void {
    const failed = `failed to fetch ${singular(kind)} info by ${singular(kind)} id [${id}]`;
    if (this.etcd.state === 'down') throw new Refusal(`${failed}: ${NO_ETCD}`);
    if (!this.get(kind, id)) throw new Refusal(`${failed}, response code: 404`);
  }

  private delete(target: Reference, force: boolean): Reply {
    const { kind, id } = target;
    if (id === '') throw new Refusal(`missing ${singular(kind)} id`);
    const user = force ? undefined : this.etcd.findUser(target);
    if (user) {
      const what = kind === 'services' ? 'service directly' : singular(kind);
      const isSplit = kind === 'upstreams' && 'traffic-split' in asBody(this.get(user.kind, user.id)?.plugins);
      const who = user.kind === 'stream_routes' ? 'stream_route' : singular(user.kind);
      throw new Refusal(
        `can not delete this ${what}, ${isSplit ? 'plugin in ' : ''}${who} [${user.id}] is still using it now`,
      );
    }
    if (!this.get(kind, id)) return NOT_FOUND;
    const consumers = kind === 'consumers' ? [...this.etcd.entries(kind).keys()] : [];
    const credentials = consumers.filter((held) => held.startsWith(`${id}/credentials/`));
    for (const each of [...credentials, id]) this.etcd.write(kind, each, undefined, 'api');
    return { status: 200, body: { deleted: '1', key: keyOf(target) } };
  }

  private stamp(kind: Kind, id: string, body: Body): Body {
    if (kind === 'plugin_metadata') return body;
    const now = unixTime();
    return { ...body, create_time: this.get(kind, id)?.create_time ?? now, update_time: now };
  }
}

function schemaReply(plugin: string, query: URLSearchParams): Reply {
  const subsystem = query.get('subsystem') ?? 'http';
  const schema = pluginSchema(plugin, subsystem === 'stream' ? 'stream_routes' : 'routes');
  if (!schema) return failure(404, `plugin not found in subsystem ${subsystem}`);
  if (query.get('schema_type') !== 'consumer') return { status: 200, body: schema };
  if (!Object.hasOwn(CREDENTIALS, plugin)) return failure(400, 'not found schema');
  return { status: 200, body: pluginSchema(plugin, 'consumers') };
}

function singular(kind: Kind): string {
  return kind.replace(/s$/, '').replace('_', ' ');
}

/** Maps merge, `null` removes, and anything else replaces. */
function merge(held: unknown, patch: unknown): unknown {
  if (!isBody(held) || !isBody(patch)) return patch;
  const merged = Object.keys({ ...held, ...patch }).map((key) => [
    key,
    key in patch ? merge(held[key], patch[key]) : held[key],
  ]);
  return Object.fromEntries(merged.filter(([, value]) => value !== null));
}

function replaceAt(held: unknown, [step, ...rest]: string[], value: unknown): unknown {
  return step === undefined ? value : { ...asBody(held), [step]: replaceAt(asBody(held)[step], rest, value) };
}
