#include "bench/tools/compare/side.h"

#include <stdlib.h>
#include <string.h>

bool wg_load_side(const char *path, wg_side *side, wg_reason *why) {
    *side = (wg_side){.path = path};
    wg_results *run = &side->results;
    if (!wg_load_results(path, wg_schemas, NULL, run, why) || !wg_require_times(run, why)) {
        return false;
    }
    side->environment = run->environment;
    side->is_empty = run->tables.count == 0 && run->environment.count == 0;
    side->rows.items = calloc(run->row_count + 1, sizeof *run->rows);
    for (size_t i = 0; side->rows.items && i < run->row_count; i++) {
        side->rows.items[side->rows.count++] = run->rows[i];
    }
    wg_settle_timings(&side->rows);
    return (side->rows.items || wg_refuse(why, "out of memory")) &&
           (!side->is_empty || wg_refuse(why, "no results are in the folder %s", path));
}

void wg_side_free(wg_side *side) {
    free(side->rows.items);
    wg_free_results(&side->results);
}

const char *wg_side_mode(const wg_side *side) {
    const char *mode = side->rows.count > 0 ? side->rows.items[0].mode : NULL;
    for (size_t i = 1; i < side->rows.count; i++) {
        if (strcmp(side->rows.items[i].mode, mode) != 0) {
            return NULL;
        }
    }
    return mode;
}

bool wg_side_names_device(const wg_side *side) {
    return *wg_environment_get(&side->environment, "device") != '\0';
}

/* Two cards of one model may be compared. A MIG slice, or fewer host threads, is another device. */
bool wg_check_devices(const wg_side *one, const char *one_name, const wg_side *other,
                      const char *other_name, wg_reason *why) {
    static const char *const keys[] = {"device", "device_kind", "sm_count"};
    for (size_t i = 0; i < WG_COUNT(keys); i++) {
        const char *was = wg_environment_get(&one->environment, keys[i]);
        const char *is = wg_environment_get(&other->environment, keys[i]);
        if (*was && *is && strcmp(was, is) != 0) {
            return wg_refuse(why,
                             "%s is '%.48s' in %.40s and '%.48s' in %.40s; --across-cards compares "
                             "them all the same",
                             keys[i], was, one_name, is, other_name);
        }
    }
    return true;
}
