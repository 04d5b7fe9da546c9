import { asBody, asId, asList, type Body, type Change, type Kind } from './objects.js';

export type EtcdState = 'up' | 'down' | 'frozen';

export interface Entry {
  key: string;
  value: Body;
  createdIndex: number;
  modifiedIndex: number;
}

export interface Reference {
  kind: Kind;
  id: string;
}

const REFERENCE_FIELDS = [
  ['upstream_id', 'upstreams'],
  ['service_id', 'services'],
  ['plugin_config_id', 'plugin_configs'],
  ['group_id', 'consumer_groups'],
] as const;

/** The objects that must exist before this one is stored. */
export function referencesOf(body: Body | undefined): Reference[] {
  return REFERENCE_FIELDS.flatMap(([field, kind]) => {
    const id = asId(body?.[field]);
    return id === undefined ? [] : [{ kind, id }];
  });
}

/** A traffic split may name an upstream that is missing, but one that exists cannot be deleted from under it. */
function usedBy(body: Body | undefined): Reference[] {
  const rules = asList(asBody(asBody(body?.plugins)['traffic-split']).rules);
  const shares = rules.flatMap((rule) => asList(asBody(rule).weighted_upstreams));
  const ids = shares.flatMap((share) => asId(asBody(share).upstream_id) ?? []);
  return [...referencesOf(body), ...ids.map((id): Reference => ({ kind: 'upstreams', id }))];
}

/** Who uses each object, both by key. */
type Users = Map<string, Map<string, Reference>>;

/** The store that the gateways of one Admin API installation share. A write takes the same time however full it is. */
export class Etcd {
  private readonly kinds = new Map<Kind, Map<string, Entry>>();
  private readonly users: Users = new Map();
  private lag?: { users: Users; checksLeft: number };
  private revision = 0;
  private current: EtcdState = 'up';
  private waiting: (() => void)[] = [];

  constructor(private readonly onChange: (change: Change) => void) {}

  get state(): EtcdState {
    return this.current;
  }

  set state(state: EtcdState) {
    this.current = state;
    if (state !== 'frozen') for (const resume of this.waiting.splice(0)) resume();
  }

  async thawed(): Promise<void> {
    if (this.current === 'frozen') await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  /** In the order of creation. */
  entries(kind: Kind): Map<string, Entry> {
    const entries = this.kinds.get(kind) ?? new Map<string, Entry>();
    this.kinds.set(kind, entries);
    return entries;
  }

  write(kind: Kind, id: string, value: Body | undefined, by: Change['by']): void {
    const key = keyOf({ kind, id });
    const previous = this.entries(kind).get(id);
    const modifiedIndex = ++this.revision;
    if (value)
      this.entries(kind).set(id, { key, value, createdIndex: previous?.createdIndex ?? modifiedIndex, modifiedIndex });
    else this.entries(kind).delete(id);

    for (const used of usedBy(previous?.value).map(keyOf)) {
      this.users.get(used)?.delete(key);
      if (this.users.get(used)?.size === 0) this.users.delete(used);
    }
    for (const used of usedBy(value).map(keyOf)) {
      this.users.set(used, (this.users.get(used) ?? new Map<string, Reference>()).set(key, { kind, id }));
    }
    this.onChange({ kind, id, value, by });
  }

  /** The next `checks` in-use checks see the references of this moment, whatever is written meanwhile. */
  lagInUseCheck(checks: number): void {
    this.lag = { users: structuredClone(this.users), checksLeft: checks };
  }

  /** The in-use check: one object that is seen to refer to this one. */
  findUser(used: Reference): Reference | undefined {
    if (!REFERENCE_FIELDS.some(([, kind]) => kind === used.kind)) return undefined;
    const users = this.lag && this.lag.checksLeft-- > 0 ? this.lag.users : this.users;
    const [first] = users.get(keyOf(used))?.values() ?? [];
    return first;
  }
}

export function keyOf({ kind, id }: Reference): string {
  return `/apisix/${kind}/${id}`;
}
