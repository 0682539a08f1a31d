#!/usr/bin/env bash
# Usage: run-benchmarks.sh FILE...
# Runs benchmarks one after another, so that they do not disturb each other.
. scripts/common.sh

(($# > 0)) || die "no such benchmark; they are tests/bench/bench_NAME.py"
status=0
for file in "$@"; do
    say "$file"
    PYTHONPATH=tests/live /usr/bin/python3 "$file" || status=1
done
exit $status
