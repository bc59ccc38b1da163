"""Runs a release's Deployments as processes, doing what a kubelet would.

Arguments and variables are the rendered ones. Only addresses and mount paths are changed, to loopback and a folder.
"""

import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from support import SERVICES, Http, Object, Process, casework, certificate, free_address, run, started

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


@dataclass(eq=False)
class Pod:
    name: str
    template: Object
    # The loopback address that stands for each port that the container declares.
    addresses: dict[int, str] = field(init=False)
    process: Process = field(init=False)

    def __post_init__(self) -> None:
        self.addresses = {port["containerPort"]: free_address() for port in self.container["ports"]}

    @property
    def container(self) -> Object:
        (only,) = self.template["spec"]["containers"]
        return dict(only)

    def address(self, port_name: str) -> str:
        (number,) = (port["containerPort"] for port in self.container["ports"] if port["name"] == port_name)
        return self.addresses[number]

    def matches(self, selector: Object) -> bool:
        return bool(selector.items() <= self.template["metadata"]["labels"].items())

    def probe(self, kind: str) -> bytes | None:
        """The reply to one of the container's probes, which a kubelet sends with no TLS."""
        address = self.addresses[self.container[kind]["grpc"]["port"]]
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/grpc.health.v1.Health/Check")
            try:
                return check(b"", timeout=3)
            except grpc.RpcError:
                return None

    def wait_for(self, kind: str, reply: bytes) -> None:
        self.process.wait_until(f"the {kind} of {self.name}", lambda: self.probe(kind) == reply)


@dataclass
class Release:
    namespace: str
    manifest: list[Object]
    folder: Path
    pods: list[Pod] = field(default_factory=list)
    secrets: dict[str, dict[str, str]] = field(default_factory=dict)
    admin_key: str = ""

    def all(self, kind: str) -> list[Object]:
        return [item for item in self.manifest if item["kind"] == kind]

    def one(self, kind: str, name: str) -> Object:
        (item,) = (item for item in self.all(kind) if item["metadata"]["name"] == name)
        return item

    def replicas(self, service: str) -> list[Pod]:
        return [pod for pod in self.pods if pod.container["name"] == service]

    def gateways(self) -> list[Http]:
        (port,) = self.one("Service", "casework-gateway")["spec"]["ports"]
        scheme = "https" if port["appProtocol"] == "https" else "http"
        urls = [f"{scheme}://{pod.address(port['targetPort'])}" for pod in self.replicas("gateway")]
        return [Http(url, self.admin_key, self.folder / "ca.crt") for url in urls]

    def make_secrets(self, database: str) -> None:
        """The ones that docs/deployment.md says to create."""
        key = json.loads(run(casework(), "key", "new", "admin", "--grant", "admin", "--json"))
        self.admin_key = key["key"]
        certificate(self.folder)
        self.secrets = {
            "casework": {"database-url": database, "auth.toml": key["entry"], "service-token": secrets.token_hex()},
            "casework-tls": {name: (self.folder / name).read_text() for name in ("tls.crt", "tls.key", "ca.crt")},
        }

    def make_pods(self) -> None:
        least = {it["spec"]["scaleTargetRef"]["name"]: it["spec"] for it in self.all("HorizontalPodAutoscaler")}
        for deployment in self.all("Deployment"):
            name, spec = deployment["metadata"]["name"], deployment["spec"]
            count = least[name]["minReplicas"] if name in least else spec["replicas"]
            self.pods += [Pod(f"{name}-{number}", spec["template"]) for number in range(count)]

    def mount(self, pod: Pod) -> dict[str, Path]:
        folders = {}
        for mount in pod.container.get("volumeMounts", []):
            (volume,) = (volume for volume in pod.template["spec"]["volumes"] if volume["name"] == mount["name"])
            if source := volume.get("secret"):
                files = self.secrets[source["secretName"]]
                files = {item["path"]: files[item["key"]] for item in source.get("items", [])} or files
            else:
                files = self.one("ConfigMap", volume["configMap"]["name"])["data"]
            folder = folders[mount["mountPath"]] = self.folder / pod.name / mount["name"]
            folder.mkdir(parents=True)
            for name, text in files.items():
                (folder / name).write_text(text)
        return folders

    def environment(self, pod: Pod) -> dict[str, str]:
        mounts, variables = self.mount(pod), dict[str, str]()
        for variable in pod.container["env"]:
            match variable:
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = self.secrets[name][key]
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    value = pod.name
                case _:
                    value = re.sub(r"\$\((\w+)\)", lambda named: variables[named[1]], variable["value"])
                    value = self.on_this_machine(pod, mounts, value)
            variables[variable["name"]] = value
        return variables

    def on_this_machine(self, pod: Pod, mounts: dict[str, Path], value: str) -> str:
        if listen := re.fullmatch(r"0\.0\.0\.0:(\d+)", value):
            return pod.addresses[int(listen[1])]
        if value.startswith("/"):
            return str(mounts[str(Path(value).parent)] / Path(value).name)
        if url := re.fullmatch(rf"(https?)://([\w-]+)\.{self.namespace}\.svc:(\d+)", value):
            service = self.one("Service", url[2])["spec"]
            (port,) = (port for port in service["ports"] if port["port"] == int(url[3]))
            urls = [
                f"{url[1]}://{it.address(port['targetPort'])}" for it in self.pods if it.matches(service["selector"])
            ]
            # A headless name has every pod's address. Any other gives a connection to one pod.
            headless = service.get("clusterIP") == "None"
            return ",".join(urls) if headless else urls[self.pods.index(pod) % len(urls)]
        assert ".svc" not in value, f"{value} names no Service of this release"
        return value


@contextmanager
def new_database() -> Iterator[str]:
    server, name = os.environ["CASEWORK_TEST_DATABASE"], f"casework_deploy_{secrets.token_hex(6)}"
    run("psql", "--no-psqlrc", "--command", f"CREATE DATABASE {name}", server)
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        run("psql", "--no-psqlrc", "--command", f"DROP DATABASE {name} WITH (FORCE)", server)


@contextmanager
def running(release: Release) -> Iterator[Release]:
    """Starts every pod at once, on an empty database, and waits for their probes."""
    with new_database() as database, ExitStack() as processes:
        release.make_secrets(database)
        release.make_pods()
        for pod in release.pods:
            assert "command" not in pod.container, "the image's entry point is the binary"
            log, env = release.folder / f"{pod.name}.log", release.environment(pod)
            pod.process = processes.enter_context(started(log, casework(), *pod.container["args"], env=env))
        for pod in release.pods:
            pod.wait_for("startupProbe", SERVING)
        assert all(release.replicas(service) for service in SERVICES)
        yield release
