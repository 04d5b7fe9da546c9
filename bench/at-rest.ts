import { randomBytes } from 'node:crypto';

import { AuditMark } from '../sandbox/audit.js';
import { startEvenkeel } from '../sandbox/evenkeel.js';
import { type Stack, startStack } from '../sandbox/stack.js';
import { FanOutWork, parentManifest } from './fan-out-work.js';
import { addSample, EVENKEEL, type Figure, figure } from './figures.js';
import { IngressWork } from './ingress-work.js';
import { inParallel, numbered, residentMegabytes, rest } from './measure.js';
import type { Options } from './options.js';
import { startIngressController, startOperator } from './peers.js';
import { countRuns, settle } from './runs.js';

/** What is counted rather than timed, over 10,000 children and 2,000 Ingresses. The API server keeps an audit log. */
export async function atRest(options: Options): Promise<Figure[]> {
  const stack = await startStack({ crds: ['external-secrets', 'apisix'], crdRoot: options.crds, audit: true });
  try {
    return await measure(options, stack);
  } finally {
    await stack.stop();
  }
}

async function measure(options: Options, stack: Stack): Promise<Figure[]> {
  const [namespaces, ingresses] = [Math.ceil(5000 * options.scale), Math.ceil(2000 * options.scale)];
  const figures: Figure[] = [];
  const count = (work: string, unit: string, atMost: number, value: number): Figure => {
    const counted = figure(work, unit, { atMost });
    addSample(counted, EVENKEEL, value);
    figures.push(counted);
    return counted;
  };

  const evenkeel = await startEvenkeel(stack);
  const side = { name: EVENKEEL, stack, processes: [evenkeel] };
  const [fanOut, ingress] = [await FanOutWork.on(side), await IngressWork.on(side)];
  const services = numbered('service', ingresses);
  await fanOut.addGroup('all', namespaces);
  await fanOut.create('all');
  await ingress.addServices(services);
  await ingress.create('site', ingresses, services);
  await settle(stack);

  const beforeNamespace = new AuditMark(stack.auditLog);
  await fanOut.addNamespace('all');
  await settle(stack);
  const wideLists = beforeNamespace.requests().filter(({ verb, namespace }) => verb === 'list' && !namespace);
  count(`One new namespace among ${namespaces}: writes`, 'writes', 3, beforeNamespace.writes().length);
  count('One new namespace: lists beyond it', 'lists', 0, wideLists.length);

  await stack.cluster.create(parentManifest('second', 'all'));
  await settle(stack);
  const size = `${2 * namespaces} children and ${ingresses} Ingresses`;
  count(`Memory after writing ${size}`, 'MB', 500, residentMegabytes(evenkeel));

  const restart = async (): Promise<{ writes: number; runs: number; mark: AuditMark }> => {
    const [mark, before] = [new AuditMark(stack.auditLog), await countRuns(stack)];
    ingress.gateway.clearRequests();
    await evenkeel.restart();
    await settle(stack);
    return {
      writes: mark.writes().length + ingress.gateway.writes().length,
      runs: (await countRuns(stack)) - before,
      mark,
    };
  };
  const restarted = await restart();
  count(`A restart over ${size}: writes`, 'writes', 0, restarted.writes);
  count('That restart: runs', 'runs', 10, restarted.runs);
  const memory = count('Memory after that restart and its sweeps', 'MB', 250, residentMegabytes(evenkeel));
  addSample(memory, "Temporal's dev server", residentMegabytes(stack.temporalServer));

  await evenkeel.stop();
  await addPeersMemory(options, stack, memory);

  const secrets = numbered('unused', Math.ceil(5000 * options.scale));
  await inParallel(secrets, (name) =>
    stack.cluster.create({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name, namespace: 'shop' },
      data: { value: randomBytes(50_000).toString('base64') },
    }),
  );
  const { mark } = await restart();
  const reads = mark.requests().filter(({ resource, name }) => resource === 'secrets' && name?.startsWith('unused'));
  count(`${secrets.length} more Secrets of 50 kB that nothing refers to: reads`, 'reads', 0, reads.length);
  count('Memory after a restart with those Secrets', 'MB', 250, residentMegabytes(evenkeel));
  return figures;
}

/** Each takes over the converged cluster, and is measured once its CPU has had time to go quiet. */
async function addPeersMemory(
  { operator, ingressController, adc }: Options,
  stack: Stack,
  memory: Figure,
): Promise<void> {
  const peers = [
    ['the Operator', operator && (await startOperator(stack, operator, true))],
    [
      'the Go controller and ADC',
      ingressController && adc && (await startIngressController(stack, ingressController, adc)),
    ],
  ] as const;
  if (peers.some(([, processes]) => processes)) for (let waits = 0; waits < 8; waits++) await rest();
  for (const [name, processes] of peers) {
    if (!processes) continue;
    addSample(memory, name, residentMegabytes(...processes));
    await Promise.all(processes.map((each) => each.kill()));
  }
}
