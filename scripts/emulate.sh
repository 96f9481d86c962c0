#!/usr/bin/env bash
# emulate.sh SUITE...: `make emulate`, once everything is built. Runs the tests tagged "sanitize",
# JOBS suites at a time, and then prints what each said.
set -euo pipefail
. scripts/suites.sh

jobs=${JOBS:-$(nproc)} # nproc obeys OMP_NUM_THREADS
export CK_INCLUDE_TAGS=sanitize REQUIRE_GPU=1 OMP_NUM_THREADS=1
export WG_TEST_CONFIGS=${WG_TEST_CONFIGS-1} CK_TIMEOUT_MULTIPLIER=${CK_TIMEOUT_MULTIPLIER-10}

for suite; do
    while (($(jobs -rp | wc -l) >= jobs)); do wait -n || true; done
    echo "Emulating ${suite##*/}"
    "$suite" </dev/null >"$suite.log" 2>&1 &
done
wait
for suite; do
    run_suite "emulated:${suite##*/}" cat "$suite.log"
done
report_suites
