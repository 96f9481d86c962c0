#include "bench/model/request.h"

#include "bench/model/family.h"
#include "harness/plan/flags.h"
#include "harness/plan/values.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LATENCY, MAX_MEMORY, CALIBRATE, GLOBAL_BATCH, ADVISE, CONFIRM, LAYERS, FROM, FLAGS };
enum { ADDED_WORDS = 2 };

static const wg_flag_info OWN[FLAGS] = {
    [MAX_LATENCY] = {"max-latency", "TIME", "the most that a pass may take: 5ms, 800us", false},
    [MAX_MEMORY] = {"max-memory", "SIZE", "the most that it may hold: 16G, 24GB (the device's)",
                    false},
    [CALIBRATE] = {"calibrate", "BATCH:SIZE", "what your framework holds at one batch: 32:9.5G",
                   false},
    [GLOBAL_BATCH] = {"global-batch", "N", "find the best split of N items into steps", false},
    [ADVISE] = {"advise", "VARIANT", "whose times to advise from (vendor)", false},
    [CONFIRM] = {"confirm", "0|1", "go on to measure finalists sustained, and paddings", false},
    [LAYERS] = {"layers", NULL, "print each step's time, share and floor", false},
    [FROM] = {"from", "DIR", "advise from a run folder, and measure nothing", false},
};

void wg_print_model_flags(FILE *stream) {
    fputs("\nFlags for advice\n", stream);
    for (const wg_flag_info *flag = OWN; flag < OWN + FLAGS; flag++) {
        char term[WG_NAME_SIZE];
        snprintf(term, sizeof term, "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(stream, "  %-26s %s\n", term, flag->help);
    }
    fputs("\nHere --tune is 4 unless it is given, and --timeout 600.\n", stream);
}

/* ---- Values ---- */

static bool parse_calibration(const char *text, wg_limits *limits, wg_reason *why) {
    const char *colon = strchr(text, ':');
    if (!colon) {
        return wg_refuse(why, "expected a batch and a size, such as 32:9.5G");
    }
    return wg_parse_integer((wg_span){text, (size_t)(colon - text)}, 1, INT32_MAX,
                            &limits->calibration_batch, why) &&
           wg_parse_memory(colon + 1, &limits->calibration_bytes, why);
}

static bool read_value(size_t flag, const char *text, wg_model_request *request, wg_reason *why) {
    static const char *const variants[] = {"auto", "vendor", "cpu", NULL};
    static const char *const switches[] = {"0", "1", NULL};
    size_t index = 0;
    switch (flag) {
    case MAX_LATENCY:
        return wg_parse_latency(text, &request->limits.max_latency_us, why);
    case MAX_MEMORY:
        return wg_parse_memory(text, &request->limits.max_memory_bytes, why);
    case CALIBRATE:
        return parse_calibration(text, &request->limits, why);
    case GLOBAL_BATCH:
        return wg_parse_integer(wg_span_of(text), 1, INT32_MAX, &request->limits.global_batch, why);
    case ADVISE:
        request->advised = text;
        return wg_choose(variants, wg_span_of(text), &index, why);
    case CONFIRM:
        request->confirming = strcmp(text, "1") == 0 ? WG_CONFIRM_ALWAYS : WG_CONFIRM_NEVER;
        return wg_choose(switches, wg_span_of(text), &index, why);
    case LAYERS:
        request->shows_layers = true;
        return true;
    default:
        request->from = text;
        return true;
    }
}

/* ---- Words ---- */

typedef struct {
    int count, at;
    char **words;
} command_line;

static bool names_flag(const char *word, const char *name) {
    wg_span rest = {word, strcspn(word, "=")};
    return wg_skip_prefix(&rest, "--") && wg_span_is(rest, name);
}

/* Of the flag at hand; NULL if it has none. */
static const char *value_of(const command_line *line) {
    const char *equals = strchr(line->words[line->at], '=');
    if (equals) {
        return equals + 1;
    }
    const char *next = line->at + 1 < line->count ? line->words[line->at + 1] : NULL;
    return next && strncmp(next, "--", 2) != 0 ? next : NULL;
}

static bool take_flag(size_t flag, command_line *line, unsigned *seen, wg_model_request *request,
                      wg_reason *why) {
    const char *name = OWN[flag].name;
    const bool has_equals = strchr(line->words[line->at], '=') != NULL;
    const char *value = OWN[flag].value ? value_of(line) : "";
    if (*seen & 1U << flag) {
        return wg_refuse(why, "--%s is given twice", name);
    }
    *seen |= 1U << flag;
    if (OWN[flag].value ? !value || !*value : has_equals) {
        return wg_refuse(why, "--%s %s", name,
                         OWN[flag].value ? "needs a value" : "takes no value");
    }
    line->at += OWN[flag].value && !has_equals;
    return read_value(flag, value, request, why) || wg_blame_flag(name, value, why);
}

/* A plain word that is no file is left to the axis, whose refusal lists the built-in networks. */
static bool read_models(const char *program, const char *list, wg_reason *why) {
    wg_span rest = wg_span_of(list);
    for (wg_span item; wg_next_item(&rest, ',', &item);) {
        char path[PATH_MAX];
        item = wg_trim(item);
        snprintf(path, sizeof path, "%.*s", (int)item.length, item.start);
        const bool is_file =
            strpbrk(path, "./") || strcmp(path, "-") == 0 || access(path, F_OK) == 0;
        if (is_file && !wg_add_model(path, program, why)) {
            return false;
        }
    }
    return true;
}

/* Passes a word on, giving a bare switch its value. */
static bool pass_on(const char *program, const command_line *line, wg_model_request *request,
                    wg_reason *why) {
    static char eager[] = "--eager=1", recompute[] = "--recompute=1", pad[] = "--pad=1";
    char *const switches[] = {eager, recompute, pad};
    char *word = line->words[line->at];
    const char *value = value_of(line);
    for (size_t i = 0; i < WG_COUNT(switches) && !value; i++) {
        const size_t length = strcspn(switches[i], "=");
        word =
            strlen(word) == length && strncmp(word, switches[i], length) == 0 ? switches[i] : word;
    }
    request->wants_help |= names_flag(word, "help");
    request->words[request->word_count++] = word;
    return !names_flag(word, "model") || !value || read_models(program, value, why);
}

/* The first pass of a large network plans for longer than the usual limit. */
static void add_timeout(wg_model_request *request) {
    static char timeout[] = "--timeout=600";
    for (int i = 1; i < request->word_count; i++) {
        if (names_flag(request->words[i], "timeout")) {
            return;
        }
    }
    request->words[request->word_count++] = timeout;
}

bool wg_read_model_request(const char *program, int argc, char **argv, wg_model_request *request,
                           wg_reason *why) {
    *request = (wg_model_request){.words = calloc((size_t)argc + ADDED_WORDS, sizeof(char *))};
    if (!request->words) {
        return wg_refuse(why, "out of memory");
    }
    unsigned seen = 0;
    for (command_line line = {argc, 0, argv}; line.at < argc; line.at++) {
        size_t flag = 0;
        while (flag < FLAGS && !names_flag(argv[line.at], OWN[flag].name)) {
            flag++;
        }
        if (flag < FLAGS ? !take_flag(flag, &line, &seen, request, why)
                         : !pass_on(program, &line, request, why)) {
            return false;
        }
    }
    request->asks_for_advice = (seen & ~(1U << CONFIRM | 1U << LAYERS)) != 0;
    if (request->from && request->word_count > 1 && !request->wants_help) {
        return wg_refuse(why, "--from measures nothing, so it cannot go with %.48s",
                         request->words[1]);
    }
    add_timeout(request);
    return true;
}
