/* warpgauge-compare: a regression gate over two runs, or a history or a fleet of many. It needs no
 * GPU. */
#include "bench/tools/compare/request.h"
#include "harness/options/flags.h"
#include "harness/table/writer.h"

#include <stdlib.h>
#include <string.h>

static void (*const writers[])(FILE *,
                               const wg_gate_report *) = {[WG_COMPARE_TABLE] = wg_write_table,
                                                          [WG_COMPARE_MARKDOWN] = wg_write_markdown,
                                                          [WG_COMPARE_JSON] = wg_write_json,
                                                          [WG_COMPARE_JUNIT] = wg_write_junit};

/* The mode of all its rows, or NULL if they have several or there are none. */
static const char *mode_of(const wg_results *run) {
    for (size_t i = 1; i < run->row_count; i++) {
        if (strcmp(run->rows[i].mode, run->rows->mode) != 0) {
            return NULL;
        }
    }
    return run->row_count > 0 ? run->rows->mode : NULL;
}

static const char *name_of(const wg_compare_request *request, const wg_run_set *set, size_t run) {
    static const char *const ROLES[] = {"OLD", "NEW", "--noise"};
    return request->folder ? wg_run_name(&set->runs.items[run])
                           : ROLES[run < WG_FIRST_REPEAT ? run : WG_FIRST_REPEAT];
}

static bool check_devices(const wg_compare_request *request, const wg_run_set *set,
                          wg_reason *why) {
    const wg_results *runs = set->runs.items;
    for (size_t first = 0, i = 1; !request->across_cards && i < set->runs.count; i++) {
        if (!wg_check_devices(&runs[first], name_of(request, set, first), &runs[i],
                              name_of(request, set, i), why)) {
            return false;
        }
        first = wg_names_device(&runs[first]) ? first : i;
    }
    return true;
}

static bool load(const wg_compare_request *request, wg_run_set *set, wg_reason *why) {
    const bool is_loaded =
        request->folder
            ? wg_add_runs(set, request->folder, request->is_history ? WG_BY_DATE : WG_BY_NAME, why)
            : wg_add_run(set, request->old_path, why) && wg_add_run(set, request->new_path, why) &&
                  (!request->noise || wg_add_runs(set, request->noise, WG_BY_NAME, why));
    if (!is_loaded || !check_devices(request, set, why)) {
        return false;
    }
    const char *was = mode_of(&set->runs.items[WG_OLD_RUN]);
    const char *is = mode_of(&set->runs.items[WG_NEW_RUN]);
    const bool modes_differ = !request->folder && was && is && strcmp(was, is) != 0;
    if (modes_differ && !request->across_modes) {
        return wg_refuse(why,
                         "mode is '%.64s' in OLD and '%.64s' in NEW; --across-modes compares them "
                         "all the same",
                         was, is);
    }
    /* From here on, little else can fail. */
    wg_refuse(why, "out of memory");
    return wg_match_rows(set->runs.items, set->runs.count, modes_differ, &set->matrix);
}

static wg_exit gate(const wg_compare_request *request, const wg_row_matrix *matrix,
                    wg_reason *why) {
    wg_gate_report findings = {&matrix->runs[WG_OLD_RUN],
                               &matrix->runs[WG_NEW_RUN],
                               {request->threshold_pct, request->spread_pct},
                               .lists_all = request->lists_all};
    wg_exit status = WG_EXIT_USAGE;
    if (wg_compare_runs(matrix, &findings.rules, &findings.comparison) &&
        (!request->noise || findings.comparison.has_measured_spread ||
         wg_refuse(why, "no row of OLD or NEW has a time in %d of the runs in %s",
                   WG_FEWEST_REPEATS, request->noise))) {
        writers[request->format](stdout, &findings);
        status = wg_comparison_passes(&findings.comparison) ? WG_EXIT_OK : WG_EXIT_FAILED;
    }
    free(findings.comparison.pairs);
    return status;
}

int main(int argc, char **argv) {
    wg_compare_request request;
    wg_exit status;
    if (!wg_read_compare_request(argc, argv, &request, &status)) {
        return (int)status;
    }
    wg_run_set set = {0};
    wg_reason why;
    if (!load(&request, &set, &why)) {
        status = WG_EXIT_USAGE;
    } else if (request.folder) {
        status = (request.is_history ? wg_report_history : wg_report_fleet)(&request, &set.matrix);
    } else {
        status = gate(&request, &set.matrix, &why);
    }
    wg_free_run_set(&set);
    if (status == WG_EXIT_USAGE || !wg_flush(stdout, "standard output", &why)) {
        status = wg_complain("warpgauge-compare", WG_EXIT_USAGE, why.text);
    }
    return (int)status;
}
