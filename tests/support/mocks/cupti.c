/* A stand-in for CUPTI's range profiler, on a card where the counters take three passes. It refuses
 * calls that are out of order, and structures of other sizes than those in CUPTI 13's headers. A
 * metric that the script names, as in "dram__bytes.sum=1", is one that the card lacks. */
#include "harness/device/cupti_params.h"
#include "tests/support/mocks/script.h"

#include <stdbool.h>

enum { INVALID_PARAMETER = 1, INVALID_OPERATION = 7, PASSES = 3, IMAGE_BYTES = 64 };

static enum { DISABLED, ENABLED, CONFIGURED, STARTED, IN_RANGE, DECODED } state;
static int passes, hosts;

static const struct {
    const char *name;
    double value;
} METRICS[] = {{"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 5000},
               {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", 1000},
               {"dram__bytes.sum", 2147483680},
               {"lts__t_sector_hit_rate.pct", 50.5},
               {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 31},
               {"sm__warps_active.avg.pct_of_peak_sustained_active", 75},
               {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", 12.5}};

/* Negative for a metric that the card lacks. */
static double value_of(const char *name) {
    for (size_t i = 0; i < sizeof METRICS / sizeof *METRICS; i++) {
        if (strcmp(METRICS[i].name, name) == 0 && !wg_mock_word(name)) {
            return METRICS[i].value * (i < 2 ? wg_mock_number("loads", 1) : 1);
        }
    }
    return -1;
}

static int check(const char *function, const void *params, size_t size, bool is_allowed) {
    const wg_cupti_header *header = params;
    if (header->size != size || header->reserved) {
        return INVALID_PARAMETER;
    }
    return is_allowed ? wg_mock_outcome(function) : INVALID_OPERATION;
}

/* Defines a function that, unless it is to fail, evaluates `effect`. */
#define CALL(function, type, size, is_allowed, effect)                                             \
    WG_MOCK(function, __typeof__(type) *params) {                                                  \
        const int error = check(#function, params, size, is_allowed);                              \
        if (error == 0) {                                                                          \
            (void)(effect);                                                                        \
        }                                                                                          \
        return error;                                                                              \
    }

static bool knows_all(const char *const *names, size_t count, double *values) {
    bool knows = true;
    for (size_t i = 0; i < count; i++) {
        knows &= value_of(names[i]) >= 0;
        if (values) {
            values[i] = value_of(names[i]);
        }
    }
    return knows;
}

CALL(cuptiProfilerInitialize, wg_cupti_header, 16, true, 0)
CALL(cuptiDeviceGetChipName, wg_cupti_chip, 32, true, params->name = "GH100")
CALL(cuptiProfilerGetCounterAvailability, wg_cupti_availability, 40, state == DISABLED,
     params->bytes = IMAGE_BYTES)
CALL(cuptiProfilerHostInitialize, wg_cupti_host, 48, hosts == 0, (hosts++, params->host = &hosts))
CALL(cuptiProfilerHostDeinitialize, wg_cupti_object, 24, params->object == &hosts, hosts--)
CALL(cuptiProfilerHostGetMetricProperties, wg_cupti_properties, 60, value_of(params->name) >= 0, 0)
CALL(cuptiProfilerHostConfigAddMetrics, wg_cupti_metrics, 40,
     knows_all(params->names, params->count, NULL), 0)
CALL(cuptiProfilerHostGetConfigImageSize, wg_cupti_image, 32, true, params->bytes = IMAGE_BYTES)
CALL(cuptiProfilerHostGetConfigImage, wg_cupti_image, 40, params->bytes == IMAGE_BYTES,
     memset(params->image, 1, IMAGE_BYTES))
CALL(cuptiRangeProfilerEnable, wg_cupti_enable, 32, state == DISABLED,
     (state = ENABLED, params->profiler = &state))
CALL(cuptiRangeProfilerDisable, wg_cupti_object, 24, params->object == &state, state = DISABLED)
CALL(cuptiRangeProfilerGetCounterDataSize, wg_cupti_data_size, 64, state == ENABLED,
     params->bytes = IMAGE_BYTES)
CALL(cuptiRangeProfilerCounterDataImageInitialize, wg_cupti_image, 40, params->bytes == IMAGE_BYTES,
     memset(params->image, 2, IMAGE_BYTES))
CALL(cuptiRangeProfilerSetConfig, wg_cupti_config, 90,
     params->config[0] == 1 && params->data[0] == 2, (state = CONFIGURED, passes = 0))
CALL(cuptiRangeProfilerStart, wg_cupti_object, 24, state == CONFIGURED, state = STARTED)
CALL(cuptiRangeProfilerPushRange, wg_cupti_range, 32, state == STARTED, state = IN_RANGE)
CALL(cuptiRangeProfilerPopRange, wg_cupti_object, 24, state == IN_RANGE, state = STARTED)
CALL(cuptiRangeProfilerStop, wg_cupti_stop, 41, state == STARTED,
     (state = CONFIGURED, params->is_last_pass = ++passes == wg_mock_number("passes", PASSES)))
CALL(cuptiRangeProfilerDecodeData, wg_cupti_decode, 32, state == CONFIGURED,
     (state = DECODED, params->dropped_ranges = (size_t)wg_mock_number("dropped", 0)))
CALL(cuptiProfilerHostEvaluateToGpuValues, wg_cupti_evaluate, 72,
     state == DECODED && passes == PASSES, knows_all(params->names, params->count, params->values))
