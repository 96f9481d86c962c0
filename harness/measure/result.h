/* What measuring one job gives. */
#ifndef WG_RESULT_H
#define WG_RESULT_H

#include "harness/base/bits.h"
#include "harness/device/counters.h"
#include "harness/device/peaks.h"

typedef enum { WG_OK, WG_WRONG, WG_SKIPPED, WG_FAILED } wg_status;

typedef struct {
    double median, low, high; /* with the median's 95% interval */
} wg_estimate;

enum { WG_MAX_FIGURES = 34, WG_MAX_DERIVED = 8 };

/* Plain data, so that it can cross a pipe. An unknown double is NaN, and an unknown integer -1. */
typedef struct {
    wg_status status;
    char note[2 * WG_TEXT_SIZE];
    unsigned fallbacks, causes; /* WG_FALLBACK_ and WG_CAUSE_ bits */
    char padding[WG_TEXT_SIZE]; /* of a network: "fc from 50257 to 50304" */
    wg_estimate time_us, vs_vendor;
    int64_t samples;
    double tflops, gbps, item_us, floor_us;
    wg_bound bound;
    double error;
    char config[WG_NAME_SIZE];
    char kernel[WG_TEXT_SIZE];
    int64_t tiles;
    double waves;
    int64_t workspace_bytes;
    double sm_mhz, watts, joules;
    char throttle[WG_NAME_SIZE];    /* "none", reasons joined by '+', or empty where unknown */
    double figures[WG_MAX_FIGURES]; /* a wg_benchmark's own */
    double derived[WG_MAX_DERIVED]; /* the family's `columns` */
    double counters[WG_COUNTERS];
    wg_reason no_counters; /* why those that were asked for are missing */
} wg_result;

/* A result with this status and note, and everything else unknown. */
wg_result wg_blank_result(wg_status status, const char *note);

/* Adds to the note, after a semicolon. Empty text adds nothing. */
void wg_append_note(wg_result *result, const char *text);

/* The words of the `fallbacks` and `causes` columns, for wg_name_bits and wg_parse_bits. */
extern const char *const wg_fallback_names[], *const wg_cause_names[];

#endif
