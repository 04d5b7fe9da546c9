/** The release whose answers were recorded. */
export const DEFAULT_VERSION = '3.18.0';

export interface Behaviour {
  storesDefaults: boolean;
  /** Whether a list of certificates shows their private keys, encrypted. */
  listsKeys: boolean;
  hasDigest: boolean;
  /** Whether a standalone document has a section for stream routes. */
  hasStreamSection: boolean;
  validatesInStandalone: boolean;
  validatesWithEtcd: boolean;
  /** Whether a refused standalone document's error says where the bad object is. */
  locatesErrors: boolean;
  /** Whether a consumer is refused if another one already has its credential. */
  refusesDuplicateCredentials: boolean;
}

export function behaviourOf(version: string): Behaviour {
  const minor = Number(/^3\.(\d+)(\.\d+)?$/.exec(version)?.[1]);
  if (Number.isNaN(minor))
    throw new Error(`The stand-in plays APISIX 3.x, such as ${DEFAULT_VERSION}, not "${version}".`);
  return {
    storesDefaults: minor < 14,
    listsKeys: minor < 17,
    hasDigest: minor >= 14,
    hasStreamSection: minor >= 14,
    validatesInStandalone: minor >= 15,
    validatesWithEtcd: minor >= 17,
    locatesErrors: minor < 17,
    refusesDuplicateCredentials: minor >= 18,
  };
}
