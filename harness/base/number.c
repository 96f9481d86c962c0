#include "harness/base/number.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Switches this thread alone, since the locale belongs to the program that links us. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t ours = uselocale(previous);
    if (ours != previous) {
        freelocale(ours);
    }
}

double wg_read_number(const char *text) {
    /* strtod alone would also take leading spaces, hexadecimal and "infinity". */
    if (text[strspn(text, "0123456789+-.eE")] != '\0') {
        return (double)NAN;
    }
    char *end = NULL;
    locale_t previous = enter_c_locale();
    double value = strtod(text, &end);
    leave_c_locale(previous);
    return end != text && *end == '\0' && isfinite(value) ? value : (double)NAN;
}

void wg_write_number(char text[WG_NUMBER_SIZE], double value, int digits) {
    text[0] = '\0';
    if (isfinite(value)) {
        locale_t previous = enter_c_locale();
        snprintf(text, WG_NUMBER_SIZE, "%.*g", digits, value);
        if (strstr(text, "e+") && fabs(value) < 0x1p63) {
            snprintf(text, WG_NUMBER_SIZE, "%.0f", value);
        }
        leave_c_locale(previous);
    }
}
