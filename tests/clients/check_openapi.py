"""Holds the REST API to its OpenAPI document, with schemathesis.

Random requests are mostly refused, so a tour first gets a successful reply from each operation. Then the fuzzer runs,
with the ids that the tour left open. The two event streams never end, and are left out of both.

Usage: python check_openapi.py PATH_TO_CASEWORK
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import schemathesis

from dev_server import EXPENSE_CLAIM, Json, dev_server

STREAMS = ["WatchCase", "StreamChanges"]
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]
ANSWER = {"decision": "approve", "approvedAmount": 250, "costCentre": "R&D"}
MANAGER = "ben:managers"


class Api:
    """Calls operations by their ids, and checks each reply against the document."""

    def __init__(self, url: str) -> None:
        self.schema = schemathesis.openapi.from_url(f"{url}/openapi.json")
        paths = self.schema.raw_schema["paths"].values()
        self.uncalled = {operation["operationId"] for path in paths for operation in path.values()} - set(STREAMS)

    def __call__(self, name: str, caller: str | None = None, /, **fields: object) -> Json:
        operation = self.schema.find_operation_by_id(name)
        in_path = {key: fields.pop(key) for key in list(fields) if f"{{{key}}}" in operation.path}
        rest = {"query": fields} if operation.method.upper() == "GET" else {"body": fields}
        case = operation.Case(path_parameters=in_path, headers={"casework-as": caller} if caller else {}, **rest)
        response = case.call()
        assert response.status_code == 200, f"{name}: {response.text}"
        operation.validate_response(response)
        self.uncalled.discard(name)
        return response.json()

    def start(self, case_id: str) -> str:
        """Starts a claim, and returns the token of its first job."""
        claim = {"employee": "ana", "amount": 250, "description": "Train"}
        self("StartCase", workflowId="expense-claim", caseId=case_id, input=claim, labels={"team": "north"})
        return self("LeaseJobs", type="policy.check", wait="10s")["jobs"][0]["token"]

    def task(self, case_id: str) -> Json:
        """Starts a claim, and returns what names the manager's task."""
        self("CompleteJob", token=self.start(case_id), output={"inPolicy": True})
        [task] = self("ListTasks", MANAGER, caseId=case_id)["tasks"]
        return {"taskId": task["id"], "etag": task["etag"]}


def tour_tasks(api: Api) -> None:
    api("AnswerTask", MANAGER, **api.task("answered"), values=ANSWER)
    task = api.task("proposed")
    api("ClaimTask", MANAGER, taskId=task["taskId"])
    api("ReleaseTask", MANAGER, taskId=task["taskId"])
    api("AssignTask", taskId=task["taskId"], candidateGroups=["managers", "directors"], reason="Holidays")
    for response, caller in (("WithdrawProposal", None), ("DeclineProposal", MANAGER), ("AcceptProposal", MANAGER)):
        task["etag"] = api("GetTask", taskId=task["taskId"])["task"]["etag"]
        proposal_id = api("ProposeAnswer", **task, values=ANSWER)["proposalId"]
        api(response, caller, proposalId=proposal_id)


def tour_operations(api: Api) -> None:
    token, case = api.start("troubled"), {"caseId": "troubled"}
    api("RenewLeases", tokens=[token])
    api("FailJob", token=token, error="The policy service is down", noRetry=True)
    api("ReportJobs", results=[{"token": token, "output": {}}])
    api("HoldJobs", type="payment.send", reason="Month end")
    api("PatchCase", **case, data={"description": "Night train"})
    api("PublishWorkflow", definition={**EXPENSE_CLAIM, "name": "Expenses"})
    api("MigrateCase", **case, migration={"version": 2}, reason="A new name")
    [incident] = api("GetCase", **case)["view"]["obligations"]
    api("ResolveIncident", **case, incidentId=incident["id"], resolution="RESOLUTION_RETRY", reason="It is back")
    api("BulkUpdateCases", filter={"workflowId": "expense-claim"}, action="cancel", reason="Test", validateOnly=True)
    api("CancelCase", **case, reason="Withdrawn")
    api("ListHistory", **case)
    api("VerifyCase", **case)
    api("PurgeCase", **case, reason="Asked for")


def tour(api: Api) -> dict[str, list[str]]:
    """Calls every operation, and returns real values for the fuzzer to use."""
    api("PublishWorkflow", **EXPENSE_CLAIM)
    tour_tasks(api)
    tour_operations(api)
    task = api.task("open")
    proposal_id = api("ProposePatch", caseId="open", data={"description": "Taxi"})["proposalId"]
    api("SendEvent", type="receipt.scanned")
    api("GetWorkflow", workflowId="expense-claim", countCases=True)
    for name in ("GetCaller", "ListWorkflows", "ListCases", "ListPurges", "ListJobTypes"):
        api(name)
    assert not api.uncalled, f"the tour misses {sorted(api.uncalled)}"
    return {
        "path.caseId": ["open", "answered"],
        "path.taskId": [task["taskId"]],
        "path.proposalId": [proposal_id],
        "path.workflowId": ["expense-claim"],
        "body.workflowId": ["expense-claim"],
        "body.etag": [task["etag"]],
    }


def fuzz(url: str, known: dict[str, list[str]]) -> int:
    config = [f"hooks = {json.dumps(str(Path(__file__).with_name('schemathesis_hooks.py').resolve()))}"]
    for name, values in known.items():
        config.append(f'dictionaries."{name}".values = {json.dumps(values)}')
        config.append(f'parameters."{name}" = {{ dictionary = "{name}", probability = 0.7 }}')
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--checks", ",".join(CHECKS)]
    command += ["--seed=1", "--max-examples=30", "--phases=coverage,fuzzing", "--suppress-health-check=all"]
    command += ["--warnings=off", *(f"--exclude-operation-id={name}" for name in STREAMS)]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "schemathesis.toml").write_text("\n".join(config))
        return subprocess.run(command, cwd=folder, check=False).returncode


def main(binary: str) -> int:
    with dev_server(binary) as url:
        return fuzz(url, tour(Api(url)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
