"""The services, started with the arguments and variables that the chart renders."""

import dataclasses
import re

import settings
from conftest import TraceReceiver
from release import NOT_SERVING, SERVING, Release, running
from support import DEPLOY, SERVICES, Http, casework, eventually, run
from traffic import run_a_case


def serves_a_case(release: Release) -> None:
    for pod in release.pods:
        assert pod.probe("readinessProbe") == pod.probe("livenessProbe") == SERVING
    run_a_case(release, "first")
    api = release.gateways()[0]
    client = {"CASEWORK_SERVER": api.url, "CASEWORK_TOKEN": api.token, "CASEWORK_TLS_CA": str(api.ca)}
    run(casework(), "case", "verify", "first", env=client)
    assert dataclasses.replace(api, token="").get("/v1/cases/first").status == 401
    # Beyond loopback, these two would refuse to start with no service token.
    for pod in release.replicas("projector") + release.replicas("checks"):
        assert "CASEWORK_SERVICE_TOKEN" in [variable["name"] for variable in pod.container["env"]]


def test_every_variable_is_a_setting_of_its_service(release: Release) -> None:
    for deployment in release.all("Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        names = [variable["name"] for variable in container["env"]]
        assert len(names) == len(set(names))
        assert not settings.unknown(container["args"][1], names)


def test_the_manual_lists_exactly_the_settings_that_there_are() -> None:
    manual = (DEPLOY.parent / "docs" / "operations.md").read_text()
    assert set(re.findall(r"CASEWORK_[A-Z_]+", manual)) == set().union(*map(settings.known, SERVICES))


def test_a_case_runs_with_the_defaults(defaults: Release) -> None:
    with running(defaults):
        serves_a_case(defaults)


def test_a_case_runs_with_everything_on_and_each_service_sends_traces(
    everything_running: Release, traces: TraceReceiver
) -> None:
    serves_a_case(everything_running)
    assert everything_running.gateways()[0].url.startswith("https:")
    # A pod's name is among the resource's attributes.
    names = [everything_running.replicas(service)[0].name.encode() for service in SERVICES]
    eventually("traces", lambda: all(any(name in body for body in traces.bodies) for name in names))


def test_pods_fail_readiness_go_on_serving_and_exit_within_their_grace(everything: Release) -> None:
    folder = everything.folder / "stopping"
    folder.mkdir()
    with running(Release(everything.namespace, everything.manifest, folder)) as release:
        for pod in release.pods:
            pod.process.child.terminate()
            pod.wait_for("readinessProbe", NOT_SERVING)
            assert Http(f"http://{pod.address('admin')}").get("/healthz").status == 200
        for pod in release.pods:
            assert pod.process.child.wait(pod.template["spec"]["terminationGracePeriodSeconds"]) == 0
