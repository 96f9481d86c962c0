#!/usr/bin/env bash
# install.sh FILE... | --remove: `make install` of the built files, and `make uninstall`.
# Reads PREFIX, DESTDIR, and for the pkg-config file WG_VERSION, WG_NVCC and WG_CUDART.
set -euo pipefail
shopt -s nullglob
. scripts/common.sh

[[ -n ${PREFIX-} ]] || die "PREFIX is empty."
prefix=$(realpath -ms "$(as_path "$PREFIX")")
root=$(as_path "${DESTDIR-}")$prefix
# What was installed, so that a file that a later version lacks does not outlive it.
readonly MANIFEST=share/warpgauge/installed.txt

remove() {
    local file folder
    while IFS= read -r file; do
        rm -f "$root/$file"
    done <"$root/$MANIFEST"
    rm "$root/$MANIFEST"
    for folder in "$root"/share/{,doc/}warpgauge; do
        [[ ! -d $folder ]] || find "$folder" -type d -empty -delete
    done
}

# put MODE FOLDER FILE...
put() {
    local mode=$1 folder=$2 file
    shift 2
    for file; do
        echo "$folder/${file##*/}" >>"$root/$MANIFEST"
        install -D -m "$mode" "$file" "$root/$folder/${file##*/}"
    done
}

# mirror MODE FOLDER FILE...: each keeps its path in the sources, under FOLDER.
mirror() {
    local file
    for file in "${@:3}"; do
        put "$1" "$2/${file%/*}" "$file"
    done
}

pc_word() {
    printf '%s\n' "$1" | sed 's/[ "'\''\\#]/\\&/g'
}

write_pkg_config() {
    local nvcc='' cuda=''
    if [[ -n ${WG_NVCC-} ]]; then
        nvcc=$(pc_word "$(realpath -ms "$WG_NVCC")")
        cuda=" $(pc_word "$(realpath -ms "$WG_CUDART")") -lstdc++"
    fi
    cat <<TEXT
prefix=$(pc_word "$prefix")
nvcc=$nvcc

Name: Warpgauge
Description: Verifies and times your kernels, on a GPU or the host
Version: $WG_VERSION
Cflags: -I\${prefix}/include
Libs: -L\${prefix}/lib -lwarpgauge$cuda -fopenmp -ldl -lrt -lpthread -lm
TEXT
}

if [[ ${1-} == --remove ]]; then
    [[ -e $root/$MANIFEST ]] || die "Warpgauge is not installed in $root."
    remove
    exit
fi

umask 022
[[ ! -e $root/$MANIFEST ]] || remove
mkdir -p "$root/${MANIFEST%/*}" || die "Cannot install into $root; PREFIX can name another folder."
for file; do
    case $file in
    *.1) put 644 share/man/man1 "$file" ;;
    *.a) put 644 lib "$file" ;;
    *.h) put 644 include "$file" ;;
    *) put 755 bin "$file" ;;
    esac
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
write_pkg_config >"$scratch/warpgauge.pc"
put 644 lib/pkgconfig "$scratch/warpgauge.pc"

mirror 755 share/warpgauge scripts/{bench,gate-trial}.sh scripts/layer_table.py scripts/*.sbatch
mirror 644 share/warpgauge scripts/{common,gpu,tools}.sh plots/{,common/}*.gp models/*.csv \
    python/warpgauge/{,convert/}*.py examples/{Makefile,*.cu} results/recorded/*/*.{csv,txt}
put 644 share/doc/warpgauge README.md LICENSE CHANGELOG.md ARCHITECTURE.md CONTRIBUTING.md
mirror 644 share/doc/warpgauge docs/*.md
say "Installed in $root. To measure everything: $prefix/bin/warpgauge-bench"
