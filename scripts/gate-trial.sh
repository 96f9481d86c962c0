#!/usr/bin/env bash
# gate-trial.sh DIR [PART...]: tries the regression gate on a card. docs/compare.md explains it.
# Reads BIN_DIR, DEVICE, RUNS and STEP_SECONDS.
set -euo pipefail
shopt -s nullglob
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

readonly USAGE='Usage: gate-trial.sh DIR [copy] [gemm] [unchanged]'
device=${DEVICE:-0} runs=${RUNS:-10} limit=${STEP_SECONDS:-120}

# describe PART: sets `families` and `flags`. A slowed kernel is one that is given 5% more work than
# in run 0, along `axis`, so it also gets its two `sizes`.
describe() {
    axis='' flags=(--variant auto)
    case $1:$device in
    unchanged:cpu) families=(memory gemm conv attention model) flags=(--suite quick) ;;
    unchanged:*) families=(memory gemm conv attention transfer model) flags=(--suite quick) ;;
    copy:cpu) families=(memory) axis=bytes sizes=(100M 105M) flags=(--pattern copy) ;;
    copy:*) families=(memory) axis=bytes sizes=(1000M 1050M) flags+=(--pattern copy) ;;
    gemm:cpu) families=(gemm) axis=k sizes=(640 672) flags=(--m 256 --n 256 --dtype fp32) ;;
    gemm:*) families=(gemm) axis=k sizes=(5120 5376) flags+=(--m 4096 --n 4096) ;;
    *) die "'$1' is no part of the trial. $USAGE" ;;
    esac
}

# measure FOLDER FLAG...: a family whose table is there is done. Wrong rows are the gate's to find.
measure() {
    local family table status
    mkdir -p "$1"
    for family in "${families[@]}"; do
        table=$1/$family.txt status=0
        [[ ! -e $table ]] || continue
        say "$SECONDS s: $1, $family"
        timeout --foreground --kill-after=5 "$limit" "warpgauge-$family" "${@:2}" \
            --device "$device" --out "$1" --resume >"$table.part" || status=$?
        ((status != 124 && status != 137)) || die "It took over $limit s (STEP_SECONDS)."
        if ((status > 1)) || [[ ! -s $1/$family.csv ]]; then
            die "warpgauge-$family ended with status $status."
        fi
        mv "$table.part" "$table"
    done
}

# present FOLDER VIEW: the run as the gate is to see it. Without their axis, two sizes are one case.
present() {
    if [[ -z $axis ]]; then
        ln -s "$(realpath "$1")" "$2"
        return
    fi
    local table=${families[0]}.csv column
    column=$(awk -F, -v axis="$axis" '{ for (i = 1; $i != axis && i <= NF; i++); print i; exit }' \
        "$1/$table")
    mkdir "$2"
    cp "$1/environment.csv" "$2"
    cut -d, -f "$column" --complement "$1/$table" >"$2/$table"
}

# is_flagged REPORT ARGUMENT...: a slowed kernel counts only if it is found slower.
is_flagged() {
    local status=0
    timeout --foreground "$limit" warpgauge-compare --all "${@:2}" >"$1" || status=$?
    ((status <= 1)) || die "warpgauge-compare ended with status $status."
    ((status == 1)) && { [[ -z $axis ]] || grep -q '^slower ' "$1"; }
}

median_change() {
    grep -Eho -- '[+-][0-9.]+% \(' "$@" | sed 's/% (//' | sort -g |
        awk '{ all[NR] = $1 } END { printf "%+.1f%%", (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'
}

# judge PART: each run against run 0, alone and then with the noise of the other runs.
judge() {
    local reports=$folder/verdicts/$1 views=$scratch/$1 run alone=0 with_noise=0
    rm -rf "$views"
    mkdir -p "$reports" "$views/others"
    present "$folder/$1/0" "$views/0"
    for ((run = 1; run <= runs; run++)); do
        present "$folder/$1/$run" "$views/others/$run"
    done
    local plain=()
    for ((run = 1; run <= runs; run++)); do
        mv "$views/others/$run" "$views/new"
        plain+=("$reports/$run.txt")
        if is_flagged "${plain[-1]}" "$views/0" "$views/new"; then ((++alone)); fi
        if is_flagged "$reports/$run-noise.txt" "$views/0" "$views/new" --noise "$views/others"; then
            ((++with_noise))
        fi
        mv "$views/new" "$views/others/$run"
    done
    if [[ -z $axis ]]; then
        echo "unchanged: an alarm in $alone of $runs runs; with --noise, in $with_noise"
    else
        echo "$1 with 5% more work (time $(median_change "${plain[@]}")): caught in $alone of" \
            "$runs runs; with --noise, in $with_noise"
    fi
}

try() {
    local run size=()
    describe "$1"
    for ((run = 0; run <= runs; run++)); do
        [[ -z $axis ]] || size=("--$axis" "${sizes[run > 0]}")
        measure "$folder/$1/$run" "${flags[@]}" "${size[@]}"
    done
    judge "$1"
}

[[ -n ${1-} && $1 != -* ]] || die "$USAGE"
[[ $device =~ ^([0-9]+|cpu)$ ]] || die "DEVICE is '$device', but must be a CUDA index or cpu."
[[ $runs =~ ^([4-9]|[1-9][0-9]{1,3})$ ]] || die "RUNS is '$runs', but must be from 4 to 9999."
[[ $limit =~ ^[1-9][0-9]*$ ]] || die "STEP_SECONDS is '$limit', but must be 1 or more."
folder=$(as_path "$1") parts=("${@:2}")
((${#parts[@]} > 0)) || parts=(copy gemm unchanged)
for part in "${parts[@]}"; do describe "$part"; done
if [[ -n ${BIN_DIR-} || -d build/bin ]]; then
    PATH=$(realpath -m -- "${BIN_DIR:-build/bin}"):$PATH
fi
have warpgauge-compare || die "warpgauge-compare is not found; set BIN_DIR."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for part in "${parts[@]}"; do try "$part"; done
say "The gate's tables are in $folder/verdicts."
