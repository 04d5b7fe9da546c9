import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';

import { z } from 'zod';

import { apisixRoutes } from './apisix-routes.js';
import { atRest, idleMemory } from './at-rest.js';
import { azurePools } from './azure-json.js';
import { drawChart } from './chart.js';
import { endpointFloor } from './endpoint-floor.js';
import { largeTemplate, sharedNamespace } from './fan-out-load.js';
import { fanOut, fanOutGrowth, newNamespace } from './fan-out.js';
import { type Figure, figureSchema, formatFigure } from './figures.js';
import { brokenNeighbours, endpointChurn } from './ingress-load.js';
import { blockedReads, ingressEdit } from './ingress-reads.js';
import { endpointChange, newIngresses, nginxIngresses } from './ingress.js';
import { type Options, readOptions } from './options.js';

const SUITES: Record<string, (options: Options) => Promise<Figure[]>> = {
  'fan-out': fanOut,
  'new-namespace': newNamespace,
  'fan-out-growth': fanOutGrowth,
  'shared-namespace': sharedNamespace,
  'large-template': largeTemplate,
  'endpoint-change': endpointChange,
  'endpoint-floor': (options) => endpointFloor(options, 'apisix'),
  'endpoint-floor-standalone': (options) => endpointFloor(options, 'apisix-standalone'),
  'endpoint-churn': endpointChurn,
  'ingress-edit': ingressEdit,
  'blocked-reads': blockedReads,
  'broken-neighbours': brokenNeighbours,
  'new-ingresses': newIngresses,
  'nginx-ingresses': nginxIngresses,
  'apisix-routes': apisixRoutes,
  'azure-pools': azurePools,
  'idle-memory': idleMemory,
  'at-rest': atRest,
};

const resultsSchema = z.record(z.string(), z.array(figureSchema));

const options = readOptions(Object.keys(SUITES));
const { only = Object.keys(SUITES), results: file, chart } = options;
const unknown = only.find((name) => !Object.hasOwn(SUITES, name));
if (unknown !== undefined) {
  console.error(`error: --only: there is no suite ${unknown}`);
  process.exit(1);
}

const results = file && existsSync(file) ? resultsSchema.parse(JSON.parse(readFileSync(file, 'utf8'))) : {};
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model ?? 'an unknown CPU'}, Node ${process.version}`);
console.log(`Medians of ${options.rounds} rounds, with their range. A ratio is Evenkeel's median over that side's.`);

for (const [name, suite] of Object.entries(SUITES).filter(([each]) => only.includes(each))) {
  const figures = await suite(options);
  for (const figure of figures) console.log(`\n${formatFigure(figure)}`);
  results[name] = figures;
  if (file) writeFileSync(file, JSON.stringify(results));
}
if (chart) writeFileSync(chart, drawChart(Object.keys(SUITES).flatMap((name) => results[name] ?? [])));
