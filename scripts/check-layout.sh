#!/usr/bin/env bash
# Holds the sources below the current folder to ARCHITECTURE.md: includes run one way, the tools
# need no CUDA, and a type name has one definition. Prints each breach.
set -euo pipefail

# What each folder may include besides itself and warpgauge.h. The longest match counts.
rules() {
    local below='' layer family
    for layer in base table options device measure results cliffs plan run cli; do
        echo "harness/$layer $below"
        below+=" harness/$layer"
    done
    echo kernels/arch
    echo kernels/common kernels/arch
    echo kernels/vendor kernels/arch kernels/common
    for family in memory gemm attention layers transfer; do
        echo "kernels/$family kernels/arch kernels/common kernels/vendor"
    done
    echo kernels/conv kernels/arch kernels/common kernels/vendor kernels/gemm
    echo bench/analysis harness
    echo bench/network harness kernels
    echo bench/tools harness bench/analysis
    echo bench/tools/plot harness bench/analysis
    echo bench/tools/report harness bench/analysis bench/tools/plot
    echo bench/tools/compare harness bench/analysis bench/tools/plot
    for family in gemm doctor model load transfer; do
        echo "bench/$family harness kernels bench/analysis bench/network"
    done
    echo bench harness kernels
}

search() {
    grep -rE --include='*.[ch]' --include='*.cu' --include='*.cuh' "$@" || (($? == 1))
}

check_includes() {
    search -o '^#include "[a-z]+/[^"]*' harness kernels bench | awk -F ':#include "' '
        function within(path, folder) { return index(path, folder "/") == 1 }
        NR == FNR {
            split($0, words, " ")
            allowed[words[1]] = $0
            next
        }
        {
            folder = ""
            for (one in allowed) {
                if (within($1, one) && length(one) > length(folder)) folder = one
            }
            count = split(allowed[folder], words, " ")
            for (i = 1; i <= count; i++) {
                if (within($2, words[i])) next
            }
            print $1 " may not include " $2
        }' <(rules) -
}

check_no_cuda() {
    search -l '^#include <(cu(da|blas|dnn|pti)|nv)|WG_CUDA\b' bench/analysis bench/tools |
        sed 's/$/ must build without CUDA/'
}

check_type_names() {
    search -o '^(typedef enum \{.*)?\} wg_[a-z0-9_]+;|^struct wg_[a-z0-9_]+ \{' harness kernels bench |
        sed -E 's/^([^:]*):.*(wg_[a-z0-9_]+)(;| \{)$/\2 \1/' | sort -u |
        awk '$1 == name { print name " is defined in both " file " and " $2 } { name = $1; file = $2 }'
}

breaches=$(check_includes && check_no_cuda && check_type_names)
[[ -z $breaches ]] || {
    echo "$breaches" >&2
    exit 1
}
