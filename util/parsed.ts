/** What every parser returns. `error` names the cause in words fit to show a user. */
export type Parsed<T> = { ok: true; value: T } | { ok: false; error: string };

export function accepted<T>(value: T): Parsed<T> {
  return { ok: true, value };
}

export function refused(error: string): Parsed<never> {
  return { ok: false, error };
}
