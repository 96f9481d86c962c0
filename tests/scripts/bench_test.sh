#!/usr/bin/env bash
# `make bench` and `make plots`, over fake executables, and how they get gnuplot.
. tests/scripts/lib.sh

set_up() {
    local family
    for family in first second; do
        script "bin/warpgauge-$family" <<BODY
echo row >"\${*: -1}/$family.csv"
echo 'a long table'
BODY
    done
    script bin/warpgauge-probe <<<'echo Fake Card'
    script bin/warpgauge-plot <<'BODY'
if [[ $1 == --summary ]]; then echo the summary; else "$GNUPLOT" && echo chart.svg; fi
BODY
    script bin/warpgauge-doctor <<'BODY'
[[ $* != *--out* ]] || echo 0,GPU-1,ecc,pass,0 >"${*: -1}/doctor.csv"
printf '%s\n' 'every check' 'the diagnosis'
BODY
    script bin/warpgauge-report <<<'echo the verdicts'
    fake gnuplot </dev/null
    fake id <<<'echo 0'
    mkdir -p results/recorded/h100
    touch results/recorded/h100/environment.csv
}

bench() {
    run "$@" scripts/bench.sh first second
}

remove_the_card() {
    script bin/warpgauge-probe <<<'echo no driver; exit 3'
}

# The fakes of the package managers "install" this copy.
uninstall_gnuplot() {
    mv "$FAKES/gnuplot" packaged
    lend cp true
}

test_a_gpu_run_fills_one_folder() {
    bench SUITE=quick DEVICE=2
    expect 0 'Fake Card' '[1/2] first' '[2/2] second' 'the summary' 'Charts: results/'
    expect_no_output 'a long table'
    expect_call 'probe 2'
    expect_call 'second --suite quick --device 2 --out results/'
    expect_no_call recorded
    local runs=(results/*-gpu-quick)
    expect_that test -s "${runs[0]}/first.csv" -a -s "${runs[0]}/second.csv"
}

test_the_doctor_comes_first_and_the_report_last() {
    bench OUT=run
    expect 0 'the diagnosis' 'the verdicts'
    expect_no_output 'every check'
    expect_last_line 'Report: run/report.html'
    local order
    order=$(sed -n 's/^warpgauge-\([a-z]*\).*/\1/p' "$CALLS")
    expect_that test "${order//$'\n'/ }" = 'probe doctor first second plot plot report'
    script bin/warpgauge-report <<<'exit 1'
    script bin/warpgauge-doctor <<<'exit 2'
    bench OUT=run RESUME=1
    expect 1 'Failed: the report on run'
    expect_no_output doctor
}

test_an_unhealthy_card_is_measured_and_fails_the_run() {
    script bin/warpgauge-doctor <<<'echo 0,GPU-1,ecc,fail,9 | tee run/doctor.csv; exit 1'
    bench OUT=run
    expect 1 'ecc,fail' 'the summary' 'Failed: warpgauge-doctor (exit 1)'
    bench OUT=run RESUME=1
    expect 1 "Failed: the doctor's checks"
}

test_runs_in_the_same_second_keep_apart() {
    fake date <<<'echo now'
    bench
    bench
    expect 0 'Results: results/now-gpu-standard-2'
    expect_that test -s results/now-gpu-standard/first.csv
}

test_out_is_plain_text_and_never_overwritten() {
    local folder="-my run'; \$(touch pwned)"
    bench OUT="$folder"
    expect 0
    echo mine >"./$folder/first.csv"
    bench OUT="$folder"
    expect 1 'not a new or empty folder'
    expect_that grep -q mine "./$folder/first.csv"
    expect_that test ! -e pwned
}

test_without_a_card_the_cpu_is_measured_and_the_record_drawn() {
    remove_the_card
    bench OUT=run REQUIRE_GPU=0
    expect 0 'only the CPU baselines are measured: no driver' 'recorded h100 run, not measured here'
    expect 0 'the diagnosis' 'run/recorded/h100/report.html'
    expect_no_call 'doctor.*--out'
    expect_call 'first --suite standard --device cpu'
    expect_call 'plot results/recorded/h100 --out run/recorded/h100 --recorded'
}

test_transfers_are_left_out_on_the_cpu() {
    script bin/warpgauge-transfer </dev/null
    run DEVICE=cpu scripts/bench.sh transfer first
    expect 0 'transfer has nothing to measure' '[2/2] first'
    expect_no_call 'transfer|doctor'
    run scripts/bench.sh transfer
    expect_call 'transfer --suite standard --device 0'
}

test_a_chosen_card_is_the_only_one_that_transfers_see() {
    script bin/warpgauge-transfer <<'BODY'
echo "sees ${CUDA_VISIBLE_DEVICES-all} as ${*: -3:1}"
BODY
    run DEVICE=2 OUT=one scripts/bench.sh transfer first
    expect_that test "$(<one/transfer.txt)" = 'sees 2 as 0'
    expect_call 'first --suite standard --device 2'
    run DEVICE=1 CUDA_VISIBLE_DEVICES=5,GPU-7 OUT=listed scripts/bench.sh transfer
    expect_that test "$(<listed/transfer.txt)" = 'sees GPU-7 as 0'
    run OUT=all scripts/bench.sh transfer
    run RESUME=1 OUT=all scripts/bench.sh transfer
    expect_that test "$(<all/transfer.txt)" = 'sees all as 0'
    run RESUME=1 OUT=one scripts/bench.sh transfer
    expect_that test "$(<one/transfer.txt)" = 'sees 2 as 0'
}

test_load_runs_only_on_a_card_and_its_alarms_only_warn() {
    script bin/warpgauge-load </dev/null
    run DEVICE=cpu scripts/bench.sh first load
    expect 0 '[2/2] load is left out'
    expect_no_call '^warpgauge-load'
    run OUT=run SUITE=quick scripts/bench.sh load first
    expect_call 'load --suite quick --warn-only --device 0 --out run'
    expect_no_call 'first.*warn-only'
    run OUT=run RESUME=1 scripts/bench.sh load
    expect_call 'load --suite quick --resume --warn-only --device 0 --out run'
}

test_a_required_card_must_be_there() {
    remove_the_card
    bench REQUIRE_GPU=1
    expect 1 'A GPU is required: no driver'
    bench DEVICE=1
    expect 1 'A GPU is required'
    bench REQUIRE_GPU=1 DEVICE=cpu
    expect 1 contradict
    bench DEVICE=fast
    expect 1 "DEVICE is 'fast'"
    expect_no_call first
}

test_a_broken_card_is_no_quiet_cpu_run() {
    script bin/warpgauge-probe <<<'echo error 802; exit 1'
    bench
    expect 1 'the diagnosis' 'The GPU cannot be used: error 802'
    script bin/warpgauge-probe <<<'exit 139'
    bench
    expect 1 'status 139'
    expect_no_call first
}

test_a_failing_family_fails_the_run_at_the_end() {
    script bin/warpgauge-first <<<'exit 1'
    bench
    expect 1 'the summary' 'Charts:' 'Failed: warpgauge-first (exit 1)'
    expect_call second
}

test_a_failing_chart_fails_the_run() {
    fake gnuplot <<<'exit 1'
    bench OUT=run
    expect 1 'Results: run' 'Failed: drawing run'
    expect_no_output 'Charts:'
}

test_ctrl_c_stops_everything_and_keeps_the_rows() {
    script bin/warpgauge-first <<'BODY'
echo row >run/first.csv
kill -INT "$PPID"
exit 1
BODY
    bench OUT=run
    expect 130 'make plots RUN=run'
    expect_no_call second
    expect_that test -s run/first.csv
}

test_resume_goes_on_with_the_same_suite_and_device() {
    bench OUT=run SUITE=quick DEVICE=2
    bench OUT=run
    expect 1 'make bench RESUME=1 OUT=run'
    bench OUT=run RESUME=1 SUITE=full
    expect 1 'began with the quick suite on device 2'
    expect_no_call resume
    script bin/warpgauge-first <<<'exit 2'
    script bin/warpgauge-second <<<'echo the whole table'
    bench OUT=run RESUME=1
    expect 1 'Failed: warpgauge-first (exit 2)'
    expect_call 'second --suite quick --resume --device 2 --out run'
    expect_that grep -q 'a long table' run/first.txt
    expect_that grep -q 'the whole table' run/second.txt
}

test_resume_needs_a_run() {
    bench RESUME=1
    expect 1 'RESUME needs OUT'
    bench RESUME=1 OUT=nowhere
    expect 1 'holds no run'
    expect_that test ! -e nowhere
}

test_a_folder_that_cannot_be_made_stops_it_at_once() {
    touch file
    bench OUT=file/run
    expect 1 'Cannot create the run folder'
    expect_no_call first
}

test_apt_installs_gnuplot() {
    uninstall_gnuplot
    fake apt-get <<<"[[ \$* != *install* ]] || cp packaged '$FAKES/gnuplot'"
    bench
    expect 0 'Installing gnuplot-nox with apt' 'Charts:'
}

test_micromamba_installs_gnuplot_where_apt_may_not() {
    uninstall_gnuplot
    fake id <<<'echo 1000'
    fake sudo <<<'exit 1'
    fake apt-get </dev/null
    fake micromamba <<<'mkdir -p .tools/gnuplot/bin; cp packaged .tools/gnuplot/bin/gnuplot'
    bench
    expect 0 'into .tools/gnuplot with micromamba' 'Charts:'
    expect_no_call '^apt-get'
    bench
    expect_no_output Installing
}

test_no_install_is_obeyed() {
    uninstall_gnuplot
    fake apt-get </dev/null
    fake micromamba </dev/null
    bench NO_INSTALL=1
    expect 0 'sudo apt-get install gnuplot-nox' 'make plots RUN=results/'
    expect_no_call 'apt-get|micromamba'
}

test_without_a_network_it_still_measures() {
    uninstall_gnuplot
    fake apt-get <<<'echo E: Failed to fetch; exit 100'
    bench OUT='my run'
    expect 0 'Failed to fetch' 'the summary' 'make plots RUN=my\ run'
    expect_call second
}

test_a_silent_network_costs_seconds() {
    uninstall_gnuplot
    fake apt-get <<<'exec sleep 100'
    SECONDS=0
    bench
    expect 0 'no mirror answered' 'the summary'
    expect_that test "$SECONDS" -lt 50
}

test_plots_draws_an_earlier_run() {
    mkdir 'my run'
    run RUN='my run' scripts/plots.sh
    expect 0 'the summary' 'Charts: my run/charts'
    expect_call '^gnuplot'
    expect_no_call recorded
    run RUN=results/recorded/h100 scripts/plots.sh
    expect_call 'plot results/recorded/h100 --recorded'
    run scripts/plots.sh
    expect 1 'make plots RUN=folder'
    run RUN=nowhere scripts/plots.sh
    expect 1 "RUN is 'nowhere'"
    run RUN='my run' GNUPLOT=nothing scripts/plots.sh
    expect 1 "GNUPLOT is 'nothing'"
}

run_tests
