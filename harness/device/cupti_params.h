/* The arguments of CUPTI's range profiler (CUDA 12.6 and later), whose headers are not in every
 * toolkit. Each function takes one structure and returns 0 on success. */
#ifndef WG_CUPTI_PARAMS_H
#define WG_CUPTI_PARAMS_H

#include <stddef.h>
#include <stdint.h>

enum { WG_CUPTI_RANGE_PROFILER = 0, WG_CUPTI_USER_RANGE = 2, WG_CUPTI_USER_REPLAY = 3 };

enum {
    WG_CUPTI_HARDWARE_BUSY = 26,
    WG_CUPTI_INSUFFICIENT_PRIVILEGES = 35,
    WG_CUPTI_MULTIPLE_SUBSCRIBERS = 39,
    WG_CUPTI_VIRTUALIZED_INSUFFICIENT_PRIVILEGES = 40
};

/* Begins every structure, and is all that cuptiProfilerInitialize takes. */
typedef struct {
    size_t size; /* up to the end of the last member: CUPTI tells versions apart by it */
    void *reserved;
} wg_cupti_header;

#define WG_CUPTI_HEADER(type, last)                                                                \
    { .size = offsetof(type, last) + sizeof((type *)0)->last }

/* cuptiDeviceGetChipName */
typedef struct {
    wg_cupti_header header;
    size_t device;
    const char *name;
} wg_cupti_chip;

/* cuptiProfilerGetCounterAvailability */
typedef struct {
    wg_cupti_header header;
    void *context;
    size_t bytes;
    uint8_t *image; /* NULL asks for `bytes` */
} wg_cupti_availability;

/* cuptiProfilerHostInitialize */
typedef struct {
    wg_cupti_header header;
    int profiler_type;
    const char *chip;
    const uint8_t *availability;
    void *host;
} wg_cupti_host;

/* cuptiProfilerHostDeinitialize, and cuptiRangeProfilerStart, PopRange and Disable */
typedef struct {
    wg_cupti_header header;
    void *object;
} wg_cupti_object;

/* cuptiProfilerHostGetMetricProperties */
typedef struct {
    wg_cupti_header header;
    void *host;
    const char *name, *description, *hardware_unit, *unit;
    int type;
} wg_cupti_properties;

/* cuptiProfilerHostConfigAddMetrics */
typedef struct {
    wg_cupti_header header;
    void *host;
    const char *const *names;
    size_t count;
} wg_cupti_metrics;

/* cuptiProfilerHostGetConfigImage and cuptiRangeProfilerCounterDataImageInitialize.
 * cuptiProfilerHostGetConfigImageSize takes it up to `bytes`. */
typedef struct {
    wg_cupti_header header;
    void *object;
    size_t bytes;
    uint8_t *image;
} wg_cupti_image;

/* cuptiRangeProfilerEnable */
typedef struct {
    wg_cupti_header header;
    void *context;
    void *profiler;
} wg_cupti_enable;

/* cuptiRangeProfilerGetCounterDataSize */
typedef struct {
    wg_cupti_header header;
    void *profiler;
    const char *const *names;
    size_t count;
    size_t max_ranges;
    uint32_t max_tree_nodes;
    size_t bytes;
} wg_cupti_data_size;

/* cuptiRangeProfilerSetConfig */
typedef struct {
    wg_cupti_header header;
    void *profiler;
    size_t config_bytes;
    const uint8_t *config;
    size_t data_bytes;
    uint8_t *data;
    int range_mode, replay_mode;
    size_t max_ranges;
    uint16_t nesting_levels, min_nesting_level;
    size_t pass;
    uint16_t target_nesting_level;
} wg_cupti_config;

/* cuptiRangeProfilerPushRange */
typedef struct {
    wg_cupti_header header;
    void *profiler;
    const char *name;
} wg_cupti_range;

/* cuptiRangeProfilerStop */
typedef struct {
    wg_cupti_header header;
    void *profiler;
    size_t pass, target_nesting_level;
    uint8_t is_last_pass;
} wg_cupti_stop;

/* cuptiRangeProfilerDecodeData */
typedef struct {
    wg_cupti_header header;
    void *profiler;
    size_t dropped_ranges;
} wg_cupti_decode;

/* cuptiProfilerHostEvaluateToGpuValues */
typedef struct {
    wg_cupti_header header;
    void *host;
    const uint8_t *data;
    size_t data_bytes;
    size_t range;
    const char *const *names;
    size_t count;
    double *values;
} wg_cupti_evaluate;

#endif
