#include "harness/options/units.h"

#include "harness/base/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { DECIMAL = 10, BITS_PER_SUFFIX = 10 };

/* Removes a trailing K, M, G or T, and returns what it stands for. */
static int64_t take_suffix(wg_span *digits) {
    static const char suffixes[] = {'K', 'M', 'G', 'T'};
    for (size_t i = 0; digits->length > 0 && i < WG_COUNT(suffixes); i++) {
        if (digits->start[digits->length - 1] == suffixes[i]) {
            digits->length--;
            return INT64_C(1) << (BITS_PER_SUFFIX * (i + 1));
        }
    }
    return 1;
}

static bool is_digits(wg_span span) {
    for (size_t i = 0; i < span.length; i++) {
        if (span.start[i] < '0' || span.start[i] > '9') {
            return false;
        }
    }
    return span.length > 0;
}

static bool check_bounds(int64_t value, int64_t min, int64_t max, wg_reason *why) {
    if (value < min) {
        return wg_refuse(why, "%" PRId64 " is below the least value, %" PRId64, value, min);
    }
    return value <= max ||
           wg_refuse(why, "%" PRId64 " is above the greatest value, %" PRId64, value, max);
}

bool wg_parse_integer(wg_span text, int64_t min, int64_t max, int64_t *value, wg_reason *why) {
    wg_span digits = text;
    int64_t scale = take_suffix(&digits);
    if (digits.length > 0 && digits.start[0] == '-') {
        digits = (wg_span){digits.start + 1, digits.length - 1};
        scale = -scale;
    }
    *value = 0;
    if (!is_digits(digits)) {
        return wg_refuse(why, "'%.*s' is not a whole number", WG_QUOTE(text));
    }
    bool overflows = false;
    for (size_t i = 0; i < digits.length && !overflows; i++) {
        overflows = __builtin_mul_overflow(*value, DECIMAL, value) ||
                    __builtin_add_overflow(*value, digits.start[i] - '0', value);
    }
    if (overflows || __builtin_mul_overflow(*value, scale, value)) {
        return wg_refuse(why, "'%.*s' does not fit in 64 bits", WG_QUOTE(text));
    }
    return check_bounds(*value, min, max, why);
}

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
    return (*seconds > 0 && *seconds <= WG_MAX_DURATION_S) ||
           wg_refuse(why, "expected a duration such as 90s, 10m or 2h, of at most a week");
}

bool wg_parse_seconds(const char *text, double *seconds, wg_reason *why) {
    *seconds = wg_read_number(text);
    return *seconds > 0 || wg_refuse(why, "expected a number of seconds above 0");
}

bool wg_parse_percent(const char *text, double *percent, wg_reason *why) {
    char digits[WG_NUMBER_SIZE] = "";
    const size_t length = strlen(text);
    if (length > 0 && length < sizeof digits) {
        memcpy(digits, text, length - (text[length - 1] == '%'));
    }
    *percent = wg_read_number(digits);
    return *percent >= 0 || wg_refuse(why, "not a percentage of 0 or more");
}
