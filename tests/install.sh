#!/usr/bin/env bash
# Installs the binary from the repository's git URL and from its packaged crates, and runs each one's demo elsewhere.
# It builds every dependency once more, so it is run before a release and not by CI.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}
cd "$work"

runs_the_demo() {
  local casework=$work/$1/bin/casework url
  "$casework" dev --demo --data "$1-data" --listen 127.0.0.1:0 >"$1.log" 2>&1 &
  timeout 60 sh -c "until grep -q 'task answer' $1.log; do sleep 0.2; done" || { cat "$1.log" && exit 1; }
  url=$(grep -om1 'http://127.0.0.1:[0-9]*' "$1.log")
  "$casework" task list --server "$url" | grep -q 'Expense claim'
  kill $! && wait $!
  echo "ok: installed from $1"
}

cargo install --quiet --debug --locked --root git --git "file://$root" casework
runs_the_demo git

# The crates name each other by version, and no registry has them yet.
cargo package --quiet --manifest-path "$root/Cargo.toml" --workspace --no-verify \
  --exclude casework-tests --exclude casework-conformance
patches=()
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xf "$crate"
  folder=$(basename "$crate" .crate)
  [[ ${folder%-*} == casework ]] || patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'")
done
cargo install --quiet --debug --root package "${patches[@]}" --path casework-[0-9]*
runs_the_demo package
