/* The values of an axis as text: `4096`, `1,4,16`, `24:48`, `64:512:32`, `1K:1G:x2`, `fp16`. */
#ifndef WG_VALUES_H
#define WG_VALUES_H

#include "harness/base/number.h"
#include "harness/options/units.h"

enum { WG_MAX_CASES = 1000000 };

typedef struct {
    int64_t *items; /* the caller frees them, after a refusal too */
    size_t count, capacity;
} wg_values;

bool wg_parse_value(const wg_axis *axis, wg_span text, int64_t *value, wg_reason *why);
/* Appends a list of values and ranges, of at most WG_MAX_CASES values in all. */
bool wg_parse_values(const wg_axis *axis, const char *text, wg_values *values, wg_reason *why);

/* A value as wg_parse_value reads it: one of the axis's choices, or digits put in `buffer`. */
const char *wg_value_text(const wg_axis *axis, int64_t value, char buffer[WG_NUMBER_SIZE]);

#endif
