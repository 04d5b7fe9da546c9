import { onTestFinished, type TestContext } from 'vitest';
import type { LoggedRequest } from '../../sandbox/apisix/request-log.js';
import { startApisixStandIn, type ApisixStandIn, type StandInOptions } from '../../sandbox/apisix/stand-in.js';
import { acceptedViolations } from './apisix-contract.js';
import { observeGateway, type ObservedGateway } from './observed-gateway.js';

export type { ApisixStandIn, ObservedGateway };

/** A concurrent test must pass its own context, because vitest cannot tell which test is calling. */
type Owner = Pick<TestContext, 'onTestFinished'>;

/** A stand-in that lasts until the test ends. The test fails if it accepted a body that APISIX's schemas refuse. */
export async function startGateway(options: StandInOptions = {}, test: Owner = { onTestFinished }) {
  return closedWith(test, await openGateway(options));
}

/** The same for a whole file: `close()` throws if such a body was accepted. */
export async function openGateway(options: StandInOptions = {}): Promise<ApisixStandIn> {
  return heldToSchemas(await startApisixStandIn(options));
}

/**
 * For a test of Admin API mode that injects no fault: the real gateway at `APISIX_ADMIN_URL` when that is set, and
 * otherwise a stand-in. Either is seen only through its Admin API, so a test cannot come to depend on the stand-in.
 */
export async function gatewayUnderTest(test: Owner = { onTestFinished }) {
  return closedWith(test, await openGatewayUnderTest());
}

/** The same for a whole file. */
export async function openGatewayUnderTest(): Promise<ObservedGateway> {
  const { APISIX_ADMIN_URL: url, APISIX_ADMIN_KEY: adminKey } = process.env;
  if (!url !== !adminKey) throw new Error('Set both APISIX_ADMIN_URL and APISIX_ADMIN_KEY, or neither.');
  if (url && adminKey) return observeGateway({ url, adminKey });
  const standIn = await openGateway({ logLimit: 0 });
  const gateway = await observeGateway(standIn);
  return { ...gateway, close: () => gateway.close().finally(() => standIn.close()) };
}

function closedWith<T extends { close(): Promise<void> }>(test: Owner, gateway: T): T {
  test.onTestFinished(() => gateway.close());
  return gateway;
}

function heldToSchemas(standIn: ApisixStandIn): ApisixStandIn {
  const violations = new Set<string>();
  standIn.onRequest((request: LoggedRequest) => acceptedViolations(request).forEach((found) => violations.add(found)));
  const stop = standIn.close.bind(standIn);
  standIn.close = async () => {
    await stop();
    const found = [...violations];
    violations.clear();
    if (found.length > 0) throw new Error(`The stand-in accepted what APISIX's schemas refuse:\n${found.join('\n')}`);
  };
  return standIn;
}
