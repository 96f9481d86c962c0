#include "bench/analysis/label.h"

#include "harness/base/words.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "harness/table/escape.h"

static const char ELLIPSIS[] = "...";

enum { LONGEST_CHARACTER = 4 };

wg_label wg_plain_label(const char *text, size_t most_characters) {
    wg_label label = {{0}};
    const size_t room = sizeof label.text - sizeof ELLIPSIS - LONGEST_CHARACTER;
    size_t used = 0;
    for (size_t count = 0; *text && count < most_characters && used <= room; count++) {
        char substitute = 0;
        const size_t length = wg_plain_character(text, &substitute);
        const size_t kept = substitute ? 1 : length;
        memcpy(label.text + used, substitute ? &substitute : text, kept);
        used += kept;
        text += length;
    }
    if (*text) {
        memcpy(label.text + used, ELLIPSIS, sizeof ELLIPSIS);
    }
    return label;
}

bool wg_is_listed(const char *list, const char *word) {
    while (*list) {
        const size_t length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0) {
            return true;
        }
        list += length + strspn(list + length, " ");
    }
    return false;
}

wg_label wg_format_label(const char *format, ...) {
    char text[2 * WG_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return wg_plain_label(text, WG_TEXT_SIZE);
}

wg_label wg_figure_text(double value) {
    enum { MOST_DECIMALS = 9 };
    static const double ROUNDS_UP = 1.0005; /* 99.96 is 100, not 100.0 */
    wg_label label = {"-"};
    if (isfinite(value)) {
        const double decimals = value > 0 ? 2 - floor(log10(value * ROUNDS_UP)) : 0;
        snprintf(label.text, sizeof label.text, "%.*f", (int)fmin(fmax(decimals, 0), MOST_DECIMALS),
                 value);
    }
    return label;
}

wg_label wg_size_text(double bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < WG_COUNT(UNITS); unit++) {
        bytes /= 1024;
    }
    return wg_format_label("%.4g %s", bytes, UNITS[unit]);
}

/* Near 1, where the thresholds are, a third decimal shows on which side an end lies. */
static wg_label ratio_digits(double ratio) {
    wg_label label = wg_figure_text(ratio);
    if (ratio >= 0.9 && ratio < 1.2) {
        snprintf(label.text, sizeof label.text, "%.3f", ratio);
    }
    return label;
}

wg_label wg_ratio_text(double ratio) {
    wg_label label = ratio_digits(ratio);
    wg_append(label.text, sizeof label.text, "%s", isfinite(ratio) ? "\xC3\x97" : "");
    return label;
}

wg_label wg_interval_text(wg_estimate ratio) {
    if (isnan(ratio.low) || isnan(ratio.high)) {
        return (wg_label){"no interval"};
    }
    if (ratio.low == ratio.high) {
        return (wg_label){"exact"};
    }
    wg_label label = ratio_digits(ratio.low);
    wg_append(label.text, sizeof label.text, " to %s", ratio_digits(ratio.high).text);
    return label;
}
