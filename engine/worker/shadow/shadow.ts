import { wait } from '../../../util/wait.js';
import type { KubeReader } from '../../clients/kubernetes/reader.js';
import { log } from '../../clients/log.js';
import { reportOf } from '../../rules/fault.js';
import { describeTarget } from '../../rules/kubernetes/ref.js';
import { needsPass, type ObjectPlan } from '../../rules/plan.js';
import { isInstalled, type LoadedController } from '../installation.js';
import { isUnexplained, type ShadowMetrics } from './metrics.js';
import { type Mismatch, MismatchTracker } from './tracker.js';

const RETRY_MS = 10_000;

/** Lines of one kind that a comparison may log. A first look at a large cluster could otherwise log thousands. */
const MOST_LINES = 200;
const MOST_FIELDS = 20;

export interface ShadowOptions {
  reader: KubeReader;
  metrics: ShadowMetrics;
  intervalMs: number;
  gracePeriodMs: number;
  signal: AbortSignal;
}

/** Compares what one controller would write with what is there, over and over. */
export class Shadow {
  /** Why its figures cannot be trusted now. */
  problem: string | undefined = 'not compared yet';
  readonly #name: string;
  readonly #tracker: MismatchTracker;
  readonly #log: typeof log;
  #lastSummary: string | undefined;
  #unknownCauses = new Set<string>();

  constructor(
    private readonly loaded: LoadedController,
    private readonly options: ShadowOptions,
  ) {
    this.#name = loaded.controller.name;
    this.#tracker = new MismatchTracker(options.gracePeriodMs);
    this.#log = log.child({ controller: this.#name });
  }

  async run(): Promise<void> {
    const { metrics, intervalMs, signal } = this.options;
    do {
      try {
        await this.#compare();
        this.problem = undefined;
      } catch (error) {
        if (signal.aborted) return;
        const { message, fix } = reportOf(error);
        if (message !== this.problem) this.#log.error({ cause: message, fix }, 'cannot compare, and will keep trying');
        this.problem = message;
        metrics.failed(this.#name);
      }
    } while (await wait(this.problem === undefined ? intervalMs : Math.min(intervalMs, RETRY_MS), signal));
  }

  async #compare(): Promise<void> {
    const { reader, metrics } = this.options;
    if (!(await isInstalled(this.loaded.controller, reader))) {
      metrics.forget(this.#name);
      this.#summarize({}, 'waiting for the CRDs to be installed');
      return;
    }
    metrics.begin(this.#name);

    let objects = 0;
    const plans: ObjectPlan[] = [];
    for await (const plan of this.loaded.reconciler.plan({ reader })) {
      objects++;
      if (needsPass(plan)) plans.push(plan);
    }

    const { lasted, ended } = this.#tracker.record(plans, performance.now());
    const { lasting, pending } = this.#tracker;
    const unknownObjects = plans.filter(({ unknown }) => unknown).length;
    metrics.compared(this.#name, { objects, unknownObjects, lasting, pending, lasted });

    this.#logUnknowns(plans);
    this.#logSome(lasted.filter(isUnexplained), (mismatch) => this.#logLasted(mismatch));
    this.#logSome(
      lasted.filter((mismatch) => !isUnexplained(mismatch)),
      (mismatch) => this.#logLasted(mismatch),
    );
    this.#logSome(ended, (mismatch) => this.#log.info(fieldsOf(mismatch), 'resolved'));

    const differences = lasting.filter(isUnexplained).length;
    const problems = lasting.filter((mismatch) => 'problem' in mismatch).length;
    const corrections = lasting.length - differences - problems;
    this.#summarize({ objects, differences, corrections, problems, unknownObjects }, 'compared');
  }

  #logLasted(mismatch: Mismatch): void {
    const fields = fieldsOf(mismatch);
    if ('problem' in mismatch) this.#log.warn(fields, 'would not converge');
    else if (!mismatch.difference.correction) this.#log.warn(fields, 'unexplained difference');
    else if (!mismatch.difference.correction.reroutes) this.#log.info(fields, 'deliberate correction');
    else this.#log.warn(fields, 'deliberate correction that can change where requests go');
  }

  #logUnknowns(plans: ObjectPlan[]): void {
    const causes = new Map(
      plans.flatMap(({ target, unknown }) => (unknown ? [[unknown.message, { target, unknown }] as const] : [])),
    );
    const fresh = [...causes.values()].filter(({ unknown }) => !this.#unknownCauses.has(unknown.message));
    this.#logSome(fresh, ({ target, unknown }) =>
      this.#log.warn(
        fieldsOf({ object: describeTarget(target), problem: unknown }),
        'cannot compare an object in full',
      ),
    );
    this.#unknownCauses = new Set(causes.keys());
  }

  #logSome<T>(items: T[], logOne: (item: T) => void): void {
    for (const item of items.slice(0, MOST_LINES)) logOne(item);
    if (items.length <= MOST_LINES) return;
    this.#log.warn({ count: items.length - MOST_LINES }, 'left more such lines out: evenkeel plan shows everything');
  }

  /** A quiet cluster makes a quiet log. */
  #summarize(counts: Record<string, number>, message: string): void {
    const summary = JSON.stringify(counts);
    this.#log[summary === this.#lastSummary ? 'debug' : 'info'](counts, message);
    this.#lastSummary = summary;
  }
}

function fieldsOf(mismatch: Mismatch): object {
  const { object } = mismatch;
  if ('problem' in mismatch) {
    const { reason, message, fix } = mismatch.problem;
    return { object, reason, cause: message, fix };
  }
  const { correction, fields, ...change } = mismatch.difference;
  const explanation = correction && { correction: correction.id, description: correction.description };
  return { object, ...change, fields: fields.slice(0, MOST_FIELDS), ...explanation };
}
