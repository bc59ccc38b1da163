"""The Compose file, as far as it can be checked with no container engine."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import settings
from support import DEPLOY, SERVICES, Failed, Object, bare_environment, casework, run


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "auth.toml"))
    return tmp_path / "deploy" / "compose"


def services(folder: Path) -> dict[str, Object]:
    env = bare_environment(folder, DOCKER_HOST=f"unix://{folder}/no-engine")
    config = run("docker-compose", "--file", folder / "compose.yaml", "config", "--format", "json", env=env)
    return dict(json.loads(config)["services"])


def test_it_has_no_default_secrets(folder: Path) -> None:
    with pytest.raises(Failed, match=r"run \./init\.sh first"):
        services(folder)


def test_init_makes_private_secrets_once(folder: Path) -> None:
    run(folder / "init.sh", casework())
    assert tomllib.loads((folder / "auth.toml").read_text())["key"][0]["grants"] == ["admin"]
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    with pytest.raises(Failed, match="already has"):
        run(folder / "init.sh", casework())


def test_it_is_valid_names_real_files_and_settings_and_publishes_on_loopback(folder: Path) -> None:
    run(folder / "init.sh", casework())
    parsed = services(folder)
    for name in SERVICES:
        assert parsed[name]["command"] == ["serve", name]
        assert not settings.unknown(name, parsed[name]["environment"])
    for service in parsed.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(mount["source"]).exists() for mount in service.get("volumes", []) if mount["type"] == "bind")


def test_its_prometheus_settings_are_valid(folder: Path) -> None:
    shutil.copy(DEPLOY / "helm" / "casework" / "alerts.yaml", folder)
    run("promtool", "check", "config", folder / "prometheus.yaml")
