#!/usr/bin/env bash
# The report's page as a browser checks it. Reads BIN_DIR.
. tests/scripts/lib.sh

REPORT=$(realpath "${BIN_DIR:-build/bin}/warpgauge-report")
readonly REPORT SOURCES=$PWD RUN=$PWD/tests/compare/format-1

test_the_security_policy_admits_the_pages_script() {
    local page script hash
    run "$REPORT" "$RUN" --out report
    expect 0
    page=$(<report/report.html)
    script=${page#*<script>}
    hash=$(printf %s "${script%</script>*}" | sha256sum | sed 's/ .*//; s/.*/\U&/' |
        basenc --base16 -d | base64)
    [[ $page == *"script-src 'sha256-$hash'"* ]] || fail "WG_SCRIPT_HASH must be sha256-$hash."
}

test_the_manuals_findings_are_the_recorded_runs() {
    "$REPORT" "$SOURCES/results/recorded/h100-sxm" --brief | diff "$SOURCES/docs/findings.md" - ||
        fail 'docs/findings.md is out of date: run make findings.'
}

test_token_sweeps_that_differ_in_quantisation_are_told_apart() {
    run env GNUPLOT=false "$REPORT" "$SOURCES/results/recorded/h100-sxm" --out report
    local label
    for label in 'bf16, auto' 'bf16, auto, 4-bit weights'; do
        [[ $(grep -cF "| GEMM, n 8192, k 8192, $label | 1 to" report/report.md) == 1 ]] ||
            fail "report.md needs one row of $label."
    done
}

run_tests
