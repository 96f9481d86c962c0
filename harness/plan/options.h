/* The meaning of the flags that every measuring executable shares. */
#ifndef WG_OPTIONS_H
#define WG_OPTIONS_H

#include "harness/measure/measure.h"
#include "harness/plan/flags.h"

typedef enum { WG_FORMAT_TABLE, WG_FORMAT_CSV, WG_FORMAT_JSON } wg_format;

/* In the order of wg_cache, wg_mode and wg_data, each ending with NULL. */
extern const char *const wg_cache_names[];
extern const char *const wg_mode_names[];
extern const char *const wg_data_names[];

typedef struct {
    wg_settings settings;
    int device;     /* a CUDA index, or WG_HOST_DEVICE */
    unsigned suite; /* WG_QUICK, WG_STANDARD, WG_FULL or WG_ON_HOST */
    size_t tune;    /* 0 leaves it to each variant's origin */
    double timeout_s;
    wg_format format;
    size_t added_variants; /* how many at the end of the family's table are the program's own */
} wg_options;

bool wg_read_options(const wg_flags *flags, wg_options *options, wg_reason *why);

#endif
