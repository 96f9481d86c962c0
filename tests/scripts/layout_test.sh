#!/usr/bin/env bash
# The layout that ARCHITECTURE.md describes, and the script that checks it.
. tests/scripts/lib.sh

readonly ROOT=$PWD

set_up() {
    mkdir -p harness kernels bench/{analysis,tools}
}

# write FILE LINE...
write() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

test_the_sources_keep_to_the_layout() {
    cd "$ROOT" || fail 'The sources are gone.'
    run scripts/check-layout.sh
    expect 0
}

test_includes_that_run_the_wrong_way_are_named() {
    local file header
    while read -r file header; do
        write "$file" "#include \"$header\""
        run scripts/check-layout.sh
        expect 1 "$file may not include $header"
        rm "$file"
    done <<'PAIRS'
harness/table/a.c harness/plan/b.h
harness/cli/a.c kernels/gemm/gemm.h
harness/unlisted/a.c harness/base/b.h
kernels/gemm/sm90/a.cuh kernels/conv/conv.h
kernels/arch/a.cuh kernels/common/b.h
kernels/conv/a.c harness/base/b.h
bench/network/a.c bench/model/b.h
bench/tools/plot/a.c bench/tools/report/b.h
bench/analysis/a.c kernels/gemm/gemm.h
PAIRS
    write kernels/conv/a.c '#include "kernels/gemm/gemm.h"' '#include "warpgauge.h"'
    run scripts/check-layout.sh
    expect 0
}

test_a_tool_that_needs_cuda_is_named() {
    write bench/tools/a.c '#include <cuda_runtime.h>'
    run scripts/check-layout.sh
    expect 1 'bench/tools/a.c must build without CUDA'
}

test_a_type_name_with_two_meanings_is_named() {
    write harness/base/a.h 'typedef struct {' '} wg_grid;'
    write kernels/gemm/b.h 'typedef enum { WG_A } wg_grid;'
    run scripts/check-layout.sh
    expect 1 'wg_grid is defined in both harness/base/a.h and kernels/gemm/b.h'
}

run_tests
