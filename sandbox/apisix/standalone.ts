import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Backend } from './backend.js';
import { encodeJson, errorPage, failure, unixTime, type AdminRequest, type Reply } from './messages.js';
import { asBody, asList, idOf, isBody, KINDS, type Body, type Change, type Kind, type Objects } from './objects.js';
import { answerValidation, documentErrors, unreadableDocument } from './validation/document.js';
import type { Behaviour } from './version.js';

/** The largest document that fits the default 10 MiB of shared memory, beside the allocator's own tables. */
const DEFAULT_CAPACITY = 10_411_900;

/** About what the names and versions of the sections add to a document. */
const BOOKKEEPING = 500;

const SECTIONS = [...KINDS, 'plugins'] as const;
type Section = (typeof SECTIONS)[number];

/** One gateway in API-driven standalone mode: a single document, held in memory. */
export class Standalone implements Backend {
  ready = false;
  private document = new Map<Section, Body[]>();
  private versions = new Map<Section, number>();
  private loaded = new Map<Kind, Map<string, Body>>();
  private lastPut?: { digest: string; time: number };

  readonly stored: Objects = (kind) => this.document.get(kind) ?? [];
  readonly served: Objects = (kind) => this.loaded.get(kind)?.values() ?? [];

  constructor(
    private readonly behaviour: Behaviour,
    private readonly onChange: (change: Change) => void,
    private readonly capacity = DEFAULT_CAPACITY,
  ) {}

  answer(request: AdminRequest): Reply {
    const path = request.segments.join('/');
    if (request.method === 'POST' && path === 'configs/validate' && this.behaviour.validatesInStandalone) {
      return answerValidation(request, this.served, this.behaviour);
    }
    if (path === 'configs' && request.method === 'PUT') return this.put(request);
    if (path === 'configs' && request.method === 'HEAD') return { status: 200, headers: this.headers() };
    if (path === 'configs' && request.method === 'GET')
      return { status: 200, headers: this.headers(), body: this.read() };
    return errorPage(404, 'Not Found');
  }

  get(kind: Kind, id: string): Body | undefined {
    return this.document.get(kind)?.find((body) => idOf(body) === id);
  }

  /** As if someone had read the document, changed one object and sent it back under a digest of their own. */
  edit(kind: Kind, id: string, body?: Body): void {
    const items = [...this.stored(kind)];
    const index = items.findIndex((item) => idOf(item) === id);
    items.splice(index === -1 ? items.length : index, 1, ...(body ? [body] : []));
    this.lastPut = { digest: randomUUID(), time: unixTime() };
    this.replace([{ section: kind, items, version: this.versionOf(kind) + 1 }], 'hand');
  }

  restart(): void {
    this.replace(
      SECTIONS.map((section) => ({ section, items: [], version: 0 })),
      'restart',
    );
    this.forgetDocument();
    this.ready = false;
  }

  private get sections(): Section[] {
    return SECTIONS.filter((section) => section !== 'stream_routes' || this.behaviour.hasStreamSection);
  }

  private forgetDocument(): void {
    this.document.clear();
    this.versions.clear();
    this.lastPut = undefined;
  }

  private read(): Body {
    const document: Body = {};
    for (const section of this.sections) {
      document[`${section}_conf_version`] = this.versionOf(section);
      if (this.document.get(section)?.length) document[section] = asReturned(this.document.get(section));
    }
    if (!this.behaviour.hasDigest || !this.lastPut) return document;
    return { ...document, 'X-Digest': this.lastPut.digest, 'X-Last-Modified': this.lastPut.time };
  }

  private put(request: AdminRequest): Reply {
    const { body } = request;
    const digest = String(request.headers['x-digest'] ?? '');
    if (this.behaviour.hasDigest && digest === '') return failure(400, 'missing digest header');
    if (!isBody(body)) return unreadableDocument(request);
    if (this.behaviour.hasDigest && digest === this.lastPut?.digest) return { status: 204 };

    const sent = this.sections.map((section) => ({
      section,
      items: asList(body[section]).map(asBody),
      version: Number(body[`${section}_conf_version`] ?? this.versionOf(section) + 1),
    }));
    const changed = sent.filter(({ section, version }) => version !== this.versionOf(section));
    const problem = this.firstProblem(
      body,
      changed.map(({ section }) => section),
    );
    if (problem) return failure(400, problem);
    const behind = sent.find(({ section, version }) => version < this.versionOf(section))?.section;
    if (behind)
      return failure(400, `${behind}_conf_version must be greater than or equal to (${this.versionOf(behind)})`);

    const kept = sent.map((each) => (changed.includes(each) ? each.items : this.document.get(each.section)));
    if (Buffer.byteLength(encodeJson(kept)) + BOOKKEEPING > this.capacity) {
      // The old document is evicted to make room, in vain. What was loaded from it keeps serving.
      this.forgetDocument();
      return { status: 500, body: 'failed to save config to shared dict: no memory' };
    }
    this.lastPut = { digest, time: unixTime() };
    this.replace(changed, 'api');
    return { status: 202, headers: this.headers() };
  }

  /** Releases without the validate endpoint check only the kinds that change. */
  private firstProblem(document: Body, changed: Section[]): string | undefined {
    const kinds = KINDS.filter((kind) => this.behaviour.validatesInStandalone || changed.includes(kind));
    const [first] = documentErrors(document, this.served, this.behaviour, kinds);
    if (first?.index === undefined || !this.behaviour.locatesErrors) return first?.error;
    return `invalid ${first.resource_type} at index ${first.index}, err: ${first.error}`;
  }

  /** Changes are announced only once all are in place, so that no listener sees half a document. */
  private replace(sections: { section: Section; items: Body[]; version: number }[], by: Change['by']): void {
    this.ready = true;
    const changes = sections.flatMap(({ section, items, version }) => {
      this.document.set(section, items);
      this.versions.set(section, version);
      return section === 'plugins' ? [] : this.load(section, items, by);
    });
    for (const change of changes) this.onChange(change);
  }

  private load(kind: Kind, items: Body[], by: Change['by']): Change[] {
    const before = this.loaded.get(kind) ?? new Map<string, Body>();
    const after = new Map<string, Body>();
    for (const item of items) {
      const old = before.get(idOf(item));
      const looksUnchanged =
        by === 'api' && item.modifiedIndex !== undefined && item.modifiedIndex === old?.modifiedIndex;
      after.set(idOf(item), looksUnchanged ? old : item);
    }
    this.loaded.set(kind, after);
    return [...new Set([...before.keys(), ...after.keys()])]
      .filter((id) => !isDeepStrictEqual(before.get(id), after.get(id)))
      .map((id) => ({ kind, id, value: after.get(id), by }));
  }

  private versionOf(section: Section): number {
    return this.versions.get(section) ?? 0;
  }

  private headers(): Record<string, string> {
    if (!this.behaviour.hasDigest || !this.lastPut) return {};
    return { 'x-digest': this.lastPut.digest, 'x-last-modified': String(this.lastPut.time) };
  }
}

/** A read copies the document for encoding, which turns `null` into text and forgets that an empty table was an array. */
function asReturned(value: unknown): unknown {
  if (value === null) return 'userdata: NULL';
  if (Array.isArray(value)) return value.length > 0 ? value.map(asReturned) : {};
  if (!isBody(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, asReturned(item)]));
}
