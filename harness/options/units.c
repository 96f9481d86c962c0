#include "harness/options/units.h"

#include "harness/base/number.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *name;
    double size;
} unit;

/* `units` ends with one that has no name. */
static bool parse_amount(const char *text, const unit *units, double *amount) {
    char digits[WG_NUMBER_SIZE];
    const size_t length = strspn(text, "0123456789.");
    const char *suffix = text + length + strspn(text + length, " ");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    for (; units->name && length < sizeof digits; units++) {
        if (strcasecmp(suffix, units->name) == 0) {
            *amount = wg_read_number(digits) * units->size;
            return *amount > 0;
        }
    }
    return false;
}

bool wg_parse_latency(const char *text, double *microseconds, wg_reason *why) {
    static const unit units[] = {{"", 1e3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}, {NULL, 0}};
    return parse_amount(text, units, microseconds) ||
           wg_refuse(why, "expected a time above 0, such as 5ms, 800us or 1.5s");
}

bool wg_parse_memory(const char *text, double *bytes, wg_reason *why) {
    static const unit units[] = {{"", 1},         {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},
                                 {"T", 0x1p40},   {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
                                 {"TiB", 0x1p40}, {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                                 {"TB", 1e12},    {NULL, 0}};
    return (parse_amount(text, units, bytes) && *bytes >= 0x1p10) ||
           wg_refuse(why, "expected a size with its unit, such as 16G, 9.5GiB or 80GB");
}

bool wg_parse_duration(const char *text, double *seconds, wg_reason *why) {
    static const char units[] = "smh";
    static const double lengths[] = {1, 60, 3600};
    char number[WG_NUMBER_SIZE] = "";
    const size_t length = strlen(text);
    const char *suffix = length > 0 ? strchr(units, text[length - 1]) : NULL;
    if (length < sizeof number) {
        memcpy(number, text, suffix ? length - 1 : length);
    }
    *seconds = wg_read_number(number) * (suffix ? lengths[suffix - units] : 1);
    return (*seconds > 0 && *seconds <= WG_LONGEST_S) ||
           wg_refuse(why, "expected a duration such as 90s, 10m or 2h, of at most a week");
}
