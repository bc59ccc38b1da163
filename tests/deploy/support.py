"""Processes, ports, HTTP and waiting."""

import json
import os
import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

HERE = Path(__file__).resolve().parent
DEPLOY = HERE.parent.parent / "deploy"
CHART = DEPLOY / "helm" / "casework"
SERVICES = ("projector", "checks", "executor", "gateway")

Object: TypeAlias = dict[str, Any]
T = TypeVar("T")

_ports_given: set[int] = set()


def casework() -> str:
    return os.environ["CASEWORK_TEST_BINARY"]


def free_address() -> str:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return f"127.0.0.1:{port}"


class Failed(Exception):
    """A program exited with other than 0. The message has its output."""


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, check=False, env=env, capture_output=True, text=True, timeout=90, stdin=subprocess.DEVNULL
    )
    if done.returncode:
        raise Failed(f"{Path(command[0]).name} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def bare_environment(home: Path, **more: str) -> dict[str, str]:
    """With none of the user's own settings, so that no tool finds a real cluster, engine or proxy."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), **more}


def eventually(what: str, attempt: Callable[[], T | None], seconds: float = 45) -> T:
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    log: Path

    def wait_until(self, what: str, ready: Callable[[], bool]) -> None:
        def attempt() -> bool:
            assert self.child.poll() is None, f"{self.log.stem} has exited:\n{self.log.read_text()[-3000:]}"
            try:
                return ready()
            except OSError:
                return False

        eventually(f"{what}; see {self.log}", attempt)


@contextmanager
def started(log: Path, *command: str, env: Mapping[str, str] | None = None) -> Iterator[Process]:
    with log.open("wb") as output:
        environment = bare_environment(log.parent) if env is None else env
        child = subprocess.Popen(command, env=environment, cwd=log.parent, stdout=output, stderr=output)
    try:
        yield Process(child, log)
    finally:
        child.kill()
        child.wait()


def certificate(folder: Path) -> Path:
    """Writes tls.crt and tls.key for 127.0.0.1, and returns ca.crt, the authority that signed them."""
    new = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "rsa:2048"]
    ca, ca_key = folder / "ca.crt", folder / "ca.key"
    run(*new, "-subj", "/CN=test", "-keyout", ca_key, "-out", ca, "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-subj", "/CN=127.0.0.1"]
    run(*new, *leaf, "-CA", ca, "-CAkey", ca_key, "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
    return ca


@dataclass
class Reply:
    status: int
    text: str

    def ok(self) -> Object:
        assert self.status in (200, 201), self.text
        body: Object = json.loads(self.text)
        return body


@dataclass
class Http:
    url: str
    token: str = ""
    ca: Path | None = None

    def call(self, method: str, path: str, body: Object | None = None, media: str = "application/json") -> Reply:
        headers = {"Content-Type": media} if body is not None else {}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        data = None if body is None else json.dumps(body).encode()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.ca:
            context.load_verify_locations(self.ca)
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=context))
        with opener.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=45) as reply:
            return Reply(reply.status, reply.read().decode())

    def get(self, path: str) -> Reply:
        return self.call("GET", path)

    def post(self, path: str, body: Object) -> Reply:
        return self.call("POST", path, body)
