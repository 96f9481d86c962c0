/* Times and sizes with their units, as flags take them. */
#ifndef WG_OPTIONS_UNITS_H
#define WG_OPTIONS_UNITS_H

#include "warpgauge.h"

enum { WG_LONGEST_S = 7 * 24 * 3600 };

/* "5", "5ms", "800us" or "1.5s". */
bool wg_parse_latency(const char *text, double *microseconds, wg_reason *why);
/* "16G", "9.5GiB" or "80GB". */
bool wg_parse_memory(const char *text, double *bytes, wg_reason *why);
/* "90", "90s", "10m" or "2h". */
bool wg_parse_duration(const char *text, double *seconds, wg_reason *why);

#endif
