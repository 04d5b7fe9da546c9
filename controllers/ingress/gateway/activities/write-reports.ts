import { type ChangeSummary, mergeCauses, mergeSummaries, type Wake } from 'evenkeel/engine';

import { Alarm } from '../../../../util/alarm.js';

/** The gateway's run is told this long after the first write that it has not heard of. */
const REPORT_MS = 3000;

/** Tells a gateway's run what was written without it, in a few signals however many writes there are. */
export class WriteReports {
  readonly #alarm = new Alarm();
  #causes: string[] = [];
  #changes: ChangeSummary = [];

  constructor(private readonly wakeRun: (wake: Wake) => void) {}

  add(causes: string[], changes: ChangeSummary): void {
    if (changes.length === 0) return;
    this.#causes = mergeCauses(this.#causes, causes);
    this.#changes = mergeSummaries(this.#changes, changes);
    this.#alarm.ringIn(REPORT_MS);
  }

  /** Runs until the signal fires. */
  async run(signal: AbortSignal): Promise<void> {
    while (await this.#alarm.wait(signal)) this.flush();
  }

  flush(): void {
    if (this.#changes.length > 0) this.wakeRun({ causes: this.#causes, changes: this.#changes });
    [this.#causes, this.#changes] = [[], []];
  }
}
