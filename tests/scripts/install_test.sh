#!/usr/bin/env bash
# The scripts behind `make install` and `make dist`, over fake files. `make distcheck` has the rest.
. tests/scripts/lib.sh

set_up() {
    lend install find cp tar gzip stat cmp
    mkdir -p plots examples
    touch {README,CHANGELOG,ARCHITECTURE,CONTRIBUTING}.md LICENSE examples/Makefile plots/old.gp tool tool.1 libtool.a tool.h
}

install_files() {
    run WG_VERSION=1.2 "$@" scripts/install.sh tool tool.1 libtool.a tool.h
}

test_destdir_stays_out_of_the_installed_paths() {
    install_files DESTDIR=stage PREFIX='/my opt' WG_NVCC=/cuda/nvcc WG_CUDART=/cuda/rt.a
    expect 0
    cd 'stage/my opt' || exit
    expect_that test -x bin/tool -a -e share/man/man1/tool.1 -a -e lib/libtool.a -a -e include/tool.h
    expect_that grep -qxF 'prefix=/my\ opt' lib/pkgconfig/warpgauge.pc
    expect_that grep -qF -- '-lwarpgauge /cuda/rt.a' lib/pkgconfig/warpgauge.pc
}

test_only_our_files_are_replaced_and_removed() {
    install_files PREFIX=opt
    touch opt/bin/theirs
    mv plots/old.gp plots/new.gp
    install_files PREFIX=opt
    expect_that test -e opt/share/warpgauge/plots/new.gp -a ! -e opt/share/warpgauge/plots/old.gp
    run PREFIX=opt scripts/install.sh --remove
    expect 0
    expect_that test "$(find opt -type f)" = opt/bin/theirs
    run PREFIX=opt scripts/install.sh --remove
    expect 1 'not installed'
    install_files PREFIX=tool/opt
    expect 1 'Cannot install into'
}

test_a_tarball_makes_itself_again() {
    run scripts/dist.sh out/w-1.tar.gz abc
    expect 1 'needs a git checkout'
    printf '%s\n' LICENSE scripts/dist.sh scripts/common.sh >.files
    run scripts/dist.sh out/w-1.tar.gz abc
    tar -xzf out/w-1.tar.gz
    cd w-1 || exit
    expect_that test "$(<.commit)" = abc -a ! -e README.md
    run scripts/dist.sh w-1.tar.gz abc
    expect_that cmp w-1.tar.gz ../out/w-1.tar.gz
}

test_a_manual_keeps_help_as_text() {
    printf '%s\n' 'Usage: tool X' 'Does it. Well.' '' 'Flags' '  --a B  first' '         .second \n' >text
    run awk -v name=tool -v version=1 -f scripts/manual.awk text
    expect 0 $'tool \\- Does it\n' '.SH FLAGS' '\fB\&\-\-a B\fR' $'first\n\\&.second \\en'
    run awk -v name=tool -v version=1 -f scripts/manual.awk LICENSE
    expect 1 'needs a Usage: line'
}

test_the_installed_suite_reads_its_flags() {
    script share/warpgauge/scripts/bench.sh <<'BODY'
echo "$SUITE|$DEVICE|$OUT|$RESUME|$NO_INSTALL"
BODY
    install -D scripts/warpgauge-bench.sh bin/warpgauge-bench
    run SUITE=full bin/warpgauge-bench --device=cpu --out 'a b' --resume
    expect 0 '|cpu|a b|1|1'
    expect_no_output full
    local line flags
    for line in --out --resume '--suite fast' '--device -1' --sweep; do
        read -ra flags <<<"$line"
        run bin/warpgauge-bench "${flags[@]}"
        expect 2 "${flags[0]}"
    done
}

run_tests
