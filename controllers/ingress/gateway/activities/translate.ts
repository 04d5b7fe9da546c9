import type { GatewayReader } from '../clients/endpoint.js';
import { oldestFirst } from '../../../../engine/rules/collections.js';
import type { Problem } from '../../../../engine/rules/fault.js';
import { pauseOf } from '../../../../engine/rules/pause.js';
import type { OurClasses } from '../rules/classes.js';
import type { Intent } from '../rules/decide.js';
import type { Following } from '../rules/keep-routes.js';
import { isOnItsWayOut } from '../rules/membership.js';
import { ownerKey, parseOwner } from '../rules/owner.js';
import type { SourceObject } from '../rules/source.js';
import type { StatusChange } from '../rules/translation.js';
import type { KubeObject } from '../../../../engine/rules/kubernetes/object.js';
import { targetOf } from '../../../../engine/rules/kubernetes/ref.js';
import type { Context, Gateway } from './open.js';
import { sourceOf } from './read-owners.js';
import type { Purpose, Translation } from './source.js';
import type { Survey } from './survey.js';

/** The translations of all kinds in a survey, asked by owner. It holds secret values. */
export class Translations {
  private constructor(
    private readonly survey: Survey,
    private readonly byKind: ReadonlyMap<string, Translation>,
    private readonly isTranslated: (key: string) => boolean,
  ) {}

  static forSync(context: Context, gateway: Gateway<GatewayReader>, survey: Survey): Promise<Translations> {
    const isWhole = survey.selection === undefined;
    const purposeOf = (known: KubeObject[]): Purpose<KubeObject> => ({
      type: 'sync',
      proxy: gateway.proxy,
      known,
      isWhole,
    });
    return Translations.read(context, gateway, survey, { purposeOf, isTranslated: () => true });
  }

  static async read(
    { kube, settings }: Context,
    { classes }: Gateway<GatewayReader>,
    survey: Survey,
    { purposeOf, isTranslated }: ReadOptions,
  ): Promise<Translations> {
    const translations = survey.sources.map(async (source): Promise<[string, Translation]> => {
      const isOwn = (key: string): boolean => parseOwner(key).kind === source.kind;
      const objectsOf = (keys: string[]) => keys.flatMap((key) => survey.objects.get(key)?.object ?? []);
      const decided = [...survey.decided].filter(([key]) => isOwn(key));
      const translated = decided.filter(([key]) => isTranslated(key));
      const translation = await source.translate(kube, {
        settings,
        classes,
        objects: objectsOf(translated.map(([key]) => key)),
        contenders: objectsOf(translated.flatMap(([key, membership]) => (isOnItsWayOut(membership) ? [] : key))),
        held: decided.flatMap(([key]) =>
          (survey.held.get(key) ?? []).map((holdings) => ({ owner: parseOwner(key), holdings })),
        ),
        purpose: purposeOf(objectsOf([...survey.objects.keys()].filter(isOwn))),
      });
      return [source.kind, translation];
    });
    return new Translations(survey, new Map(await Promise.all(translations)), isTranslated);
  }

  /** What is to become of each decided owner, in the order in which they win a contest. */
  intents({ removed, honourPause }: { removed: ReadonlySet<string>; honourPause: boolean }): Intent[] {
    const now = Date.now();
    const isTakeover = this.survey.records.length === 0;
    const owners = [...this.survey.decided].map(([owner, membership]) => ({
      owner,
      membership,
      object: this.survey.objects.get(owner)?.object,
    }));
    owners.sort(
      (left, right) =>
        Number(isOnItsWayOut(left.membership)) - Number(isOnItsWayOut(right.membership)) ||
        oldestFirst(
          left.object ?? { metadata: { name: left.owner } },
          right.object ?? { metadata: { name: right.owner } },
        ),
    );
    return owners.map(({ owner, membership, object }): Intent => {
      if (removed.has(owner)) return { owner, action: 'remove' };
      if (membership.type === 'paused' || (honourPause && object && pauseOf(object, now)))
        return { owner, action: 'freeze' };
      if (membership.type !== 'member' || !object) {
        return { owner, action: isOnItsWayOut(membership) ? 'retire' : 'keep', ...this.following(owner), isTakeover };
      }
      const translation = this.#of(owner);
      const [routes, certificates] = [translation.routes(object), translation.certificates(object)];
      return {
        owner,
        action: 'serve',
        routes,
        certificates,
        backends: translation.backends(parseOwner(owner), true),
        isTakeover,
      };
    });
  }

  following(owner: string): Following {
    const [translation, object] = [this.#of(owner), this.survey.objects.get(owner)?.object];
    return {
      routes: object && this.isTranslated(owner) ? translation.routes(object) : undefined,
      backends: translation.backends(parseOwner(owner), object !== undefined),
    };
  }

  usesStandIn(owner: string): boolean {
    const object = this.survey.objects.get(owner)?.object;
    return object !== undefined && this.#of(owner).usesStandIn(object);
  }

  dependencies(owner: string): string[] {
    const object = this.survey.objects.get(owner)?.object;
    return object ? this.#of(owner).dependencies(object) : [];
  }

  servedStatuses(owners: readonly string[]): { changes: StatusChange[]; problems: Problem[] } {
    const results = [...this.byKind].map(([kind, each]) => each.servedStatuses(this.#objects(kind, owners)));
    return {
      changes: results.flatMap(({ changes }) => changes),
      problems: results.flatMap(({ problems }) => problems),
    };
  }

  leavingStatuses(owners: readonly string[]): StatusChange[] {
    return [...this.byKind].flatMap(([kind, each]) => each.leavingStatuses(this.#objects(kind, owners)));
  }

  forgottenStatuses(): StatusChange[] {
    return [...this.byKind].flatMap(([kind, each]) =>
      each.forgottenStatuses(({ metadata }) => this.survey.held.has(ownerKey(targetOf(kind, metadata)))),
    );
  }

  policyStatuses(): StatusChange[] {
    return [...this.byKind.values()].flatMap((each) => each.policyStatuses());
  }

  #objects(kind: string, owners: readonly string[]): KubeObject[] {
    return owners.flatMap((key) => (parseOwner(key).kind === kind ? (this.survey.objects.get(key)?.object ?? []) : []));
  }

  #of(owner: string): Translation {
    const translation = this.byKind.get(parseOwner(owner).kind);
    if (!translation) throw new Error('an owner was decided whose kind was not read');
    return translation;
  }
}

/** Translates one owner with no gateway in view, for what it asks for and what is wrong with it. */
export async function translateAlone(
  context: Context,
  classes: OurClasses,
  { key, object }: SourceObject,
): Promise<Translation | undefined> {
  const request = { settings: context.settings, classes, objects: [object], contenders: [object], held: [] };
  return sourceOf(context, key)?.translate(context.kube, { ...request, purpose: { type: 'check' } });
}

interface ReadOptions {
  purposeOf: (known: KubeObject[]) => Purpose<KubeObject>;
  /** An owner that is not translated can still have its routes kept, if its upstreams name their backends. */
  isTranslated: (key: string) => boolean;
}
