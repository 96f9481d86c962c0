/* Names match exactly: getopt_long would take a family's --w for --warmup. */
#include "harness/plan/flags.h"

#include <stdio.h>
#include <string.h>

enum { MAX_FLAGS = WG_FLAG_COUNT + 2 * WG_MAX_AXES, MAX_WORDS = 2 * MAX_FLAGS };

const wg_flag_info wg_flag_table[WG_FLAG_COUNT] = {
    [WG_FLAG_SHAPES] = {"shapes", "FILE", "cases from a table or a log; - is standard input",
                        false},
    [WG_FLAG_SUITE] = {"suite", "NAME", "built-in cases: quick, standard (default) or full", false},
    [WG_FLAG_SWEEP] = {"sweep", "A,B", "only these sweeps of the suite", false},
    [WG_FLAG_LIST] = {"list", NULL, "print the cases and measure nothing; needs no GPU", false},
    [WG_FLAG_VARIANT] = {"variant", "A,B", "the variants to measure", true},
    [WG_FLAG_CONFIG] = {"config", "NAME", "force a configuration instead of racing", false},
    [WG_FLAG_TUNE] = {"tune", "N", "race the first N configurations (8; all the vendor's)", true},
    [WG_FLAG_DEVICE] = {"device", "N|cpu", "a GPU by CUDA index (0), or the host", false},
    [WG_FLAG_CACHE] = {"cache", "cold|hot", "rotate operands past L2, or reuse one set", true},
    [WG_FLAG_MODE] = {"mode", "burst|sustained", "short samples, or a settled clock", false},
    [WG_FLAG_DATA] = {"data", "random|zeros", "what the inputs hold", false},
    [WG_FLAG_WARMUP] = {"warmup", "N", "untimed operations, instead of the adaptive rule", false},
    [WG_FLAG_ITERATIONS] = {"iterations", "N", "samples, instead of the adaptive rule", false},
    [WG_FLAG_SEED] = {"seed", "N", "the seed of the inputs (1)", false},
    [WG_FLAG_TIMEOUT] = {"timeout", "SECONDS", "the limit for one row (60)", false},
    [WG_FLAG_FORMAT] = {"format", "table|csv|json", "the form of standard output", false},
    [WG_FLAG_OUT] = {"out", "DIR", "also write a run folder", false},
    [WG_FLAG_RESUME] = {"resume", NULL, "finish what this command began in its --out", false},
    [WG_FLAG_PROFILE] = {"profile", NULL, "one marked launch a variant, for ncu or nsys", false},
    [WG_FLAG_VERBOSE] = {"verbose", NULL, "print each raced configuration's time", false},
    [WG_FLAG_HELP] = {"help", NULL, "print this text", false},
    [WG_FLAG_VERSION] = {"version", NULL, "print the version", false},
};

/* Every flag that a family's executable takes, and where its text goes. */
typedef struct {
    const char *names[MAX_FLAGS + 1];
    const char **slots[MAX_FLAGS];
    char spellings[MAX_FLAGS][WG_NAME_SIZE];
    size_t count;
} directory;

const char *wg_program_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void enter(directory *known, const char *name, const char **slot) {
    known->names[known->count] = wg_flag_spelling(name, known->spellings[known->count]);
    known->slots[known->count++] = slot;
    known->names[known->count] = NULL;
}

static void enter_all(directory *known, const wg_family *family, wg_flags *flags) {
    known->count = 0;
    for (size_t flag = 0; flag < WG_FLAG_COUNT; flag++) {
        enter(known, wg_flag_table[flag].name, &flags->common[flag]);
    }
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        enter(known, family->axes[axis].name, &flags->axis[axis]);
        if (family->axes[axis].shorthand) {
            enter(known, family->axes[axis].shorthand, &flags->shorthand[axis]);
        }
    }
}

static bool is_flag(const char *word) {
    return strncmp(word, "--", 2) == 0;
}

static bool refuse_unknown(const directory *known, wg_span name, wg_reason *why) {
    const char *nearest = wg_nearest_word(known->names, name);
    if (nearest) {
        return wg_refuse(why, "unknown flag --%.*s; did you mean --%s?", WG_QUOTE(name), nearest);
    }
    return wg_refuse(why, "unknown flag --%.*s; --help lists the flags", WG_QUOTE(name));
}

/* Takes the flag at words[*at], and its value. */
static bool scan_flag(const directory *known, size_t count, char *const *words, size_t *at,
                      wg_reason *why) {
    const char *word = words[(*at)++];
    if (!is_flag(word)) {
        return wg_refuse(why, "unexpected argument '%.*s'; --help lists the flags",
                         WG_QUOTE(wg_span_of(word)));
    }
    wg_span name = {word + 2, strcspn(word + 2, "=")};
    size_t flag = wg_find_word(known->names, name);
    if (flag == WG_NO_WORD) {
        return refuse_unknown(known, name, why);
    }
    if (*known->slots[flag]) {
        return wg_refuse(why, "--%s is given twice", known->names[flag]);
    }
    const char *value = name.start[name.length] == '=' ? name.start + name.length + 1 : NULL;
    if (flag < WG_FLAG_COUNT && !wg_flag_table[flag].value) {
        *known->slots[flag] = "";
        return !value || wg_refuse(why, "--%s takes no value", known->names[flag]);
    }
    if (!value && *at < count && !is_flag(words[*at])) {
        value = words[(*at)++];
    }
    *known->slots[flag] = value;
    return (value && *value) || wg_refuse(why, "--%s needs a value", known->names[flag]);
}

bool wg_scan_flags(const wg_family *family, size_t count, char *const *words, wg_flags *flags,
                   wg_reason *why) {
    *flags = (wg_flags){0};
    directory known;
    enter_all(&known, family, flags);
    for (size_t at = 0; at < count;) {
        if (!scan_flag(&known, count, words, &at, why)) {
            return false;
        }
    }
    return true;
}

bool wg_scan_flag_line(const wg_family *family, char *line, wg_flags *flags, wg_reason *why) {
    static const char spaces[] = " \t\n";
    char *words[MAX_WORDS];
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, spaces, &rest); word; word = strtok_r(NULL, spaces, &rest)) {
        if (count == MAX_WORDS) {
            return wg_refuse(why, "more than %d words of flags", MAX_WORDS);
        }
        words[count++] = word;
    }
    return wg_scan_flags(family, count, words, flags, why);
}
