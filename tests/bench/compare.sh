#!/usr/bin/env bash
# Runs every row of docs/performance.md in turn, three times over, and prints one JSON line for each run.
# `node tests/bench/src/report.mjs LINES_FILE CHART_FILE` makes the table of medians and the chart from those lines.
set -euo pipefail

run() { "$(dirname "$0")/run.sh" "$@"; }

for round in 1 2 3; do
  for workload in steps approval; do
    for peer in casework dbos; do run $peer $workload 1; done
    for callers in 64 256; do
      for peer in casework restate casework-split dbos; do run $peer $workload $callers; done
    done
  done
  for peer in casework dbos; do run $peer read 64; done
  # These are the best of no row, so one run of each will do.
  if ((round == 1)); then
    for workload in steps approval; do
      run restate $workload 1
      run casework-split $workload 1
      run temporal $workload 64
    done
    run casework-split read 64
  fi
done
