#!/usr/bin/env bash
# Tests the Helm chart, the dashboards, the alerts and the Compose file against real servers on loopback.
#
# Usage: CASEWORK_TEST_DATABASE=postgres://… tests/deploy/run.sh PATH_TO_CASEWORK [PYTEST_ARGUMENT…]
#
# Needs Python 3.11, openssl and psql; conda-forge's kubernetes-server, kubernetes-helm, etcd and docker-compose; and
# Debian's prometheus, which has promtool. The database's user must be able to create databases.
set -euo pipefail

CASEWORK_TEST_BINARY=$(realpath -e "${1:?usage: $0 PATH_TO_CASEWORK}")
export CASEWORK_TEST_BINARY
: "${CASEWORK_TEST_DATABASE:?set it to a postgres:// URL}"
for tool in docker-compose etcd helm kube-apiserver openssl prometheus promtool psql python3; do
  command -v "$tool" >/dev/null || { echo "$tool is not on PATH" >&2 && exit 1; }
done

cd "$(dirname "$0")"
[[ -d .venv ]] || python3 -m venv .venv
PATH=$PWD/.venv/bin:$PATH
pip install --quiet --disable-pip-version-check --requirement requirements.txt
ruff check --quiet
mypy --strict --no-error-summary .
exec pytest --quiet --tb=short -p no:cacheprovider "${@:2}"
