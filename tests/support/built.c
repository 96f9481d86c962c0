#include "tests/support/built.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char bin_folder[PATH_MAX];

void wg_find_built(void) {
    if (!realpath(WG_BIN_DIR, bin_folder)) {
        perror(WG_BIN_DIR);
    }
}

static char program[PATH_MAX + WG_NAME_SIZE];

static int exec_program(int argc, char **argv) {
    (void)argc;
    argv[0] = program;
    execv(program, argv);
    perror(program);
    return 127;
}

wg_process_result wg_run_built(const char *name, const char *flags) {
    snprintf(program, sizeof program, "%s/warpgauge-%s", bin_folder, name);
    return wg_await(wg_launch_main(exec_program, flags));
}
