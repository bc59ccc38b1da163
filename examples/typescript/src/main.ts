// Takes one expense claim from start to payment. See docs/workers-and-clients.md.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "@connectrpc/connect";
import { connect, DEADLINE, fieldErrors } from "./client.js";
import { CaseService } from "./gen/casework/v1/case_service_pb.js";
import { type Job, JobService } from "./gen/casework/v1/job_service_pb.js";
import { TaskService } from "./gen/casework/v1/task_service_pb.js";
import { type Interaction, InteractionKind } from "./gen/casework/v1/view_pb.js";
import { Worker } from "./worker.js";

const { env } = process;
const leaseMs = Number(env.LEASE_SECONDS ?? 30) * 1000;
const paymentMs = Number(env.PAYMENT_SECONDS ?? 0) * 1000;

const transport = connect(env.CASEWORK_SERVER ?? "http://127.0.0.1:7470", env.CASEWORK_TOKEN, env.TRACEPARENT);
const cases = createClient(CaseService, transport);
const tasks = createClient(TaskService, transport);
const jobs = createClient(JobService, transport);

function checkPolicy(job: Job): object {
  const { amount } = JSON.parse(job.inputs?.text ?? "{}") as { amount: number };
  return { inPolicy: amount <= 500 };
}

async function sendPayment(job: Job, lost: AbortSignal): Promise<object> {
  console.log(`paying ${job.caseId}`);
  // A job can come twice, so a real call to the bank would pass the idempotency key on.
  await sleep(paymentMs, undefined, { signal: lost });
  return { paymentId: `payment-${job.idempotencyKey}` };
}

async function answer({ taskId, etag }: Interaction, values: object): Promise<void> {
  try {
    await tasks.answerTask(
      { taskId, etag, values: { text: JSON.stringify(values) }, requestId: randomUUID() },
      { headers: { "casework-as": "ben:managers" }, timeoutMs: DEADLINE },
    );
  } catch (error) {
    const violations = fieldErrors(error);
    if (violations.length === 0) throw error;
    for (const { field, description } of violations) console.log(`refused ${field}: ${description}`);
  }
}

/** Returns when the case is over, or `stop` is aborted. */
async function approveWhenAsked(caseId: string, stop: AbortSignal): Promise<void> {
  try {
    for await (const { view } of cases.watchCase({ caseId }, { signal: stop })) {
      const task = view?.blockingInteraction;
      if (task?.kind !== InteractionKind.TASK) continue;
      await answer(task, { decision: "maybe", approvedAmount: 250 });
      await answer(task, { decision: "approve", approvedAmount: 250, costCentre: "R&D" });
    }
  } catch (error) {
    if (!stop.aborted) throw error;
  }
}

const stopping = new AbortController();
const stop = () => {
  stopping.abort();
};
process.once("SIGTERM", stop).once("SIGINT", stop);

const claim = { employee: "ana", amount: 250, description: "Train to Porto" };
const { caseId } = await cases.startCase(
  { workflowId: "expense-claim", input: { text: JSON.stringify(claim) }, requestId: randomUUID() },
  { timeoutMs: DEADLINE },
);
console.log(`started ${caseId}`);

await Promise.all([
  new Worker(jobs, "policy.check", checkPolicy, leaseMs).run(stopping.signal),
  new Worker(jobs, "payment.send", sendPayment, leaseMs).run(stopping.signal),
  approveWhenAsked(caseId, stopping.signal).then(stop),
]);

const outcome = (await cases.getCase({ caseId }, { timeoutMs: DEADLINE })).view?.outcome?.outcome;
console.log(`outcome: ${outcome ?? "none"}`);
process.exitCode = outcome === "paid" ? 0 : 1;
