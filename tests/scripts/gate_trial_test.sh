#!/usr/bin/env bash
# gate-trial.sh with the real gate, on stand-in families whose time follows their size.
. tests/scripts/lib.sh

COMPARE=$(realpath "${BIN_DIR:-build/bin}/warpgauge-compare")

# family NAME [COMMAND]: the command may change `time`, by the run folder in `out`.
family() {
    script "bin/warpgauge-$1" <<BODY
size=1000
while ((\$# > 0)); do
    case \$1 in
    --bytes) size=\${2%M} ;;
    --out) out=\$2 ;;
    esac
    shift
done
time=\$size
${2-}
printf '%s\n' key,value device,Card >"\$out/environment.csv"
printf '%s\n' family,name,bytes,variant,status,time_us,time_lo_us,time_hi_us,note \
    "$1,case,\$size,graph,ok,\$time,\$time,\$time,\"a, b\"" >"\$out/$1.csv"
BODY
}

set_up() {
    lend cp cut ln
    local name
    for name in memory gemm conv attention transfer model; do family "$name"; done
    ln -s "$COMPARE" bin/
}

test_a_slowed_kernel_is_counted_and_its_runs_are_kept() {
    run scripts/gate-trial.sh 'a trial' copy
    expect 0 'copy with 5% more work (time +5.0%): caught in 10 of 10 runs; with --noise, in 10'
    expect_that grep -q ',1050,graph' 'a trial/copy/10/memory.csv'
    expect_no_call 'suite quick'
}

test_alarms_are_counted_and_a_finished_trial_is_only_judged() {
    family conv "[[ \$out != */3 ]] || time=1100"
    local counts='unchanged: an alarm in 1 of 4 runs; with --noise, in 1'
    run RUNS=4 scripts/gate-trial.sh trial unchanged
    expect 0 "$counts"
    expect_that grep -q '^slower *conv' trial/verdicts/unchanged/3.txt
    rm bin/warpgauge-{memory,gemm,conv,attention,transfer,model}
    run RUNS=4 scripts/gate-trial.sh trial unchanged
    expect 0 "$counts"
}

test_a_step_that_hangs_ends_the_trial_which_can_go_on_later() {
    family memory "[[ \$out != */2 ]] || exec sleep 20"
    run STEP_SECONDS=1 scripts/gate-trial.sh trial copy
    expect 1 'over 1 s'
    family memory
    run scripts/gate-trial.sh trial copy
    expect 0 'caught in 10 of 10'
    expect_no_output 'copy/1,'
}

test_misuse_is_refused_before_anything_runs() {
    run scripts/gate-trial.sh trial copy slowed
    expect 1 "'slowed' is no part"
    run RUNS=3 scripts/gate-trial.sh trial
    expect 1 'from 4'
    expect_no_call warpgauge
}

run_tests
