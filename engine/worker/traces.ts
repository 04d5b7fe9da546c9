import { setTimeout as sleep } from 'node:timers/promises';

import { ROOT_CONTEXT, type Span, type SpanOptions, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, RandomIdGenerator } from '@opentelemetry/sdk-trace-base';
import type { Context, Info } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { ActivityInterceptors, WorkerOptions } from '@temporalio/worker';

import type { PassReport } from '../rules/run.js';

const FLUSH_MS = 3000;

interface Run {
  workflowId?: string | null;
  runId?: string | null;
}

/**
 * A trace for each run, with a span for each pass and each attempt of a step. The trace's ID is the run's, so every
 * worker finds it with nothing passed along, and turning traces on changes no workflow. Spans hold names, states and
 * reasons: no input, result or message.
 */
export class Traces {
  readonly workerOptions: Pick<WorkerOptions, 'interceptors'> = {
    interceptors: {
      activity: [this.#interceptorsOf.bind(this)],
    },
  };

  readonly #provider: BasicTracerProvider;
  readonly #tracer: Tracer;
  #nextTraceId = '';

  /** The exporter and the sampler read OpenTelemetry's standard variables. */
  constructor() {
    const { generateSpanId } = new RandomIdGenerator();
    this.#provider = new BasicTracerProvider({
      resource: resourceFromAttributes({ 'service.name': 'evenkeel' }).merge(
        detectResources({ detectors: [envDetector] }),
      ),
      idGenerator: { generateTraceId: () => this.#nextTraceId, generateSpanId },
      spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
    });
    this.#tracer = this.#provider.getTracer('evenkeel');
  }

  pass(run: Run, { status: { controller, object, state, reason }, durationMs }: PassReport): void {
    const span = this.#start(`reconcile ${object.kind}`, run, {
      startTime: new Date(Date.now() - durationMs),
      attributes: { 'evenkeel.controller': controller, 'evenkeel.state': state, 'evenkeel.reason': reason },
    });
    if (state === 'Retrying' || state === 'Blocked') span.setStatus({ code: SpanStatusCode.ERROR, message: reason });
    span.end();
  }

  /** Sends what is left, unless the collector is too slow to wait for. */
  async close(): Promise<void> {
    await Promise.race([this.#provider.shutdown().catch(() => undefined), sleep(FLUSH_MS, undefined, { ref: false })]);
  }

  #interceptorsOf({ info }: Context): ActivityInterceptors {
    return { inbound: { execute: (input, next) => this.#step(info, () => next(input)) } };
  }

  async #step({ activityType, attempt, workflowExecution }: Info, execute: () => Promise<unknown>): Promise<unknown> {
    const span = this.#start(activityType, workflowExecution ?? {}, { attributes: { 'temporal.attempt': attempt } });
    try {
      return await execute();
    } catch (error) {
      const reason = error instanceof ApplicationFailure ? error.type : undefined;
      span.setStatus({ code: SpanStatusCode.ERROR, message: reason ?? undefined });
      throw error;
    } finally {
      span.end();
    }
  }

  #start(name: string, { workflowId, runId }: Run, options: SpanOptions): Span {
    this.#nextTraceId = runId?.replaceAll('-', '') ?? '';
    return this.#tracer.startSpan(name, options, ROOT_CONTEXT).setAttribute('temporal.workflow_id', workflowId ?? '');
  }
}
