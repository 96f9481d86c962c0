/* wg_refuse and wg_add_config of warpgauge.h. */
#include "warpgauge.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

bool wg_refuse(wg_reason *why, const char *format, ...) {
    /* An argument may be why->text itself, when a caller adds context to a reason. */
    wg_reason line = {{0}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    for (char *c = line.text; *c; c++) {
        if (iscntrl((unsigned char)*c)) {
            *c = ' ';
        }
    }
    if (why) {
        *why = line;
    }
    return false;
}

bool wg_add_config(wg_configs *list, int64_t id, const char *name_format, ...) {
    if (list->count >= list->limit) {
        return false;
    }
    wg_config *config = &list->items[list->count++];
    config->id = id;
    va_list arguments;
    va_start(arguments, name_format);
    (void)vsnprintf(config->name, sizeof config->name, name_format, arguments);
    va_end(arguments);
    return true;
}
