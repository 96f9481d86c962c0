#include "harness/plan/values.h"

#include "harness/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    int64_t first, last, step;
    bool multiplies;
} range;

bool wg_parse_value(const wg_axis *axis, wg_span text, int64_t *value, wg_reason *why) {
    if (!axis->choices) {
        return wg_parse_integer(text, axis->min, axis->max, value, why);
    }
    size_t index = 0;
    bool known = wg_choose(axis->choices, text, &index, why);
    *value = known ? (int64_t)index : 0;
    return known;
}

static bool append_value(const wg_axis *axis, wg_span text, wg_values *values, wg_reason *why) {
    if (values->count == WG_MAX_CASES) {
        return wg_refuse(why, "more values than the limit of %d cases", WG_MAX_CASES);
    }
    int64_t value = 0;
    return wg_parse_value(axis, text, &value, why) &&
           (WG_PUSH(values, value) || wg_refuse(why, "out of memory"));
}

static bool parse_step(wg_span text, range *steps, wg_reason *why) {
    steps->multiplies = text.length > 0 && text.start[0] == 'x';
    wg_span number = steps->multiplies ? (wg_span){text.start + 1, text.length - 1} : text;
    if (!wg_parse_integer(number, steps->multiplies ? 2 : 1, INT64_MAX, &steps->step, why)) {
        return wg_refuse(why, "the step '%.*s' is not 1 or more, nor x2 or more", WG_QUOTE(text));
    }
    return !steps->multiplies || steps->first > 0 ||
           wg_refuse(why, "a range that multiplies must start above 0");
}

static bool parse_range(wg_span text, range *steps, wg_reason *why) {
    wg_span rest = text;
    wg_span first = {0};
    wg_span last = {0};
    wg_next_item(&rest, ':', &first);
    wg_next_item(&rest, ':', &last);
    if (!wg_parse_integer(first, INT64_MIN, INT64_MAX, &steps->first, why) ||
        !wg_parse_integer(last, INT64_MIN, INT64_MAX, &steps->last, why)) {
        return false;
    }
    if (steps->first > steps->last) {
        return wg_refuse(why, "the range ends before it starts");
    }
    return !rest.start || parse_step(rest, steps, why);
}

/* Each step goes back through text, so that choices which are numbers take ranges too. */
static bool append_range(const wg_axis *axis, wg_span text, wg_values *values, wg_reason *why) {
    range steps = {.step = 1};
    if (!parse_range(text, &steps, why)) {
        return false;
    }
    bool overflows = false;
    for (int64_t value = steps.first; !overflows && value <= steps.last;) {
        char digits[WG_NUMBER_SIZE];
        snprintf(digits, sizeof digits, "%" PRId64, value);
        if (!append_value(axis, wg_span_of(digits), values, why)) {
            return false;
        }
        overflows = steps.multiplies ? __builtin_mul_overflow(value, steps.step, &value)
                                     : __builtin_add_overflow(value, steps.step, &value);
    }
    return true;
}

bool wg_parse_values(const wg_axis *axis, const char *text, wg_values *values, wg_reason *why) {
    wg_span rest = wg_span_of(text);
    for (wg_span item; wg_next_item(&rest, ',', &item);) {
        item = wg_trim(item);
        bool is_range = memchr(item.start, ':', item.length) != NULL;
        if (!(is_range ? append_range : append_value)(axis, item, values, why)) {
            return false;
        }
    }
    return true;
}

const char *wg_value_text(const wg_axis *axis, int64_t value, char buffer[WG_NUMBER_SIZE]) {
    if (axis->choices) {
        return axis->choices[value];
    }
    snprintf(buffer, WG_NUMBER_SIZE, "%" PRId64, value);
    return buffer;
}
