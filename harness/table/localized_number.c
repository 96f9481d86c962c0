#include "harness/table/localized_number.h"

#include "harness/base/number.h"
#include "warpgauge.h"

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

wg_figure wg_read_figure(const char *text, char decimal_mark) {
    wg_figure figure = {0};
    char *out = figure.text;
    if (strlen(text) >= sizeof figure.text) {
        return figure;
    }
    if (*text == '-' || *text == '+') {
        *out++ = *text++;
    }
    if (!copy_whole_part(&text, &out, decimal_mark)) {
        return figure;
    }
    size_t places = 0;
    if (*text == decimal_mark) {
        text++;
        *out++ = '.';
        places = copy_digits(&text, &out);
    }
    const bool has_exponent = *text == 'e' || *text == 'E';
    memcpy(out, text, strlen(text) + 1);
    figure.is_number = (has_exponent || !*text) && !isnan(wg_read_number(figure.text));
    figure.may_be_rounded = has_exponent && places > 0 && strtol(text + 1, NULL, 10) > (long)places;
    return figure;
}
