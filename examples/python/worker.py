"""Works the jobs of one type."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import grpc
from casework.v1 import job_service_pb2 as pb
from casework.v1.common_pb2 import Json
from casework.v1.job_service_pb2_grpc import JobServiceStub
from google.protobuf.duration_pb2 import Duration

from client import Metadata

log = logging.getLogger(__name__)

POLL = Duration(seconds=20)
DEADLINE = 10  # Seconds for a call, beyond any wait that it asks for.
PAUSE = 1  # Seconds before a failed call is made again.
PERMANENT = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT)


@dataclass
class Worker:
    jobs: JobServiceStub
    metadata: Metadata
    job_type: str
    handle: Callable[[pb.Job], Awaitable[dict[str, Any]]]
    lease: Duration
    concurrency: int = 8
    # A job is held, and its lease renewed, until its result has a receipt.
    _held: dict[str, asyncio.Task[None]] = field(default_factory=dict, init=False)
    _results: asyncio.Queue[pb.JobResult] = field(default_factory=asyncio.Queue, init=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    async def run(self, stop: asyncio.Event) -> None:
        """Takes jobs until `stop` is set, and then finishes and reports those in hand."""
        async with asyncio.TaskGroup() as group:
            taking = group.create_task(self._take())
            upkeep = [group.create_task(self._renew()), group.create_task(self._report())]
            await stop.wait()
            taking.cancel()
            await self._until_holding(at_most=0)
            for task in upkeep:
                task.cancel()

    async def _take(self) -> None:
        while True:
            await self._until_holding(at_most=self.concurrency - 1)
            room = self.concurrency - len(self._held)
            request = pb.LeaseJobsRequest(type=self.job_type, max_jobs=room, wait=POLL, lease=self.lease)
            try:
                reply = await self.jobs.LeaseJobs(request, metadata=self.metadata, timeout=POLL.seconds + DEADLINE)
            except grpc.aio.AioRpcError as error:
                if error.code() in PERMANENT:
                    raise
                log.warning("cannot lease jobs: %s", error.details())
                await asyncio.sleep(PAUSE)
                continue
            for job in reply.jobs:
                self._held[job.token] = asyncio.create_task(self._work(job))

    async def _work(self, job: pb.Job) -> None:
        # With OpenTelemetry, begin a span under the job's traceparent and send that span's own.
        result = pb.JobResult(token=job.token, traceparent=job.traceparent)
        try:
            result.output.CopyFrom(Json(text=json.dumps(await self.handle(job))))
        except Exception as error:
            log.exception("a %s job failed", self.job_type)
            result.failure.error = repr(error)
        self._results.put_nowait(result)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self.lease.ToTimedelta().total_seconds() / 3)
            if not self._held:
                continue
            request = pb.RenewLeasesRequest(tokens=self._held, lease=self.lease)
            try:
                reply = await self.jobs.RenewLeases(request, metadata=self.metadata, timeout=DEADLINE)
            except grpc.aio.AioRpcError as error:
                log.warning("cannot renew leases: %s", error.details())
                continue
            for token in reply.lost_tokens:
                # A finished job may be "lost" only because its result has just committed. Its receipt will tell.
                if token in self._held and self._held[token].cancel():
                    log.warning("dropped a %s job whose lease was lost", self.job_type)
                    self._release(token)

    async def _report(self) -> None:
        """Keeps one call in flight. Results that come meanwhile share the next."""
        batch: list[pb.JobResult] = []
        while True:
            batch = batch or [await self._results.get()]
            batch += [self._results.get_nowait() for _ in range(self._results.qsize())]
            if batch := await self._send(batch):
                await asyncio.sleep(PAUSE)

    async def _send(self, batch: list[pb.JobResult]) -> list[pb.JobResult]:
        """Returns the results to send again, which is always safe."""
        request = pb.ReportJobsRequest(results=batch)
        try:
            reply = await self.jobs.ReportJobs(request, metadata=self.metadata, timeout=DEADLINE)
        except grpc.aio.AioRpcError as error:
            log.warning("cannot report jobs: %s", error.details())
            return batch
        again = []
        for result, receipt in zip(batch, reply.receipts, strict=True):
            if receipt.refusal.code in ("overloaded", "unavailable"):
                again.append(result)
                continue
            if trouble := receipt.refusal.message or receipt.rejection:
                log.warning("a %s result was not used: %s", self.job_type, trouble)
            self._release(result.token)
        return again

    def _release(self, token: str) -> None:
        del self._held[token]
        self._released.set()

    async def _until_holding(self, at_most: int) -> None:
        while len(self._held) > at_most:
            self._released.clear()
            await self._released.wait()
