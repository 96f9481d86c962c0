#include "bench/tools/compare/repeats.h"

#include "bench/analysis/compare_spread.h"
#include "bench/tools/compare/survey.h"

#include <math.h>
#include <stdlib.h>

/* Returns how many rows got one. `times` holds a value a run. */
static size_t set_spreads(const wg_survey *repeats, double threshold_pct, wg_keyed_rows *rows,
                          double *times) {
    size_t set = 0;
    size_t key = 0;
    for (wg_record *row = rows->items; row < rows->items + rows->count; row++) {
        while (key < repeats->key_count && wg_order_keys(wg_row_of_key(repeats, key), row) < 0) {
            key++;
        }
        if (key < repeats->key_count && wg_order_keys(wg_row_of_key(repeats, key), row) == 0) {
            wg_log_times(repeats, key, times);
            const double spread = wg_measured_spread_pct(times, repeats->run_count, threshold_pct);
            row->spread_pct = isnan(spread) ? row->spread_pct : spread;
            set += isnan(spread) ? 0U : 1U;
        }
    }
    return set;
}

static bool learn(const wg_compare_request *request, const wg_survey *repeats, wg_side *before,
                  wg_side *after, wg_reason *why) {
    for (size_t i = 0; i < repeats->run_count && !request->across_cards; i++) {
        if (!wg_check_devices(&repeats->runs[i].side, "--noise", after, "NEW", why)) {
            return false;
        }
    }
    double *times = calloc(repeats->run_count + 1, sizeof *times);
    if (!times) {
        return wg_refuse(why, "out of memory");
    }
    const size_t set = set_spreads(repeats, request->threshold_pct, &before->rows, times) +
                       set_spreads(repeats, request->threshold_pct, &after->rows, times);
    free(times);
    return set > 0 || wg_refuse(why, "no row of OLD or NEW has a time in %d of the runs in %s",
                                WG_FEWEST_REPEATS, request->noise);
}

bool wg_learn_spreads(const wg_compare_request *request, wg_side *before, wg_side *after,
                      wg_reason *why) {
    const wg_compare_request folder = {.folder = request->noise,
                                       .across_cards = request->across_cards};
    wg_survey repeats;
    const bool has_learnt = wg_load_survey(&folder, WG_BY_NAME, &repeats, why) &&
                            learn(request, &repeats, before, after, why);
    wg_free_survey(&repeats);
    return has_learnt;
}
