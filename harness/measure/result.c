#include "harness/measure/result.h"

#include "harness/base/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const wg_fallback_names[] = {"repack", "transpose", "dtype", "ours", "naive", NULL};
const char *const wg_cause_names[] = {"unaligned", "low-clock", NULL};

wg_result wg_blank_result(wg_status status, const char *note) {
    const double unknown = (double)NAN;
    wg_result result;
    memset(&result, 0, sizeof result); /* the padding too, since results are sent as bytes */
    result.status = status;
    (void)snprintf(result.note, sizeof result.note, "%s", note ? note : "");
    result.time_us = result.vs_vendor = (wg_estimate){unknown, unknown, unknown};
    result.samples = result.tiles = result.workspace_bytes = -1;
    result.tflops = result.gbps = result.item_us = result.floor_us = unknown;
    result.error = result.waves = result.sm_mhz = result.watts = result.joules = unknown;
    for (size_t i = 0; i < WG_MAX_DERIVED; i++) {
        result.derived[i] = unknown;
    }
    for (size_t i = 0; i < WG_COUNTERS; i++) {
        result.counters[i] = unknown;
    }
    return result;
}

void wg_append_note(wg_result *result, const char *text) {
    if (text[0]) {
        wg_append_item(result->note, sizeof result->note, "; ", "%s", text);
    }
}
