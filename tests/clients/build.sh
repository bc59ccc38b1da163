#!/usr/bin/env bash
# Generates each example's stubs, and then lints, type-checks and builds it. It needs no server.
#
# Needs buf, jq, Python 3.11, Node 20 and Go 1.23, or later ones, and Debian's protobuf-compiler-grpc, protoc-gen-go,
# protoc-gen-go-grpc, golang-google-grpc-dev and golang-github-golang-protobuf-1-5-dev.
# shellcheck disable=SC2329 # The builds are called by name.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")

# Ruff covers all the Python in the repository.
build_python() {
  local venv=$root/tests/clients/.venv
  [[ -d $venv ]] || python3 -m venv "$venv"
  PATH=$venv/bin:$PATH
  pip install --quiet --no-compile --disable-pip-version-check --requirement "$root/tests/clients/requirements.txt"
  buf generate
  ruff check --quiet --no-cache "$root"
  ruff format --quiet --no-cache --diff "$root"
  mypy --no-error-summary
  mypy --strict --no-error-summary "$root/fuzz/seed.py"
}

build_typescript() {
  npm ci --silent --no-audit
  npm run --silent generate
  npm run --silent lint
  npm run --silent build
}

# GOPATH mode builds against the system's packages, so it needs no module proxy.
build_go() {
  buf generate
  gofmt -d ./*.go | diff /dev/null -
  gopath=$(mktemp -d)
  trap 'rm -rf "$gopath"' EXIT
  mkdir -p "$gopath/src/example.com"
  cp -r . "$gopath/src/example.com/expenses"
  cd "$gopath/src/example.com/expenses"
  export GO111MODULE=off CGO_ENABLED=0 GOPATH=$gopath:/usr/share/gocode
  go vet .
  go build -o "$root/examples/go/expenses" .
}

declare -A builds
for language in python typescript go; do
  (cd "$root/examples/$language"; "build_$language") &
  builds[$language]=$!
done

status=0
for language in "${!builds[@]}"; do
  if wait "${builds[$language]}"; then
    echo "ok $language: stubs, lint and types"
  else
    echo "FAILED $language: stubs, lint and types" >&2
    status=1
  fi
done
exit $status
