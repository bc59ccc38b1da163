"""The official MCP client drives the proposal flow with an agent's key.

Usage: python check_mcp.py PATH_TO_CASEWORK
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from dev_server import EXPENSE_CLAIM, Json, dev_server

CALLERS = {"backend": ["--grant", "admin"], "assistant": ["--grant", "agent"], "ben": ["--group", "managers"]}
GOOD = {"decision": "approve", "approvedAmount": 250, "costCentre": "R&D"}
BAD = {"decision": "maybe", "approvedAmount": "all of it", "tip": 5}


def new_key(binary: str, subject: str, auth: Path) -> str:
    made = json.loads(subprocess.check_output([binary, "key", "new", subject, *CALLERS[subject], "--json"]))
    with auth.open("a") as file:
        file.write(made["entry"])
    return made["key"]


def post(url: str, key: str, body: Json, status: int = 200) -> Json:
    response = httpx2.post(url, json=body, headers={"Authorization": f"Bearer {key}"})
    assert response.status_code == status, response.text
    return response.json()


def open_claim(url: str, key: str) -> str:
    """Starts a claim and takes it as far as the manager's task."""
    post(f"{url}/v1/workflows", key, EXPENSE_CLAIM)
    claim = {"employee": "ana", "amount": 250, "description": "Train"}
    case_id = post(f"{url}/v1/cases", key, {"workflowId": "expense-claim", "input": claim})["caseId"]
    [job] = post(f"{url}/v1/jobs/lease", key, {"type": "policy.check", "wait": "10s"})["jobs"]
    post(f"{url}/v1/jobs/complete", key, {"token": job["token"], "output": {"inPolicy": True}})
    return case_id


@asynccontextmanager
async def connected(url: str, key: str, mode: str) -> AsyncIterator[Client]:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client: Client, tool: str, arguments: Json, refused: str | None = None) -> Json:
    result = await client.call_tool(tool, arguments)
    assert result.is_error == (refused is not None), result
    assert result.structured_content.get("code") == refused, result
    return result.structured_content


async def proposal_flow(url: str, keys: dict[str, str], mode: str) -> None:
    case = {"caseId": open_claim(url, keys["backend"])}

    async with connected(url, "not-a-key", mode) as stranger:
        await call(stranger, "list_tasks", {}, refused="unauthenticated")

    async with connected(url, keys["assistant"], mode) as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert "etag" in tools["propose_answer"].input_schema["required"]

        [found] = (await call(agent, "list_tasks", {}))["tasks"]
        task = (await call(agent, "get_task", {"taskId": found["id"]}))["task"]
        assert set(task["form"]["required"]) == set(GOOD) and not task["answerable"], task
        target = {"taskId": task["id"], "etag": task["etag"]}
        before = await call(agent, "get_case", case)

        # A bad dry run names every bad field, just as a person's answer over REST would.
        dry_run = {**target, "validateOnly": True}
        problem = await call(agent, "propose_answer", {**dry_run, "values": BAD}, refused="validation_failed")
        assert {error["loc"][0] for error in problem["errors"]} == {*BAD, "costCentre"}, problem
        over_rest = post(f"{url}/v1/tasks/{task['id']}/answer", keys["ben"], {**target, "values": BAD}, status=422)
        assert problem == over_rest, over_rest

        # Neither a good dry run nor the agent's own answer changes the case.
        assert (await call(agent, "propose_answer", {**dry_run, "values": GOOD}))["committed"] is False
        await call(agent, "answer_task", {**target, "values": GOOD}, refused="forbidden")
        assert await call(agent, "get_case", case) == before

        patch = await call(agent, "propose_patch", {**case, "data": {"description": "Train to Lyon"}})
        await call(agent, "withdraw_proposal", {"proposalId": patch["proposalId"]})

        proposed = await call(agent, "propose_answer", {**target, "values": GOOD, "note": "Within policy"})
        assert proposed["committed"] is True
        accept = f"{url}/v1/proposals/{proposed['proposalId']}/accept"
        post(accept, keys["assistant"], {}, status=403)
        post(accept, keys["ben"], {"edits": {"approvedAmount": 200}})

        after = await call(agent, "get_case", case)
        assert after["context"] == {**before["context"], **GOOD, "approvedAmount": 200}, after
        last = (await call(agent, "list_history", case))["entries"][-1]
        assert last["subject"] == "ben" and "proposal_accepted" in [event["type"] for event in last["events"]], last
        assert (await call(agent, "get_task", {"taskId": task["id"]}, refused="invalid_state"))["reason"] == "closed"


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        auth = Path(folder) / "auth.toml"
        keys = {subject: new_key(binary, subject, auth) for subject in CALLERS}
        with dev_server(binary, "--auth", str(auth)) as url:
            # The newest protocol has no handshake, and the older ones begin with one.
            for mode in ("auto", "legacy"):
                asyncio.run(proposal_flow(url, keys, mode))
                print(f"ok: the proposal flow, in the client's {mode} mode")


if __name__ == "__main__":
    main(sys.argv[1])
