"""The dashboards and alerts, against a real Prometheus that scrapes the release as its PodMonitor says."""

import json
import math
import re
import socket
import time
from collections.abc import Iterator
from urllib.parse import urlencode

import pytest
import yaml

import traffic
from release import Release
from support import CHART, HERE, Http, Object, eventually, free_address, run, started

RULES: list[Object] = [
    rule for group in yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"] for rule in group["rules"]
]
DASHBOARDS: dict[str, Object] = {file.name: json.loads(file.read_text()) for file in CHART.glob("dashboards/*.json")}


def targets(datasource: str) -> dict[str, Object]:
    return {
        f"{name}: {panel['title']}: {target['refId']}": target
        for name, dashboard in sorted(DASHBOARDS.items())
        for panel in dashboard["panels"]
        if panel["datasource"]["type"] == datasource
        for target in panel["targets"]
    }


def scrape_config(release: Release) -> Object:
    """What the Prometheus operator makes of a PodMonitor, with the pods listed in place of discovered."""
    monitor = release.one("PodMonitor", "casework")["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    found = []
    for pod in filter(lambda pod: pod.matches(monitor["selector"]["matchLabels"]), release.pods):
        own = pod.template["metadata"]["labels"]
        labels = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", name): value for name, value in own.items()}
        found.append({"targets": [pod.address(endpoint["port"])], "labels": labels | {"namespace": release.namespace}})
    relabelings = [
        {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in rule.items()}
        for rule in endpoint["relabelings"]
    ]
    return {"job_name": "pods", "scrape_interval": "1s", "static_configs": found, "relabel_configs": relabelings}


def values(prometheus: Http, query: str) -> list[float]:
    series = prometheus.get("/api/v1/query?" + urlencode({"query": query})).ok()["data"]["result"]
    return [value for one in series if math.isfinite(value := float(one["value"][1]))]


def wait_for_two_scrapes(prometheus: Http, release: Release) -> None:
    """A rate needs two samples, and they come a second apart."""
    fresh = f"up == 1 and timestamp(up) > {time.time() + 1}"
    eventually("two scrapes", lambda: len(values(prometheus, fresh)) == len(release.pods))


@pytest.fixture(scope="module")
def prometheus(
    everything_running: Release, silent_hook: socket.socket, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Http]:
    release, folder, address = everything_running, tmp_path_factory.mktemp("prometheus"), free_address()
    (folder / "rules.json").write_text(json.dumps(release.one("PrometheusRule", "casework")["spec"]))
    config = {"rule_files": ["rules.json"], "scrape_configs": [scrape_config(release)]}
    (folder / "config.json").write_text(json.dumps(config))
    flags = ["--config.file=config.json", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with started(folder / "prometheus.log", "prometheus", *flags) as process:
        api = Http(f"http://{address}")
        process.wait_until("Prometheus", lambda: api.get("/-/ready").status == 200)
        traffic.run_a_case(release, "before")
        traffic.lose_a_race(release, "raced")
        traffic.meet_a_broken_hook(release, silent_hook, "raced")
        traffic.fill_a_queue(release, "stalled")
        wait_for_two_scrapes(api, release)
        for number in range(3):
            traffic.run_a_case(release, f"scraped-{number}")
        wait_for_two_scrapes(api, release)
        yield api


@pytest.mark.parametrize("name", targets("prometheus"))
def test_a_panel_has_data(prometheus: Http, name: str) -> None:
    query = targets("prometheus")[name]["expr"].replace("$__rate_interval", "5m")
    for namespace in ("everything", ".*"):
        assert values(prometheus, query.replace("$namespace", namespace)), query
    assert not values(prometheus, query.replace("$namespace", "elsewhere"))


def test_the_dashboards_find_the_namespace(prometheus: Http) -> None:
    variables = [variable for it in DASHBOARDS.values() for variable in it["templating"]["list"]]
    (query,) = {variable["query"] for variable in variables if variable["type"] == "query"}
    parts = re.fullmatch(r"label_values\((.+), (\w+)\)", query)
    assert parts
    found = prometheus.get(f"/api/v1/label/{parts[2]}/values?" + urlencode({"match[]": parts[1]})).ok()
    assert found["data"] == ["everything"]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_has_data_to_compare_with_its_threshold(prometheus: Http, rule: Object) -> None:
    measured, thresholds = re.subn(r"[<>] [\d.]+\s*$", "", rule["expr"])
    assert thresholds == 1
    assert values(prometheus, measured)


def test_a_query_for_what_is_not_measured_has_no_data(prometheus: Http) -> None:
    assert not values(prometheus, 'sum(rate(casework_inputs_total{result="misspelt"}[5m]))')


def test_prometheus_loads_the_rules_that_the_chart_renders(prometheus: Http) -> None:
    groups = prometheus.get("/api/v1/rules").ok()["data"]["groups"]
    assert [rule["name"] for group in groups for rule in group["rules"]] == [rule["alert"] for rule in RULES]


def test_the_chart_carries_the_dashboards_unchanged(everything: Release) -> None:
    files = everything.one("ConfigMap", "casework-dashboards")["data"]
    assert {name.removeprefix("casework-"): json.loads(text) for name, text in files.items()} == DASHBOARDS


def test_promtool_sees_each_alert_both_fire_and_stay_quiet() -> None:
    run("promtool", "check", "rules", CHART / "alerts.yaml")
    run("promtool", "test", "rules", HERE / "alerts.test.yaml")
    tests = yaml.safe_load((HERE / "alerts.test.yaml").read_text())["tests"]
    tried = {(check["alertname"], "exp_alerts" in check) for test in tests for check in test["alert_rule_test"]}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
