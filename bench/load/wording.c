#include "bench/load/wording.h"

#include "bench/load/load.h"
#include "harness/options/units.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ADDED_WORDS = 3, SPARE_S = 600 };

void wg_print_load_flags(FILE *stream) {
    fputs("\nFlags with units\n"
          "  --slo TIME        sets --slo-us: 5ms, 800us. Where nothing sets the rate, it ramps\n"
          "  --soak DURATION   sets --test soak and --duration-ms: 90s, 10m, 2h\n"
          "\nAlarms\n"
          "  --warn-only       a soak's alarm is printed, and does not make the exit status 1\n"
          "\nHere --tune is 1 unless it is given, and --timeout 600 more than the soak.\n",
          stream);
}

static bool is_flag(const char *word, const char *flag) {
    const size_t length = strlen(flag);
    return strncmp(word, flag, length) == 0 && (word[length] == '\0' || word[length] == '=');
}

/* Whether the words so far have any of these flags, which spaces separate. */
static bool has_any(const wg_wording *wording, const char *flags) {
    wg_span rest = wg_span_of(flags);
    for (wg_span flag; wg_next_item(&rest, ' ', &flag);) {
        for (int i = 1; i < wording->count; i++) {
            const char *word = wording->words[i];
            if (strcspn(word, "=") == flag.length && strncmp(word, flag.start, flag.length) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* Of the flag at words[0], in a list that ends with NULL; NULL if it has none. */
static const char *value_of(char *const *words) {
    const char *equals = strchr(words[0], '=');
    if (equals) {
        return equals + 1;
    }
    return words[1] && strncmp(words[1], "--", 2) != 0 ? words[1] : NULL;
}

/* A plain word that is no file is left to the axis, whose refusal lists the choices. */
static bool read_files(const char *program, const char *list, bool are_models, wg_reason *why) {
    wg_span rest = wg_span_of(list);
    bool is_fine = true;
    for (wg_span item; is_fine && wg_next_item(&rest, ',', &item);) {
        char path[PATH_MAX];
        wg_notes notes = {0};
        item = wg_trim(item);
        snprintf(path, sizeof path, "%.*s", (int)item.length, item.start);
        if (strpbrk(path, "./") || strcmp(path, "-") == 0 || access(path, F_OK) == 0) {
            is_fine = are_models ? wg_offer_network(path, &notes, why)
                                 : wg_offer_recording(path, &notes, why);
            wg_print_notes(stderr, program, path, &notes);
        }
    }
    return is_fine;
}

static bool read_amount(const char *name, const char *value,
                        bool (*parse)(const char *text, double *amount, wg_reason *why),
                        double *amount, wg_reason *why) {
    if (*amount > 0 || !value) {
        return wg_refuse(why, "--%s %s", name, value ? "is given twice" : "needs a value");
    }
    return parse(value, amount, why) || wg_blame_flag(name, value, why);
}

static bool add_axes(double slo_us, double soak_s, wg_wording *wording, wg_reason *why) {
    static char soak[] = "--test=soak", ramp[] = "--test=ramp";
    char **words = wording->words;
    if (soak_s > 0) {
        if (has_any(wording, "--test --duration-ms --arrivals")) {
            return wg_refuse(why, "--soak cannot go with --test, --duration-ms or --arrivals");
        }
        snprintf(wording->duration, WG_NAME_SIZE, "--duration-ms=%.0f", ceil(1e3 * soak_s));
        words[wording->count++] = soak;
        words[wording->count++] = wording->duration;
    }
    if (slo_us > 0) {
        snprintf(wording->slo, WG_NAME_SIZE, "--slo-us=%.0f", ceil(slo_us));
        words[wording->count++] = wording->slo;
        if (!has_any(wording, "--test --rate --load-pct --arrivals --fail-ms --shapes")) {
            words[wording->count++] = ramp;
        }
    }
    if (!has_any(wording, "--timeout")) {
        snprintf(wording->timeout, WG_NAME_SIZE, "--timeout=%.0f", soak_s + SPARE_S);
        words[wording->count++] = wording->timeout;
    }
    return true;
}

bool wg_reword(const char *program, int argc, char **argv, wg_wording *wording, wg_reason *why) {
    static char fallback[] = "--fallback=1";
    double slo_us = 0, soak_s = 0;
    *wording = (wg_wording){.words = calloc((size_t)argc + ADDED_WORDS + 1, sizeof(char *))};
    if (!wording->words) {
        return wg_refuse(why, "out of memory");
    }
    for (int at = 0; at < argc; at++) {
        char *word = argv[at];
        const char *value = value_of(argv + at);
        const bool is_slo = is_flag(word, "--slo"), is_model = is_flag(word, "--model");
        if (is_slo || is_flag(word, "--soak")) {
            if (is_slo ? !read_amount("slo", value, wg_parse_latency, &slo_us, why)
                       : !read_amount("soak", value, wg_parse_duration, &soak_s, why)) {
                return false;
            }
            at += !strchr(word, '=');
            continue;
        }
        if (strcmp(word, "--warn-only") == 0) {
            wording->only_warns = true;
            continue;
        }
        if (value && (is_model || is_flag(word, "--arrivals")) &&
            !read_files(program, value, is_model, why)) {
            return false;
        }
        wording->wants_help |= is_flag(word, "--help");
        wording->words[wording->count++] = is_flag(word, "--fallback") && !value ? fallback : word;
    }
    return add_axes(slo_us, soak_s, wording, why);
}
