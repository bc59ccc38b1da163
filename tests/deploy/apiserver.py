"""A real kube-apiserver on etcd, with no nodes, and Helm to install the chart in it."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from support import CHART, Http, Object, Reply, bare_environment, certificate, free_address, run, started

PLURALS = {"Ingress": "ingresses", "NetworkPolicy": "networkpolicies"}


@dataclass
class Kubernetes:
    api: Http
    home: Path

    def helm(self, *arguments: str | Path) -> str:
        return run("helm", *arguments, env=bare_environment(self.home, KUBECONFIG=str(self.home / "kubeconfig")))

    def install(self, namespace: str, *values: str | Path) -> list[Object]:
        """Installs the chart in a new namespace that enforces `restricted`, and returns what was rendered."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.api.post("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}}).ok()
        self.helm("install", "casework", CHART, "--namespace", namespace, *values)
        manifest = self.helm("get", "manifest", "casework", "--namespace", namespace)
        return [document for document in yaml.safe_load_all(manifest) if document]

    def try_to_create(self, namespace: str, item: Object) -> Reply:
        """Puts a copy through validation and admission. A field that the server doesn't know is an error."""
        version, kind = item["apiVersion"], item["kind"]
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        path = f"{group}/namespaces/{namespace}/{PLURALS.get(kind, kind.lower() + 's')}"
        copy = item | {"metadata": item["metadata"] | {"name": "copy"}}
        return self.api.post(f"{path}?dryRun=All&fieldValidation=Strict", copy)

    def define(self, kind: str) -> None:
        """Stands in for one of the Prometheus operator's kinds, and takes any spec."""
        group, plural = "monitoring.coreos.com", kind.lower() + "s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition).ok()


@contextmanager
def kubernetes(home: Path) -> Iterator[Kubernetes]:
    store, peer, address = f"http://{free_address()}", f"http://{free_address()}", free_address()
    ca, token = certificate(home), secrets.token_hex()
    (home / "tokens.csv").write_text(f"{token},tests,tests,system:masters\n")
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": f"https://{address}", "certificate-authority": str(ca)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (home / "kubeconfig").write_text(json.dumps(kubeconfig))
    etcd = [
        "--data-dir=etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={address.split(':')[1]}",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        "--service-account-key-file=tls.key",
        "--service-account-signing-key-file=tls.key",
        "--service-cluster-ip-range=10.96.0.0/24",
        # So that it is pod security, and not validation, that refuses a privileged pod.
        "--allow-privileged",
    ]
    with (
        started(home / "etcd.log", "etcd", *etcd),
        started(home / "kube-apiserver.log", "kube-apiserver", *apiserver) as server,
    ):
        cluster = Kubernetes(Http(f"https://{address}", token, ca), home)
        server.wait_until("the API server", lambda: cluster.api.get("/readyz").status == 200)
        for kind in ("PodMonitor", "PrometheusRule"):
            cluster.define(kind)
        served = "/apis/monitoring.coreos.com/v1"
        server.wait_until("the operator's kinds", lambda: cluster.api.get(served).text.count('"singularName"') == 2)
        yield cluster
