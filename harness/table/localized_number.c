#include "harness/table/localized_number.h"

#include "harness/base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP_DIGITS = 3 };

static size_t copy_digits(const char **from, char **to) {
    const size_t count = strspn(*from, "0123456789");
    memcpy(*to, *from, count);
    *from += count;
    *to += count;
    return count;
}

static bool skip_group_mark(const char **text, char decimal_mark) {
    const char *const marks[] = {
        decimal_mark == '.' ? "," : ".", " ", "\xC2\xA0", "\xE2\x80\xAF", "'", "\xE2\x80\x99"};
    for (size_t i = 0; i < WG_COUNT(marks); i++) {
        if (strncmp(*text, marks[i], strlen(marks[i])) == 0) {
            *text += strlen(marks[i]);
            return true;
        }
    }
    return false;
}

static bool copy_whole_part(const char **from, char **to, char decimal_mark) {
    const bool may_have_groups = **from != '0';
    const size_t first = copy_digits(from, to);
    while (skip_group_mark(from, decimal_mark)) {
        if (!may_have_groups || first == 0 || first > GROUP_DIGITS ||
            copy_digits(from, to) != GROUP_DIGITS) {
            return false;
        }
    }
    return true;
}

wg_localized wg_read_localized(const char *text, char decimal_mark) {
    wg_localized number = {0};
    char *out = number.text;
    if (strlen(text) >= sizeof number.text) {
        return number;
    }
    if (*text == '-' || *text == '+') {
        *out++ = *text++;
    }
    const char *start = text, *digits = out;
    if (!copy_whole_part(&text, &out, decimal_mark)) {
        return number;
    }
    const bool is_grouped = text - start != out - digits;
    size_t places = 0;
    if (*text == decimal_mark) {
        text++;
        *out++ = '.';
        places = copy_digits(&text, &out);
    }
    const bool has_exponent = *text == 'e' || *text == 'E';
    memcpy(out, text, strlen(text) + 1);
    number.is_number =
        ((has_exponent && !is_grouped) || !*text) && !isnan(wg_read_number(number.text));
    number.may_be_rounded = has_exponent && places > 0 && strtol(text + 1, NULL, 10) > (long)places;
    return number;
}

char wg_evident_decimal_mark(const char *text) {
    const char *mark = strpbrk(text, ".,");
    if (!mark || strspn(mark + 1, "0123456789") < GROUP_DIGITS) {
        return 0;
    }
    const bool by_point = wg_read_localized(text, '.').is_number;
    if (by_point == wg_read_localized(text, ',').is_number) {
        return 0;
    }
    return by_point ? '.' : ',';
}

bool wg_read_real(const char *text, char mark, double *value, wg_reason *why) {
    const wg_localized point = wg_read_localized(text, '.'), comma = wg_read_localized(text, ',');
    const double by_point = point.is_number ? wg_read_number(point.text) : (double)NAN;
    const double by_comma = comma.is_number ? wg_read_number(comma.text) : (double)NAN;
    *value = !point.is_number || (comma.is_number && mark == ',') ? by_comma : by_point;
    if (isnan(*value)) {
        return wg_refuse(why, "'%.48s' is not a number", text);
    }
    return mark || !islessgreater(by_point, by_comma) ||
           wg_refuse(why,
                     "'%.48s' is ambiguous: it may be %.15g or %.15g. Write it without a "
                     "thousands separator, or with one more decimal",
                     text, by_point, by_comma);
}
