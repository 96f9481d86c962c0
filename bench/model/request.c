#include "bench/model/request.h"

#include "bench/model/stored_rows.h"
#include "harness/base/number.h"

#include <inttypes.h>
#include <string.h>

static const char *const VARIANTS[] = {"auto", "vendor", "cpu", NULL};

static bool parse_calibration(const wg_flag *flag, wg_reason *why) {
    return wg_parse_calibrations(flag->text, flag->to.other, why);
}

static bool parse_variant(const wg_flag *flag, wg_reason *why) {
    *(const char **)flag->to.other = flag->text;
    return wg_choose(VARIANTS, wg_span_of(flag->text), &(size_t){0}, why);
}

void wg_list_model_flags(wg_model_request *request, wg_flag flags[WG_MODEL_FLAGS]) {
    wg_limits *limits = &request->limits;
    bool *asks = &request->asks_for_advice;
    limits->memory.recompute = wg_recompute_framework_bytes;
    const wg_flag table[] = {
        {"max-latency", "TIME", "the most that a pass may take: 5ms, 800us",
         WG_REAL(&limits->max_latency_us, wg_parse_latency), .given = asks},
        {"max-memory", "SIZE", "the most that a framework may hold: 16G, 24GB (the device's)",
         WG_REAL(&limits->max_memory_bytes, wg_parse_memory), .given = asks},
        {"calibrate", "BATCH:SIZE",
         "what your process holds at a batch, once or twice: 32:9.5G, resnet50:fp16:32:9.5G",
         WG_CUSTOM(&limits->memory, parse_calibration), .repeats = true, .given = asks},
        {"global-batch", "N", "find the best split of N items into steps",
         WG_INTEGER(&limits->global_batch, 1, INT32_MAX), .given = asks},
        {"advise", "auto|vendor|cpu", "the variant whose times to advise from (vendor)",
         WG_CUSTOM(&request->advised, parse_variant), .given = asks},
        {"confirm", "0|1", "go on to measure finalists sustained, and paddings",
         WG_INTEGER(&request->confirms, 0, 1), .given = &request->has_confirm},
        {"layers", NULL, "print each step's time, share and floor",
         WG_SWITCH(&request->shows_layers)},
        {"from", "DIR", "advise from a run folder, and measure nothing", WG_TEXT(&request->from),
         .given = asks},
    };
    _Static_assert(WG_COUNT(table) == WG_MODEL_FLAGS, "the count of the flags");
    memcpy(flags, table, sizeof table);
}

static void record_amount(wg_environment *settings, const char *flag, double amount,
                          const char *unit) {
    enum { DIGITS = 12 };
    char text[WG_NAME_SIZE] = "";
    if (amount > 0) {
        wg_write_number(text, amount, DIGITS);
        wg_append(text, sizeof text, "%s", unit);
    }
    wg_environment_set(settings, flag, text);
}

void wg_record_limits(const wg_model_request *request, wg_environment *settings) {
    const wg_limits *limits = &request->limits;
    record_amount(settings, "--max-latency", limits->max_latency_us, "us");
    record_amount(settings, "--max-memory", limits->max_memory_bytes, " bytes");
    for (size_t i = 0; i < limits->memory.calibration_count; i++) {
        const wg_calibration *calibration = &limits->memory.calibrations[i];
        char key[WG_TEXT_SIZE];
        snprintf(key, sizeof key, "--calibrate %.*s%" PRId64, (int)calibration->selector.length,
                 calibration->selector.start, calibration->batch);
        record_amount(settings, key, calibration->bytes, " bytes");
    }
    record_amount(settings, "--global-batch", (double)limits->global_batch, "");
    wg_environment_set(settings, "--advise", request->advised ? request->advised : "");
}
