#!/usr/bin/env bash
# Usage: run-tests.sh [PYTEST_OPTION...]
# Runs the unit tests and the live tests, which must be built, and ends with the line "N passed, N failed".
. scripts/common.sh

passed=0
failed=${FAILED_BEFORE:-0} # CI counts a failed lint
skipped=0

# Adds up the numbers that a sed expression picks from a log.
sum() {
    sed -nE "$1" "$2" | awk '{ total += $1 } END { print total + 0 }'
}

# tally STATUS PASSED FAILED. A runner that crashes may count no failure, but is one.
tally() {
    passed=$((passed + $2))
    failed=$((failed + ($1 != 0 && $3 == 0 ? 1 : $3)))
}

# The live tests often wait, so the unit tests run beside them, one at a time. env lets Ctrl+C end them too.
start_unit_tests() {
    (env --default-signal=INT make --no-print-directory unit UNIT_JOBS=1 2>&1 | tee build/unit.log) &
    unit_tests=$!
}

finish_unit_tests() {
    local log=build/unit.log status=0 checks failures
    wait "$unit_tests" || status=$?
    checks=$(sum 's/.*Checks: ([0-9]+),.*/\1/p' "$log")
    failures=$(sum 's/.*Failures: ([0-9]+), Errors: ([0-9]+).*/\1\n\2/p' "$log")
    tally "$status" $((checks - failures)) "$failures"
}

run_live_tests() {
    local report=build/live.xml status=0 tests failures
    : >"$report"
    /usr/bin/python3 -m pytest tests/live -q -ra -n "$(($(nproc) < 8 ? $(nproc) + 1 : 8))" --dist loadfile --durations 10 \
        --timeout 900 -o cache_dir=build/pytest --junitxml "$report" "$@" || status=$?
    tests=$(sum 's/.*<testsuite [^>]* tests="([0-9]+)".*/\1/p' "$report")
    failures=$(sum 's/.*<testsuite [^>]*errors="([0-9]+)" failures="([0-9]+)".*/\1\n\2/p' "$report")
    skipped=$(sum 's/.*<testsuite [^>]* skipped="([0-9]+)".*/\1/p' "$report")
    tally "$status" $((tests - failures - skipped)) "$failures"
}

start_unit_tests
run_live_tests "$@"
finish_unit_tests
echo "$passed passed, $failed failed$( ((skipped == 0)) || echo ", $skipped skipped")"
((failed == 0))
