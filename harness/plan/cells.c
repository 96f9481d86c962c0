/* An axis takes only whole numbers, which settles most spellings: `4,096` cannot be a fraction, and
 * `4096,0` cannot be in thousands. Each reading is tried, and two that differ are an error. */
#include "harness/plan/cells.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { GROUP_DIGITS = 3, MAX_EXPONENT = 18, MAX_NUMBER_LENGTH = 40 };

static const char *const SYNONYMS[][2] = {
    {"double", "fp64"},   {"float64", "fp64"},  {"f64", "fp64"},
    {"float", "fp32"},    {"single", "fp32"},   {"float32", "fp32"},
    {"f32", "fp32"},      {"tfloat32", "tf32"}, {"tensorfloat32", "tf32"},
    {"half", "fp16"},     {"float16", "fp16"},  {"f16", "fp16"},
    {"bfloat16", "bf16"}, {"float8", "fp8"},    {"float8_e4m3fn", "fp8"},
    {"e4m3", "fp8"},      {"i8", "int8"},       {"forward", "fwd"},
    {"backward", "bwd"}};

static wg_span usual_word(const wg_axis *axis, wg_span word) {
    static const char *const modules[] = {"torch.", "numpy.", "np.", "jnp.", "tf."};
    static const char *const booleans[] = {"false", "true", "no", "yes", NULL};
    if (!axis->choices) {
        size_t index = axis->max == 1 ? wg_find_word(booleans, word) : WG_NO_WORD;
        return index == WG_NO_WORD ? word : wg_span_of(index % 2 ? "1" : "0");
    }
    for (size_t i = 0; i < WG_COUNT(modules); i++) {
        wg_skip_prefix(&word, modules[i]);
    }
    for (size_t i = 0; i < WG_COUNT(SYNONYMS); i++) {
        if (wg_span_is(word, SYNONYMS[i][0]) && wg_find_word(axis->choices, word) == WG_NO_WORD) {
            return wg_span_of(SYNONYMS[i][1]);
        }
    }
    return word;
}

/* Moves the leading digits of `rest` to the end of `digits`, and counts them. */
static size_t take_digits(wg_span *rest, char digits[WG_NAME_SIZE]) {
    size_t count = 0;
    while (count < rest->length && isdigit((unsigned char)rest->start[count])) {
        count++;
    }
    strncat(digits, rest->start, count);
    *rest = (wg_span){rest->start + count, rest->length - count};
    return count;
}

static bool skip_group_mark(wg_span *rest, const char *mark) {
    static const char *const spaces[] = {" ", "\xC2\xA0", "\xE2\x80\xAF", "'", "\xE2\x80\x99", "_"};
    for (size_t i = 0; i < WG_COUNT(spaces); i++) {
        if (wg_skip_prefix(rest, spaces[i])) {
            return true;
        }
    }
    return wg_skip_prefix(rest, mark);
}

static bool take_whole_part(wg_span *rest, const char *group_mark, char digits[WG_NAME_SIZE]) {
    size_t first = take_digits(rest, digits);
    while (skip_group_mark(rest, group_mark)) {
        if (first > GROUP_DIGITS || digits[0] == '0' || take_digits(rest, digits) != GROUP_DIGITS) {
            return false;
        }
    }
    return first > 0;
}

typedef struct {
    bool is_whole;
    bool may_be_rounded; /* 5.03E+04 is how a narrow column shows 50257 */
    char digits[WG_NAME_SIZE];
} reading;

static reading read_number(wg_span rest, const char *decimal_mark, const char *group_mark) {
    reading number = {0};
    char fraction[WG_NAME_SIZE] = "";
    wg_skip_prefix(&rest, "+");
    const char *start = rest.start;
    if (rest.length > MAX_NUMBER_LENGTH || !take_whole_part(&rest, group_mark, number.digits)) {
        return number;
    }
    bool is_grouped = (size_t)(rest.start - start) > strlen(number.digits);
    size_t places = wg_skip_prefix(&rest, decimal_mark) ? take_digits(&rest, fraction) : 0;
    int64_t exponent = 0;
    if (!is_grouped && (wg_skip_prefix(&rest, "e") || wg_skip_prefix(&rest, "E"))) {
        wg_skip_prefix(&rest, "+");
        if (!wg_parse_integer(rest, 0, MAX_EXPONENT, &exponent, &(wg_reason){{0}})) {
            return number;
        }
    } else if (rest.length > 0) {
        return number;
    }
    size_t shift = (size_t)exponent;
    for (size_t i = 0; i < shift; i++) {
        wg_append(number.digits, sizeof number.digits, "%c", i < places ? fraction[i] : '0');
    }
    number.may_be_rounded = places > 0 && places < shift;
    number.is_whole = shift >= places || strspn(fraction + shift, "0") == places - shift;
    return number;
}

static bool parse_number(const wg_axis *axis, wg_span text, char separator, int64_t *value,
                         wg_reason *why) {
    reading point = read_number(text, ".", ",");
    reading comma = read_number(text, ",", ".");
    /* With commas between cells, "4,000" is plain; "4.000" is in doubt everywhere. */
    bool trusts_point = separator == ',' && (!point.is_whole || wg_span_holds(text, ","));
    comma.is_whole = comma.is_whole && !trusts_point;
    if (point.is_whole && comma.is_whole && strcmp(point.digits, comma.digits) != 0) {
        return wg_refuse(why, "'%.*s' may be %s or %s; write it with digits alone", WG_QUOTE(text),
                         point.digits, comma.digits);
    }
    const reading *number = point.is_whole ? &point : &comma;
    if (number->is_whole && number->may_be_rounded) {
        return wg_refuse(why, "'%.*s' may have been rounded; write all its digits", WG_QUOTE(text));
    }
    return wg_parse_value(axis, number->is_whole ? wg_span_of(number->digits) : text, value, why);
}

bool wg_parse_cell(const wg_axis *axis, const char *cell, char separator, int64_t *value,
                   wg_reason *why) {
    wg_span text = wg_span_of(cell);
    if (text.length == 0) {
        return wg_refuse(why, "the cell is empty");
    }
    char folded[WG_NAME_SIZE];
    if (wg_parse_value(axis, text, value, why) ||
        (isalpha((unsigned char)*cell) &&
         wg_parse_value(axis, usual_word(axis, wg_fold(text, folded)), value, &(wg_reason){{0}}))) {
        return true;
    }
    return parse_number(axis, text, separator, value, why);
}
