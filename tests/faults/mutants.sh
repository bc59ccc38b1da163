#!/usr/bin/env bash
# Shows that the fault suite can fail: it must catch a build with no revision guard, and one with no lease fence.
# The mutants are built in a temporary copy of the tree. Arguments go to the suite, such as --postgres-bin DIR.
set -euo pipefail
shopt -s nullglob

root=$(cd "$(dirname "$0")/../.." && pwd)
built=${CARGO_TARGET_DIR:-$root/target}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
export CARGO_TARGET_DIR=$copy/target CARGO_INCREMENTAL=0
store=services/executor/src/store

# The copies keep their times, so the dependencies that are already built stay fresh.
git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --files-from - --ignore-failed-read --format posix -c | tar -C "$copy" -x
mkdir -p "$CARGO_TARGET_DIR/debug"
for part in .fingerprint build deps; do
    if [[ -d $built/debug/$part ]]; then
        cp -a --reflink=auto "$built/debug/$part" "$CARGO_TARGET_DIR/debug/" || echo "some of $part will be built again"
    fi
done
cd "$copy"

# Replaces a text that must be in the file exactly once.
edit() {
    local file=$1 old=$2 new=$3 text
    text=$(<"$file")
    if [[ $text != *"$old"* || ${text#*"$old"} == *"$old"* ]]; then
        echo "the mutation no longer applies: $file does not have exactly one '$old'" >&2
        exit 1
    fi
    [[ -e $file.original ]] || cp "$file" "$file.original"
    printf '%s\n' "${text/"$old"/"$new"}" >"$file"
}

# Builds the tree as it is now, requires the suite to find this rule broken, and undoes the edits.
must_break() {
    local mutant=$1 rule=$2 status=0
    shift 2
    echo "== $mutant"
    "${CARGO:-cargo}" build --quiet --workspace --bin casework --bin casework-faults
    target/debug/casework-faults --binary target/debug/casework --faults 2 --commands 1500 --patience 30s "$@" |
        tee report || status=$?
    if [[ $status != 1 ]] || ! grep -q "^BROKEN  $rule " report; then
        echo "the suite did not catch the mutant with $mutant by the rule $rule" >&2
        exit 1
    fi
    rm -rf "$(sed -n 's/^The logs are in //p' report)"
    for original in "$store"/{,commit/}*.original; do
        cat "$original" >"${original%.original}" && rm "$original"
    done
    echo "== caught by $rule: $mutant"
}

edit $store/commit/steps.rs 'AND (cases.revision, cases.updated_at) = (given.loaded, given.loaded_at)' ''
# The key of `history` would refuse a second entry for a revision, and so stand in for the guard.
edit $store/schema.sql 'PRIMARY KEY (tenant, case_key, revision)' 'PRIMARY KEY (tenant, case_key, revision, position)'
must_break 'no revision guard' nothing-lost "$@"

edit $store/commit/steps.rs 'AND old.lease = given.lease' 'AND given.lease IS NOT NULL'
must_break 'no lease fence' latest-lease-only "$@"
