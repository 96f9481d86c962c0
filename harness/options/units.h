/* Counts, times and sizes with their units, as flags take them. */
#ifndef WG_OPTIONS_UNITS_H
#define WG_OPTIONS_UNITS_H

#include "harness/base/words.h"

enum { WG_MAX_DURATION_S = 7 * 24 * 3600 };

/* A decimal integer from `min` to `max`, with an optional K, M, G or T for a power of 1024. */
bool wg_parse_integer(wg_span text, int64_t min, int64_t max, int64_t *value, wg_reason *why);

/* "5", "5ms", "800us" or "1.5s". */
bool wg_parse_latency(const char *text, double *microseconds, wg_reason *why);
/* "16G", "9.5GiB" or "80GB". */
bool wg_parse_memory(const char *text, double *bytes, wg_reason *why);
/* "90", "90s", "10m" or "2h". */
bool wg_parse_duration(const char *text, double *seconds, wg_reason *why);
/* "60" or "0.5". */
bool wg_parse_seconds(const char *text, double *seconds, wg_reason *why);
/* "3" or "2.5%". */
bool wg_parse_percent(const char *text, double *percent, wg_reason *why);

#endif
