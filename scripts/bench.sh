#!/usr/bin/env bash
# bench.sh FAMILY...: `make bench` and warpgauge-bench. Runs the doctor and the families into one run
# folder, draws it and reports on it. Reads BIN_DIR, SUITE, DEVICE, OUT, RESUME and REQUIRE_GPU.
set -euo pipefail
# shellcheck source=scripts/tools.sh
. "${0%/*}/tools.sh"
# shellcheck source=scripts/gpu.sh
. "${0%/*}/gpu.sh"

# An installation mirrors the sources' plots/ and results/recorded/ beside its scripts/.
home=${0%scripts/*}
readonly SETTINGS=bench.txt # in the run folder: its suite, its device, and "alone" if DEVICE chose it
failures=()
resuming=()
scope=${DEVICE:+alone}

recall_settings() {
    [[ -n ${OUT-} ]] || die "RESUME needs OUT, the folder of the run to finish."
    run=$(as_path "$OUT")
    local began_suite began_device
    read -r began_suite began_device scope 2>/dev/null <"$run/$SETTINGS" ||
        die "'$OUT' holds no run of the whole suite to finish."
    [[ ${SUITE:-$began_suite} == "$began_suite" && ${DEVICE:-$began_device} == "$began_device" ]] ||
        die "'$OUT' began with the $began_suite suite on device $began_device, and must end so."
    SUITE=$began_suite DEVICE=$began_device resuming=(--resume)
}

explain_gpu() {
    "$BIN_DIR/warpgauge-doctor" --suite quick --device "$device" >&2 || true
}

# Sets `device`, and `lacks_gpu` where the CPU is a fallback rather than the user's choice.
choose_device() {
    device=${DEVICE:-0} lacks_gpu=false
    if [[ $device == cpu ]]; then
        ! is_on "${REQUIRE_GPU-}" || die "DEVICE=cpu and REQUIRE_GPU contradict each other."
    elif [[ ! $device =~ ^[0-9]+$ ]]; then
        die "DEVICE is '$device', but must be a CUDA index or cpu."
    elif probe_gpu "$device"; then
        say "Measuring $gpu_report with the $suite suite."
    elif is_on "${REQUIRE_GPU-}" || [[ -n ${DEVICE-} ]]; then
        die "A GPU is required: $gpu_report"
    else
        say "No GPU, so only the CPU baselines are measured: $gpu_report"
        device=cpu lacks_gpu=true
    fi
}

# Sets `run`. mkdir is what claims a name, so runs that start together cannot share one.
make_run_folder() {
    if [[ -n ${OUT-} ]]; then
        run=$(as_path "$OUT")
        [[ -z $(ls -A "$run" 2>/dev/null) ]] ||
            die "'$OUT' is not a new or empty folder. To finish a run in it: $(resume_command)"
        mkdir -p "$run" || die "Cannot create the run folder."
        return
    fi
    local kind=gpu stem copy=1
    [[ $device != cpu ]] || kind=cpu
    stem=results/$(date +%Y%m%d-%H%M%S)-$kind-$suite
    run=$stem
    mkdir -p results || die "Cannot create the run folder."
    until mkdir "$run" 2>/dev/null; do
        [[ -e $run ]] || die "Cannot create $run; OUT can name another folder."
        run=$stem-$((++copy))
    done
}

# Of two runs that were given one empty folder, only one can create this file.
record_settings() {
    (set -o noclobber && echo "$suite $device${scope:+ $scope}" >"$run/$SETTINGS") || die "Cannot begin a run in $run."
}

stop() {
    say "Stopped. The finished rows are in $run; to draw them: $(plots_command)"
    say "To finish the run: $(resume_command)"
    exit "$1"
}

plots_command() {
    if is_on "${IS_INSTALLED-}"; then printf 'warpgauge-plot '; else printf 'make plots RUN='; fi
    printf %q "$run"
}

resume_command() {
    if is_on "${IS_INSTALLED-}"; then
        printf 'warpgauge-bench --resume --out %q' "$run"
    else
        printf 'make bench RESUME=1 OUT=%q' "$run"
    fi
}

# The entry of CUDA_VISIBLE_DEVICES that shows the chosen card alone.
chosen_card() {
    local visible
    IFS=, read -ra visible <<<"${CUDA_VISIBLE_DEVICES-}"
    echo "${visible[10#$device]-$((10#$device))}"
}

# run_step NAME FLAG...: sets `status`. Its table replaces an earlier one unless it was refused.
run_step() {
    local table=$run/$1.txt draft=$run/$1.txt
    [[ ! -e $table ]] || draft=$table.new
    status=0
    "$BIN_DIR/warpgauge-$1" --suite "$suite" "${@:2}" --device "$device" --out "$run" \
        >"$draft" || status=$?
    if [[ $draft != "$table" ]]; then
        if ((status == 2)); then rm -f "$draft"; else mv -f "$draft" "$table" || status=1; fi
    fi
    ((status != 130)) || stop 130
    ((status == 0)) || failures+=("warpgauge-$1 (exit $status)")
}

# An unhealthy card is still measured, since the figures may be what shows its fault.
consult_doctor() {
    if [[ -s $run/doctor.csv ]]; then
        ! grep -q '^[^,]*,[^,]*,[^,]*,fail,' "$run/doctor.csv" || failures+=("the doctor's checks")
        return
    fi
    rm -f "$run/doctor.csv"
    say "The doctor is examining the card."
    run_step doctor
    if ((status == 0)); then tail -n 1 "$run/doctor.txt" >&2; else cat "$run/doctor.txt" >&2; fi
}

measure() {
    local family flags position=0
    for family; do
        if [[ $family == transfer && $device == cpu ]]; then
            say "[$((++position))/$#] $family has nothing to measure without a GPU"
        elif [[ $family == load && $device == cpu ]]; then
            say "[$((++position))/$#] $family is left out without a GPU; warpgauge-load --device cpu runs it"
        else
            say "[$((++position))/$#] $family"
            flags=("${resuming[@]}")
            # What a soak finds is the report's to judge, and no failure of the run.
            [[ $family != load ]] || flags+=(--warn-only)
            if [[ $family == transfer && -n $scope ]]; then
                # Its peer copies and replicas load every card that it can see.
                CUDA_VISIBLE_DEVICES=$(chosen_card) device=0 run_step "$family" "${flags[@]}"
            else
                run_step "$family" "${flags[@]}"
            fi
        fi
    done
}

# report RUN FOLDER TITLE: prints the count of verdicts, and the main answers.
report() {
    if "$BIN_DIR/warpgauge-report" "$1" --out "$2" --scripts "${home}plots" | sed -n '1p; /^  /p'; then
        notes+=("$3: $2/report.html")
    else
        failures+=("the report on $1")
    fi
}

draw_recorded_runs() {
    local record charts
    for record in "$home"results/recorded/*/environment.csv; do
        [[ -e $record ]] || continue
        record=${record%/*}
        charts=$run/recorded/${record##*/}
        mkdir -p "$charts"
        if "$BIN_DIR/warpgauge-plot" "$record" --out "$charts" --recorded --scripts "${home}plots" \
            >/dev/null; then
            notes+=("Charts of the recorded ${record##*/} run, not measured here: $charts")
        else
            failures+=("drawing $record")
        fi
        report "$record" "$charts" "Report on the recorded ${record##*/} run" >/dev/null
    done
}

draw() {
    local drawn
    drawn=$("$BIN_DIR/warpgauge-plot" "$run" --scripts "${home}plots") || failures+=("drawing $run")
    if [[ -n $drawn ]]; then notes+=("Charts: $run/charts"); fi
    if $lacks_gpu; then draw_recorded_runs; fi
}

if is_on "${RESUME-}"; then recall_settings; fi
suite=${SUITE:-standard}
choose_device
if ! is_on "${RESUME-}"; then
    make_run_folder
    record_settings
fi
trap 'stop 130' INT
trap 'stop 143' TERM
can_draw=true
obtain_gnuplot || can_draw=false

[[ $device == cpu ]] || consult_doctor
measure "$@"

notes=("Results: $run")
if $can_draw; then
    draw
else
    notes+=("No charts without gnuplot. Copy that folder to a machine with it, and run: $(plots_command)")
fi
echo
"$BIN_DIR/warpgauge-plot" --summary "$run" || failures+=("the summary")
report "$run" "$run" Report
printf '%s\n' '' "${notes[@]}"

if ((${#failures[@]} > 0)); then
    printf 'Failed: %s\n' "${failures[@]}" >&2
    exit 1
fi
