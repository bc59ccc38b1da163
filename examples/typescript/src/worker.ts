// Works the jobs of one type.

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Client, Code, ConnectError } from "@connectrpc/connect";
import { DEADLINE } from "./client.js";
import { type Job, type JobResult, JobResultSchema, type JobService } from "./gen/casework/v1/job_service_pb.js";

/** Gives a job's outputs. `lost` is aborted when the job is no longer this worker's. */
export type Handler = (job: Job, lost: AbortSignal) => object | Promise<object>;

const POLL = 20_000;
const PAUSE = 1_000;
const PERMANENT = [Code.Unauthenticated, Code.PermissionDenied, Code.InvalidArgument];

export class Worker {
  /** A job is held, and its lease renewed, until its result has a receipt. */
  readonly #held = new Set<string>();
  readonly #running = new Map<string, AbortController>();
  readonly #results: JobResult[] = [];
  readonly #events = new EventEmitter();
  #reporting = false;

  constructor(
    private readonly jobs: Client<typeof JobService>,
    private readonly type: string,
    private readonly handle: Handler,
    private readonly leaseMs: number,
    private readonly concurrency = 8,
  ) {}

  /** Takes jobs until `stop` is aborted, and then finishes and reports those in hand. */
  async run(stop: AbortSignal): Promise<void> {
    const renewing = setInterval(() => void this.#renew(), this.leaseMs / 3);
    try {
      while (!stop.aborted) await this.#take(stop);
    } finally {
      await this.#untilHolding(0);
      clearInterval(renewing);
    }
  }

  async #take(stop: AbortSignal): Promise<void> {
    await this.#untilHolding(this.concurrency - 1);
    const request = {
      type: this.type,
      maxJobs: this.concurrency - this.#held.size,
      wait: durationFromMs(POLL),
      lease: durationFromMs(this.leaseMs),
    };
    try {
      const { jobs } = await this.jobs.leaseJobs(request, { signal: stop, timeoutMs: POLL + DEADLINE });
      for (const job of jobs) void this.#work(job);
    } catch (error) {
      if (stop.aborted) return;
      if (PERMANENT.includes(ConnectError.from(error).code)) throw error;
      console.warn(`cannot lease jobs: ${String(error)}`);
      await sleep(PAUSE);
    }
  }

  async #work(job: Job): Promise<void> {
    // With OpenTelemetry, begin a span under the job's traceparent and send that span's own.
    const { token, traceparent } = job;
    const lost = new AbortController();
    this.#held.add(token);
    this.#running.set(token, lost);
    let result;
    try {
      result = { case: "output", value: { text: JSON.stringify(await this.handle(job, lost.signal)) } } as const;
    } catch (error) {
      result = { case: "failure", value: { error: String(error) } } as const;
    }
    this.#running.delete(token);
    if (lost.signal.aborted) {
      console.warn(`dropped a ${this.type} job whose lease was lost`);
      this.#release(token);
    } else {
      this.#results.push(create(JobResultSchema, { token, traceparent, result }));
      await this.#report();
    }
  }

  async #renew(): Promise<void> {
    if (this.#held.size === 0) return;
    const request = { tokens: [...this.#held], lease: durationFromMs(this.leaseMs) };
    try {
      const { lostTokens } = await this.jobs.renewLeases(request, { timeoutMs: DEADLINE });
      // A finished job may be "lost" only because its result has just committed. Its receipt will tell.
      for (const token of lostTokens) this.#running.get(token)?.abort();
    } catch (error) {
      console.warn(`cannot renew leases: ${String(error)}`);
    }
  }

  /** One call is in flight at a time, and results that come meanwhile share the next. */
  async #report(): Promise<void> {
    if (this.#reporting) return;
    this.#reporting = true;
    while (this.#results.length > 0) {
      const again = await this.#send(this.#results.splice(0));
      this.#results.push(...again);
      if (again.length > 0) await sleep(PAUSE);
    }
    this.#reporting = false;
  }

  /** Returns the results to send again, which is always safe. */
  async #send(results: JobResult[]): Promise<JobResult[]> {
    try {
      const { receipts } = await this.jobs.reportJobs({ results }, { timeoutMs: DEADLINE });
      for (const { token, refusal, rejection } of receipts) {
        if (refusal?.code === "overloaded" || refusal?.code === "unavailable") continue;
        if (refusal || rejection) console.warn(`a ${this.type} result was not used: ${refusal?.message ?? rejection}`);
        this.#release(token);
      }
    } catch (error) {
      console.warn(`cannot report jobs: ${String(error)}`);
    }
    return results.filter(({ token }) => this.#held.has(token));
  }

  #release(token: string): void {
    this.#held.delete(token);
    this.#events.emit("released");
  }

  async #untilHolding(atMost: number): Promise<void> {
    while (this.#held.size > atMost) await once(this.#events, "released");
  }
}
