"""Runs `casework dev` for a check."""

import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

EXPENSE_CLAIM: Json = json.loads((Path(__file__).parents[2] / "examples/workflows/expense-claim.json").read_text())


@contextmanager
def dev_server(binary: str, *flags: str) -> Iterator[str]:
    """Serves an empty store on a free loopback port, and yields its URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen([binary, "dev", "--data", data, "--listen", address, *flags]) as server,
    ):
        try:
            wait_until_ready(f"http://{address}", server)
            yield f"http://{address}"
        finally:
            server.terminate()


def wait_until_ready(url: str, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 30
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(f"{url}/readyz", timeout=5).close()
        except OSError:
            time.sleep(0.1)
        else:
            return
    raise RuntimeError("the server did not become ready")
