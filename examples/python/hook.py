"""A check hook: it refuses an answer on grounds that only the application knows."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import grpc
from casework.v1.case_service_pb2 import GetCaseRequest
from casework.v1.case_service_pb2_grpc import CaseServiceStub
from casework.v1.check_hook_service_pb2 import CheckCommandRequest, CheckCommandResponse
from casework.v1.check_hook_service_pb2_grpc import CheckHookServiceServicer, add_CheckHookServiceServicer_to_server
from casework.v1.common_pb2 import FieldError

from client import bearer

# Stands in for the application's database.
CLOSED_COST_CENTRES = {"Lisbon office": datetime(2024, 6, 30, tzinfo=UTC)}


@dataclass
class CostCentres(CheckHookServiceServicer):
    cases: CaseServiceStub

    async def CheckCommand(
        self, request: CheckCommandRequest, context: grpc.aio.ServicerContext[CheckCommandRequest, Any]
    ) -> CheckCommandResponse:
        # The form and the author's rules have passed, so the field is there.
        closed = CLOSED_COST_CENTRES.get(json.loads(request.command.values.text)["costCentre"])
        # The hook needs no key of its own. This token reads what the person who is answering may read.
        case = await self.cases.GetCase(
            GetCaseRequest(case_id=request.command.case_id),
            metadata=bearer(request.read_token),
            timeout=context.time_remaining(),
        )
        if closed and closed < case.create_time.ToDatetime(UTC):
            error = FieldError(loc=["costCentre"], type="closed", msg="It was closed before this claim was made")
            return CheckCommandResponse(reject=CheckCommandResponse.Reject(errors=[error]))
        return CheckCommandResponse(accept=CheckCommandResponse.Accept())


async def serve(address: str, cases: CaseServiceStub) -> grpc.aio.Server:
    server = grpc.aio.server()
    add_CheckHookServiceServicer_to_server(CostCentres(cases), server)
    server.add_insecure_port(address)
    await server.start()
    return server
