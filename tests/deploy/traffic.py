"""What callers do to a running release, over REST."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

from release import Release
from support import HERE, Http, eventually


def publish(api: Http) -> None:
    api.post("/v1/workflows", json.loads((HERE / "parcel.json").read_text())).ok()


def start(api: Http, case: str) -> None:
    api.post("/v1/cases", {"workflowId": "parcel", "caseId": case}).ok()


def lease(api: Http, case: str) -> str:
    (job,) = api.post("/v1/jobs/lease", {"type": "pack", "wait": "20s", "lease": "600s"}).ok()["jobs"]
    assert job["caseId"] == case
    return str(job["token"])


def run_a_case(release: Release, case: str) -> None:
    """A failed attempt, a retry, a timer, a refused answer and a good one, through both gateways."""
    one, other = release.gateways()
    publish(one)
    start(one, case)
    other.post("/v1/jobs/fail", {"token": lease(other, case), "error": "out of tape"}).ok()
    one.post("/v1/jobs/complete", {"token": lease(one, case), "output": {}}).ok()
    (task,) = eventually("the task", lambda: other.get(f"/v1/tasks?caseId={case}").ok()["tasks"])
    answer = f"/v1/tasks/{task['id']}/answer"
    assert other.post(answer, {"etag": task["etag"], "values": {"signed": "maybe"}}).status == 422
    other.post(answer, {"etag": task["etag"], "values": {"signed": True}}).ok()
    assert one.get(f"/v1/cases/{case}").ok()["view"]["outcome"]["outcome"] == "sent"


def lose_a_race(release: Release, case: str) -> None:
    """One executor writes from its copy of a case that the other has changed."""
    one, other = release.gateways()
    start(one, case)
    token = lease(one, case)
    other.post(f"/v1/cases/{case}/propose", {"data": {"fragile": True}}).ok()
    one.post("/v1/jobs/complete", {"token": token, "output": {}}).ok()


def meet_a_broken_hook(release: Release, hook: socket.socket, case: str) -> None:
    with ThreadPoolExecutor() as pool:
        patch = pool.submit(release.gateways()[0].call, "PATCH", f"/v1/cases/{case}", {"data": {"fragile": True}})
        hook.accept()[0].close()
        assert patch.result().status == 503


def fill_a_queue(release: Release, case: str) -> None:
    """While the projector is paused, five calls bring more reports than may wait for one case."""
    api, (projector,) = release.gateways()[0], release.replicas("projector")
    start(api, case)
    reports = {"results": [{"token": lease(api, case), "output": {}}] * 1000}
    admins = [Http(f"http://{pod.address('admin')}") for pod in release.replicas("executor")]
    with ThreadPoolExecutor(5) as pool:
        projector.process.child.send_signal(signal.SIGSTOP)
        sent = [pool.submit(api.post, "/v1/jobs/report", reports) for _ in range(5)]
        try:
            eventually("overload", lambda: any('code="overloaded"' in admin.get("/metrics").text for admin in admins))
        finally:
            projector.process.child.send_signal(signal.SIGCONT)
        assert all(reply.result().status == 200 for reply in sent)
