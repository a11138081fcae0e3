#!/usr/bin/env bash
# Usage: run.sh TEST...
# Runs cmocka programs and bats files, one on each core, and shows what failed or was skipped.
set -uo pipefail

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
export logs CMOCKA_MESSAGE_OUTPUT=TAP

run_one() {
    local test=$1 log=$logs/${1//\//_} command=("$1") started=$SECONDS
    [[ $test == *.bats ]] && command=(bats --tap --print-output-on-failure "$test")
    timeout 900 "${command[@]}" >"$log" 2>&1 </dev/null ||
        grep -q '^not ok' "$log" || echo "not ok - $test ended abnormally" >>"$log"
    local shown
    if grep -q '^not ok' "$log"; then
        shown=$(grep -v '^ok' "$log")
    else
        shown=$(grep -i '^ok.*# skip' "$log")
    fi
    printf '%-40s %3d tests %4d s\n%s' "${test##*/}" "$(grep -cE '^(not )?ok' "$log")" \
        $((SECONDS - started)) "${shown:+$shown$'\n'}"
}
export -f run_one

# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'run_one "$0"'

skipped=$(cat "$logs"/* | grep -ciE '^(not )?ok.*# skip')
passed=$(cat "$logs"/* | grep '^ok' | grep -civ '# skip')
failed=$(cat "$logs"/* | grep '^not ok' | grep -civ '# skip')
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed > 0))
