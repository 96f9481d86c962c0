#include "bench/analysis/reported_run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_commands(wg_reported_run *run, wg_reason *why) {
    char path[PATH_MAX + WG_NAME_SIZE];
    snprintf(path, sizeof path, "%s/commands.txt", run->results.path);
    struct stat status;
    return stat(path, &status) != 0 || status.st_size == 0 ||
           wg_text_load(path, &run->commands, why);
}

bool wg_load_reported_run(const char *path, wg_reported_run *run, wg_reason *why) {
    *run = (wg_reported_run){0};
    if (!wg_load_whole_run(path, &run->results, why) || !wg_require_times(&run->results, why)) {
        return false;
    }
    run->label = wg_results_label(&run->results, false);
    run->checks = wg_results_table(&run->results, "doctor");
    return (!run->checks ||
            wg_require_columns(run->checks, (const char *[]){"check", "verdict", NULL}, why)) &&
           read_commands(run, why);
}

void wg_free_reported_run(wg_reported_run *run) {
    wg_free_results(&run->results);
    free(run->commands.bytes);
}

const char *wg_run_fact(const wg_reported_run *run, const char *key) {
    return wg_environment_get(&run->results.environment, key);
}

bool wg_check_applies(const wg_reported_run *run, size_t row) {
    const char *checked = wg_table_text(run->checks, row, "uuid");
    const char *measured = wg_run_fact(run, "uuid");
    return !*checked || !*measured || strcmp(checked, measured) == 0;
}
