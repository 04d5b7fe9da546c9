import { dump } from 'js-yaml';

import { HOST, reservePort } from '../sandbox/ports.js';
import { fetchText } from '../sandbox/probe.js';
import type { Service } from '../sandbox/service.js';
import type { Stack } from '../sandbox/stack.js';
import type { Options } from './options.js';
import type { Contender } from './sides.js';

// How to start each Go controller on loopback. Their probes answer before they work, so their logs are read instead.

export async function startOperator(stack: Stack, file: string, isThrottled: boolean): Promise<Service[]> {
  const reconcilersOff = ['push-secret', 'cluster-push-secret', 'cluster-store', 'secret-store'];
  const args = [
    '--metrics-addr=0',
    '--live-addr=0',
    ...reconcilersOff.map((name) => `--enable-${name}-reconciler=false`),
    ...(isThrottled ? [] : ['--client-qps=-1', '--concurrent=32']),
  ];
  return [await start(stack, 'operator', file, args, {}, /Starting workers.*"clusterexternalsecret"/)];
}

export const GO_CONTROLLER = 'the Go controller';

/** Unset unless the paths of both of its programs were given. */
export function goIngressController({ ingressController: file, adc }: Options): Contender | undefined {
  return file && adc ? { name: GO_CONTROLLER, start: (stack) => startIngressController(stack, file, adc) } : undefined;
}

export async function startIngressController(
  stack: Stack,
  file: string,
  [program = '', ...words]: string[],
): Promise<Service[]> {
  const [url, statusPort] = [`http://${HOST}:${await reservePort()}`, await reservePort()];
  const adc = stack.workspace.service({
    name: 'adc',
    file: program,
    args: [...words, 'server', '--listen', url, '--listen-status', String(statusPort)],
    env: { ADC_RUNNING_MODE: 'ingress', ADC_EXPERIMENTAL_FEATURE_FLAGS: 'remote-state-file,parallel-backend-request' },
    probe: () => fetchText(`http://${HOST}:${statusPort}/healthz/ready`),
  });
  await adc.start();
  const config = { metrics_addr: '0', probe_addr: '0', leader_election: { disable: true }, exec_adc_timeout: '5m' };
  const args = ['-c', stack.workspace.write('ingress-controller.yaml', dump(config))];
  return [adc, await start(stack, 'ingress-controller', file, args, { ADC_SERVER_URL: url }, /Ready detected/)];
}

export async function startCapz(stack: Stack, file: string): Promise<Service[]> {
  // Nothing listens there, so any call to Azure fails on this machine.
  const proxy = `http://${HOST}:${await reservePort()}`;
  const args = ['--health-addr=0', '--diagnostics-address=0', '--insecure-diagnostics'];
  return [await start(stack, 'capz', file, args, { HTTP_PROXY: proxy, HTTPS_PROXY: proxy }, /Starting workers/)];
}

async function start(
  stack: Stack,
  name: string,
  file: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  ready: RegExp,
): Promise<Service> {
  const service: Service = stack.workspace.service({
    name,
    file,
    args,
    env: { KUBECONFIG: stack.kubeconfig, ...env },
    probe: () =>
      ready.test(service.log())
        ? Promise.resolve()
        : Promise.reject(new Error(`its log does not match ${String(ready)}`)),
  });
  await service.start();
  return service;
}
