#!/usr/bin/env bash
# Runs the Python, TypeScript and Go examples, the official MCP client and schemathesis against real services.
#
# Usage: tests/clients/run.sh PATH_TO_CASEWORK
#
# It begins with build.sh, which lists what must be installed.
set -euo pipefail

casework=$(realpath "${1:?usage: $0 PATH_TO_CASEWORK}")
here=$(realpath "$(dirname "$0")")
examples=$(realpath "$here/../../examples")
python=$here/.venv/bin/python
"$here/build.sh"

work=$(mktemp -d)
unset "${!CASEWORK_@}" "${!OTEL_@}" RUST_LOG

finish() {
  local status=$?
  { jobs -p | xargs -r kill -KILL || true; wait; } 2>/dev/null
  ((status == 0)) || tail -n 30 "$work"/*.log >&2 || true
  rm -rf "$work"
}
trap finish EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# await_line LOG PATTERN
await_line() {
  for _ in {1..300}; do
    grep -qs -- "$2" "$1" && return
    sleep 0.1
  done
  fail "no line matches '$2' in $(basename "$1")"
}

# serve SERVICE [FLAG…] starts it on a free port and sets url[SERVICE].
declare -A url
serve() {
  "$casework" serve "$@" --listen 127.0.0.1:0 2>"$work/$1.log" &
  await_line "$work/$1.log" '"listening"'
  url[$1]=$(jq -r 'select(.message == "listening").url' "$work/$1.log")
}

# new_key SUBJECT TENANT GRANTS
new_key() {
  "$casework" key new "$1" --tenant "$2" --grant "$3" --json >"$work/key.json"
  jq -r .entry "$work/key.json" >>"$work/auth.toml"
  jq -r .key "$work/key.json"
}

as_admin() { CASEWORK_TOKEN=${admin_key[$language]} "$casework" "$@" --json; }

# launch [VARIABLE=VALUE…] starts the example, and sets pid and case_id.
launch() {
  case $language in
    python) command=("$python" "$examples/python/main.py") ;;
    typescript) command=(node "$examples/typescript/dist/main.js") ;;
    go) command=("$examples/go/expenses") ;;
  esac
  : >"$log"
  env CASEWORK_TOKEN="${backend_key[$language]}" HOOK_LISTEN="$hook" PYTHONPATH="$examples/python/gen" "$@" \
    "${command[@]}" >>"$log" 2>&1 &
  pid=$!
  await_line "$log" '^started '
  case_id=$(sed -n 's/^started //p' "$log")
}

expect_exit() {
  local status=0
  timeout 30 tail --pid "$pid" --sleep-interval 0.1 --follow /dev/null || fail "it did not exit"
  wait "$pid" || status=$?
  ((status == $1)) || fail "it exited with $status, not $1"
}

# expect JQ_FILTER CLIENT_COMMAND…
expect() {
  local reply
  reply=$(as_admin "${@:2}") || true
  jq --exit-status "$1" <<<"$reply" >/dev/null || fail "casework ${*:2} does not satisfy '$1': $reply"
}

start_small_claim() {
  as_admin case start expense-claim --id "$1" --input '{"employee": "cy", "amount": 9, "description": "Tea"}' >/dev/null
}

claims_are_paid_in_one_trace_after_field_errors() {
  local trace=4bf92f3577b34da6a3ce929d0e0e4736
  # More jobs are waiting than the worker has room for.
  for n in {1..12}; do start_small_claim "small-$n"; done
  launch TRACEPARENT="00-$trace-00f067aa0ba902b7-01"
  expect_exit 0
  await_line "$log" '^refused decision: .'
  await_line "$log" '^refused costCentre: .'
  [[ $language != python ]] || await_line "$log" '^refused costCentre: It was closed before this claim was made'
  expect '.cases | length == 13' case list --outcome paid
  expect ".entries | length == 4 and all(.traceparent | contains(\"$trace\"))" case history "$case_id"
}

a_job_whose_lease_is_lost_is_dropped() {
  launch LEASE_SECONDS=1 PAYMENT_SECONDS=600
  await_line "$log" "^paying $case_id"
  as_admin case cancel "$case_id" >/dev/null
  expect_exit 1
  await_line "$log" '^dropped a payment.send job'
  await_line "$log" '^outcome: none'
}

sigterm_finishes_the_job_in_hand_and_takes_no_more() {
  launch LEASE_SECONDS=2 PAYMENT_SECONDS=4
  await_line "$log" "^paying $case_id"
  kill -TERM "$pid"
  # The job outlasts its first lease, so this rival would get it if renewals stopped.
  expect '.jobs == []' job lease payment.send --wait 3s
  start_small_claim late
  expect_exit 0
  expect '.view.outcome.outcome == "paid"' case show "$case_id"
  expect '.jobs[0].caseId == "late"' job lease policy.check
}

languages=(python typescript go)
declare -A admin_key backend_key
for language in "${languages[@]}"; do
  admin_key[$language]=$(new_key admin "$language" admin)
  backend_key[$language]=$(new_key expenses "$language" starter,viewer,worker,delegate)
done

# Each language has a tenant of its own, and only Python's has the hook.
hook=127.0.0.1:$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
{ sed "s/127.0.0.1:7490/$hook/" "$examples/python/hooks.toml" && echo 'tenant = "python"'; } >"$work/hooks.toml"
serve projector
serve checks --hooks "$work/hooks.toml"
serve executor --projector "${url[projector]}" --checks "${url[checks]}" --auth "$work/auth.toml" --data "$work/data"
serve gateway --executor "${url[executor]}"
export CASEWORK_SERVER=${url[gateway]}

for language in "${languages[@]}"; do
  log=$work/$language.log
  as_admin publish "$examples/workflows/expense-claim.json" >/dev/null
  for scenario in \
    claims_are_paid_in_one_trace_after_field_errors \
    a_job_whose_lease_is_lost_is_dropped \
    sigterm_finishes_the_job_in_hand_and_takes_no_more; do
    "$scenario"
    echo "ok $language: ${scenario//_/ }"
  done
done

export RUST_LOG=warn
"$python" "$here/check_mcp.py" "$casework"
"$python" "$here/check_openapi.py" "$casework"
