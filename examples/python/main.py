"""Takes one expense claim from start to payment. See docs/workers-and-clients.md."""

import asyncio
import json
import logging
import os
import signal
import sys
from typing import Any
from uuid import uuid4

import grpc
from casework.v1.case_service_pb2 import GetCaseRequest, StartCaseRequest, WatchCaseRequest
from casework.v1.case_service_pb2_grpc import CaseServiceStub
from casework.v1.common_pb2 import Json
from casework.v1.job_service_pb2 import Job
from casework.v1.job_service_pb2_grpc import JobServiceStub
from casework.v1.task_service_pb2 import AnswerTaskRequest
from casework.v1.task_service_pb2_grpc import TaskServiceStub
from casework.v1.view_pb2 import INTERACTION_KIND_TASK, Interaction
from google.protobuf.duration_pb2 import Duration

import hook
from client import bearer, connect, field_errors
from worker import DEADLINE, Worker

log = logging.getLogger(__name__)

SERVER = os.environ.get("CASEWORK_SERVER", "http://127.0.0.1:7470")
HOOK_LISTEN = os.environ.get("HOOK_LISTEN", "127.0.0.1:7490")
LEASE = Duration(seconds=int(os.environ.get("LEASE_SECONDS", "30")))
PAYMENT_SECONDS = float(os.environ.get("PAYMENT_SECONDS", "0"))
BACKEND = (*bearer(os.environ.get("CASEWORK_TOKEN", "")), ("traceparent", os.environ.get("TRACEPARENT", "")))
MANAGER = (*BACKEND, ("casework-as", "ben:managers"))


async def check_policy(job: Job) -> dict[str, Any]:
    return {"inPolicy": json.loads(job.inputs.text)["amount"] <= 500}


async def send_payment(job: Job) -> dict[str, Any]:
    log.info("paying %s", job.case_id)
    # A job can come twice, so a real call to the bank would pass the idempotency key on.
    await asyncio.sleep(PAYMENT_SECONDS)
    return {"paymentId": f"payment-{job.idempotency_key}"}


async def answer(tasks: TaskServiceStub, task: Interaction, values: dict[str, Any], dry_run: bool = False) -> None:
    request = AnswerTaskRequest(
        task_id=task.task_id,
        etag=task.etag,
        values=Json(text=json.dumps(values)),
        request_id=str(uuid4()),
        validate_only=dry_run,
    )
    try:
        await tasks.AnswerTask(request, metadata=MANAGER, timeout=DEADLINE)
    except grpc.aio.AioRpcError as error:
        if not (violations := field_errors(error)):
            raise
        for violation in violations:
            log.info("refused %s: %s", violation.field, violation.description)


async def approve_when_asked(cases: CaseServiceStub, tasks: TaskServiceStub, case_id: str) -> None:
    """Returns when the case is over."""
    async for change in cases.WatchCase(WatchCaseRequest(case_id=case_id), metadata=BACKEND):
        task = change.view.blocking_interaction
        if task.kind == INTERACTION_KIND_TASK:
            approval = {"decision": "approve", "approvedAmount": 250, "costCentre": "R&D"}
            await answer(tasks, task, {"decision": "maybe", "approvedAmount": 250})
            await answer(tasks, task, approval | {"costCentre": "Lisbon office"}, dry_run=True)
            await answer(tasks, task, approval)


async def main() -> bool:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with connect(SERVER) as channel:
        cases, tasks, jobs = CaseServiceStub(channel), TaskServiceStub(channel), JobServiceStub(channel)
        claim = Json(text=json.dumps({"employee": "ana", "amount": 250, "description": "Train to Porto"}))
        start = StartCaseRequest(workflow_id="expense-claim", input=claim, request_id=str(uuid4()))
        case_id = (await cases.StartCase(start, metadata=BACKEND, timeout=DEADLINE)).case_id
        log.info("started %s", case_id)

        hook_server = await hook.serve(HOOK_LISTEN, cases)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(Worker(jobs, BACKEND, "policy.check", check_policy, LEASE).run(stop))
                group.create_task(Worker(jobs, BACKEND, "payment.send", send_payment, LEASE).run(stop))
                approving = group.create_task(approve_when_asked(cases, tasks, case_id))
                approving.add_done_callback(lambda _: stop.set())
                await stop.wait()
                approving.cancel()
        finally:
            await hook_server.stop(grace=DEADLINE)

        case = await cases.GetCase(GetCaseRequest(case_id=case_id), metadata=BACKEND, timeout=DEADLINE)
        log.info("outcome: %s", case.view.outcome.outcome or "none")
        return case.view.outcome.outcome == "paid"


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    sys.exit(0 if asyncio.run(main()) else 1)
