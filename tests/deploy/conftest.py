"""One API server, with two releases in it: the chart's defaults, and everything turned on."""

import json
import socket
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from apiserver import Kubernetes, kubernetes
from release import Release, running
from support import HERE


class TraceReceiver(ThreadingHTTPServer):
    """Keeps the bodies that are posted to OTLP's path for traces."""

    def __init__(self) -> None:
        bodies = self.bodies = list[bytes]()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                bodies.extend([body] if self.path == "/v1/traces" else [])
                self.send_response_only(200)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)


@pytest.fixture(scope="session")
def traces() -> Iterator[TraceReceiver]:
    with TraceReceiver() as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="session")
def silent_hook() -> Iterator[socket.socket]:
    """A check hook for `patch` that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kubernetes]:
    with kubernetes(tmp_path_factory.mktemp("kubernetes")) as up:
        yield up


@pytest.fixture(scope="session")
def defaults(cluster: Kubernetes, tmp_path_factory: pytest.TempPathFactory) -> Release:
    manifest = cluster.install("defaults", "--set", "image.repository=registry.example.com/casework")
    return Release("defaults", manifest, tmp_path_factory.mktemp("defaults"))


@pytest.fixture(scope="session")
def everything(
    cluster: Kubernetes, silent_hook: socket.socket, traces: TraceReceiver, tmp_path_factory: pytest.TempPathFactory
) -> Release:
    hook = {
        "name": "silent",
        "url": f"http://127.0.0.1:{silent_hook.getsockname()[1]}",
        "commands": ["patch"],
        "tenant": "default",
        "workflows": ["parcel"],
        "timeout": "30s",
        "token_env": "HOOK_TOKEN",
        "accepted_proposals": False,
    }
    values = ["--set-json", f"checks.hooks={json.dumps([hook])}"]
    values += ["--set", f"tracing.endpoint=http://127.0.0.1:{traces.server_port}"]
    manifest = cluster.install("everything", "--values", HERE / "everything.yaml", *values)
    return Release("everything", manifest, tmp_path_factory.mktemp("everything"))


@pytest.fixture(params=["defaults", "everything"])
def release(request: pytest.FixtureRequest) -> Release:
    installed: Release = request.getfixturevalue(request.param)
    return installed


@pytest.fixture(scope="session")
def everything_running(everything: Release) -> Iterator[Release]:
    with running(everything) as up:
        yield up
