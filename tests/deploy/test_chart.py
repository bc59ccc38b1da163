"""The chart, as Helm and the API server judge it."""

import copy
import json

import pytest
import yaml

from apiserver import Kubernetes
from release import Release
from support import CHART, SERVICES, Failed, Object

IMAGE = ("--set", "image.repository=registry.example.com/casework")


def pod_of(deployment: Object) -> Object:
    return {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(deployment["spec"]["template"])}


def test_helm_finds_nothing_to_warn_of(cluster: Kubernetes) -> None:
    cluster.helm("lint", "--strict", CHART, *IMAGE)


def test_every_object_passes_strict_validation(cluster: Kubernetes, release: Release) -> None:
    for kind in ("Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"):
        assert len(release.all(kind)) == len(SERVICES)
    assert not release.all("Secret")
    for item in release.manifest:
        cluster.try_to_create(release.namespace, item).ok()


def test_every_template_is_rendered_by_one_release(cluster: Kubernetes, everything: Release) -> None:
    manifest = cluster.helm("get", "manifest", "casework", "--namespace", everything.namespace)
    assert [file.name for file in CHART.glob("templates/*.yaml") if f"templates/{file.name}" not in manifest] == []


def test_a_misspelt_field_is_refused(cluster: Kubernetes, defaults: Release) -> None:
    deployment = copy.deepcopy(defaults.one("Deployment", "casework-executor"))
    deployment["spec"]["replica"] = 2
    reply = cluster.try_to_create(defaults.namespace, deployment)
    assert reply.status == 400 and "unknown field" in reply.text


def test_every_pod_is_admitted_as_restricted(cluster: Kubernetes, release: Release) -> None:
    # Pod security only warns of a Deployment. It is enforced when the pods are created.
    for deployment in release.all("Deployment"):
        cluster.try_to_create(release.namespace, pod_of(deployment)).ok()


@pytest.mark.parametrize("loosened", [{"privileged": True, "allowPrivilegeEscalation": True}, {"capabilities": {}}])
def test_a_pod_with_more_privileges_is_refused(cluster: Kubernetes, release: Release, loosened: Object) -> None:
    pod = pod_of(release.one("Deployment", "casework-executor"))
    pod["spec"]["containers"][0]["securityContext"] |= loosened
    reply = cluster.try_to_create(release.namespace, pod)
    assert reply.status == 403 and 'violates PodSecurity "restricted' in json.loads(reply.text)["message"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("image.repository=", "image.repository"),
        ("executor.replica=3", "replica"),
        ("executor.databaseConnections=4", "databaseConnections"),
        ("gateway.publicUrl=https://example.com/cases", "publicUrl"),
        ("secrets.auth.name=", "auth"),
        ("ingress.enabled=true", "ingress.host"),
    ],
)
def test_values_that_could_not_work_are_refused(cluster: Kubernetes, setting: str, named: str) -> None:
    with pytest.raises(Failed, match=named):
        cluster.helm("template", CHART, *IMAGE, "--set", setting)


def test_no_network_policy_lets_everyone_in(release: Release) -> None:
    for policy in release.all("NetworkPolicy"):
        assert all(rule["from"] and rule["ports"] for rule in policy["spec"]["ingress"])


def test_the_gateway_may_call_the_provider_that_signs_people_in(cluster: Kubernetes) -> None:
    env = json.dumps([{"name": "CASEWORK_OIDC_ISSUER", "value": "https://login.example.com:8443/realms/acme"}])
    only = ("--show-only", "templates/network-policies.yaml")
    rendered = cluster.helm("template", "casework", CHART, *IMAGE, *only, "--set-json", f"gateway.env={env}")
    policies = yaml.safe_load_all(rendered)
    allowed = [it["metadata"]["name"] for it in policies if {"ports": [{"port": 8443}]} in it["spec"]["egress"]]
    assert allowed == ["casework-gateway"]
