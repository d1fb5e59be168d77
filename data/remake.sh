#!/usr/bin/env bash
# Remakes the demo's sample. Needs flakehouse, flakehouse-sim and Node 20 or later on the PATH.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Sixty days of a small web shop's CI. This seed has an outage, a regression and two flakes that share state.
# CODEOWNERS and fixes.json name its files, cases and commits.
flakehouse-sim --seed 601 --cases 80 --launches 240 --environments 2 --retries 2 --retried 0.25 --repeats 0.02 \
    --flaky 0.125 --fixed-flakes 0.025 --regressed 0.0125 --fixed 0.04 --unportable 0.0125 --outages 0.008 \
    --reruns 0.6 --slowed 0.025 --start 2026-01-01T06:00:00Z --interval-minutes 720 --out "$scratch/default.csv"
# The case that always fails on Windows joins in the last week. Before then it would make every launch red.
awk -F, '!(/cancels the query for a guest/ && $2 < "2026-02-23")' "$scratch/default.csv" | gzip -9n > default.csv.gz

# Real runs, so these files differ each time.
export FLAKEHOUSE_STORE=$scratch/store

repeat() {
    local suite=$1 reporter=$2 report=$scratch/report
    shift 2
    flakehouse --project "$suite" repeat -n 100 --report "$report" "$@" -- \
        node --test-reporter="$reporter" --test-reporter-destination="$report" "suites/$suite.test.mjs"
}

repeat order junit --environment shuffled
repeat shared-file ./suites/ctrf-reporter.mjs --environment parallel
SERIAL=1 repeat shared-file ./suites/ctrf-reporter.mjs --environment serial
repeat time-limit junit --environment retried --retries 2

# Only a message's first line is kept: the stack trace names local paths.
for suite in order shared-file time-limit; do
    flakehouse --project "$suite" --output csv sql "
        SELECT launch_id, launch_time, environment, suite, name, run_attempt, attempt, status, duration_ms,
            position, started_at, split_part(message, chr(10), 1) AS message
        FROM attempts
        WHERE project = '$suite'
        ORDER BY launch_time, launch_id, run_attempt, name" | gzip -9n > "$suite.csv.gz"
done
