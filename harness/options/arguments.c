#include "harness/options/arguments.h"

#include "harness/base/words.h"

#include <string.h>

static bool is_flag(const char *word) {
    return strncmp(word, "--", 2) == 0;
}

/* Takes the flag at words[*at], and its value. */
static bool scan_flag(wg_flag_names flags, char *const *words, size_t *at, const char **given,
                      wg_reason *why) {
    const char *word = words[(*at)++] + 2;
    wg_span name = {word, strcspn(word, "=")};
    size_t flag = wg_find_word(flags.names, name);
    if (flag == WG_NO_WORD) {
        const char *nearest = wg_nearest_word(flags.names, name);
        return wg_refuse(why, "unknown flag --%.*s; try --%s", WG_QUOTE(name),
                         nearest ? nearest : "help");
    }
    if (given[flag]) {
        return wg_refuse(why, "--%s is given twice", flags.names[flag]);
    }
    const char *value = word[name.length] == '=' ? word + name.length + 1 : NULL;
    if (flag >= flags.with_values) {
        given[flag] = "";
        return !value || wg_refuse(why, "--%s takes no value", flags.names[flag]);
    }
    if (!value && words[*at] && !is_flag(words[*at])) {
        value = words[(*at)++];
    }
    given[flag] = value;
    return (value && *value) || wg_refuse(why, "--%s needs a value", flags.names[flag]);
}

bool wg_scan_arguments(wg_flag_names flags, char **words, const char **given, size_t *path_count,
                       wg_reason *why) {
    *path_count = 0;
    for (size_t at = 0; words[at];) {
        if (!is_flag(words[at])) {
            words[(*path_count)++] = words[at++];
        } else if (!scan_flag(flags, words, &at, given, why)) {
            return false;
        }
    }
    return true;
}
