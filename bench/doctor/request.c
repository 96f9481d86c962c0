#include "bench/doctor/request.h"

#include "harness/plan/values.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PATIENCE_S = 10, MOST_ORDERED = 4096 };
enum { EXPECT, BURN, STRICT };

void wg_print_doctor_help(FILE *stream) {
    fputs(
        "Usage: warpgauge-doctor [FLAG]...\n"
        "Checks that every GPU is set up and healthy, and says what to do where not.\n"
        "It changes no setting.\n"
        "\n"
        "  --device N               only the card with this CUDA index\n"
        "  --strict                 exit 1 on a warning too\n"
        "  --expect KEY=VALUE,...   what was paid for: count=8, model=H100, memory=80G,\n"
        "                           link=5x16 (PCIe generation and width), nvlink=18\n"
        "  --burn DURATION          then load all the cards together, verifying throughout:\n"
        "                           90s, 10m, 2h\n"
        "  --suite NAME             quick, standard (default) or full: how much memory is\n"
        "                           tested, and how long the load and the CPU's product take\n"
        "  --timeout SECONDS        how long one step may take before it counts as hung (10)\n"
        "  --seed N                 the seed of the inputs and patterns (1)\n"
        "  --format table|csv|json  the form of standard output\n"
        "  --out DIR                also write doctor.csv into a run folder\n"
        "  --help, --version\n"
        "\n"
        "Examples\n"
        "  warpgauge-doctor\n"
        "  warpgauge-doctor --strict --expect count=8,model=H100,memory=80G,link=5x16 --burn 10m\n"
        "\n"
        "Exit status: 0 healthy; 1 a check failed; 2 bad usage; 3 no usable GPU.\n",
        stream);
}

static bool parse_count(wg_span text, int64_t *value, wg_reason *why) {
    return wg_parse_integer(text, 1, MOST_ORDERED, value, why);
}

static bool parse_memory(wg_span text, int64_t *gib, wg_reason *why) {
    static const char *const units[] = {"", "g", "gb", "gib", NULL};
    char folded[WG_NAME_SIZE];
    wg_fold(text, folded);
    const wg_span digits = {folded, strspn(folded, "0123456789")};
    return (wg_find_word(units, wg_span_of(folded + digits.length)) != WG_NO_WORD &&
            parse_count(digits, gib, why)) ||
           wg_refuse(why, "memory takes whole gigabytes, such as 80G");
}

static bool parse_link(wg_span text, wg_order *order, wg_reason *why) {
    char folded[WG_NAME_SIZE];
    wg_span width = wg_fold(text, folded);
    wg_span generation = {0};
    wg_skip_prefix(&width, "gen");
    const bool has_both_parts = wg_span_holds(width, "x") && wg_next_item(&width, 'x', &generation);
    return (has_both_parts && parse_count(width, &order->width, why) &&
            (generation.length == 0 || parse_count(generation, &order->generation, why))) ||
           wg_refuse(why, "link takes a PCIe generation and width, such as 5x16, or x16");
}

static bool parse_model(wg_span text, wg_order *order, wg_reason *why) {
    snprintf(order->model, sizeof order->model, "%.*s", WG_QUOTE(text));
    return text.length <= WG_QUOTED_LENGTH ||
           wg_refuse(why, "a model has at most %d characters", WG_QUOTED_LENGTH);
}

bool wg_parse_order(const char *text, wg_order *order, wg_reason *why) {
    enum { COUNT, MODEL, MEMORY, LINK, NVLINK };
    static const char *const keys[] = {"count", "model", "memory", "link", "nvlink", NULL};
    bool is_given[WG_COUNT(keys)] = {false};
    *order = (wg_order){0};
    wg_span rest = wg_span_of(text);
    for (wg_span value; wg_next_item(&rest, ',', &value);) {
        wg_span name = {value.start, 0};
        size_t key = 0;
        const bool has_value = wg_span_holds(value, "=");
        wg_next_item(&value, '=', &name);
        if (!wg_choose(keys, wg_trim(name), &key, why)) {
            return false;
        }
        if (!has_value || wg_trim(value).length == 0 || is_given[key]) {
            return wg_refuse(why, "%s %s", keys[key],
                             is_given[key] ? "is given twice" : "needs a value");
        }
        is_given[key] = true;
        value = wg_trim(value);
        if ((key == COUNT && !parse_count(value, &order->count, why)) ||
            (key == MODEL && !parse_model(value, order, why)) ||
            (key == MEMORY && !parse_memory(value, &order->memory_gib, why)) ||
            (key == LINK && !parse_link(value, order, why)) ||
            (key == NVLINK && !parse_count(value, &order->nvlinks, why))) {
            return false;
        }
    }
    return true;
}

/* The scanner takes the doctor's own flags for axes, which need a value. */
static bool scan(size_t count, char *const *words, wg_flags *flags, wg_reason *why) {
    static const wg_axis own[] = {
        [EXPECT] = {.name = "expect"}, [BURN] = {.name = "burn"}, [STRICT] = {.name = "strict"}};
    static const wg_family doctor = {.axes = own, .axis_count = WG_COUNT(own)};
    static char strict[] = "--strict=yes";
    char **completed = calloc(count + 1, sizeof *completed);
    bool scanned = completed || wg_refuse(why, "out of memory");
    for (size_t i = 0; completed && i < count; i++) {
        completed[i] = strcmp(words[i], "--strict") == 0 ? strict : words[i];
        if (strncmp(words[i], strict, strlen("--strict=")) == 0) {
            scanned = wg_refuse(why, "--strict takes no value");
        }
    }
    scanned = scanned && wg_scan_flags(&doctor, count, completed, flags, why);
    free(completed);
    return scanned;
}

static bool refuse_foreign_flags(const wg_flags *flags, wg_reason *why) {
    static const bool applies[WG_FLAG_COUNT] = {
        [WG_FLAG_DEVICE] = true,  [WG_FLAG_SUITE] = true,  [WG_FLAG_SEED] = true,
        [WG_FLAG_TIMEOUT] = true, [WG_FLAG_FORMAT] = true, [WG_FLAG_OUT] = true,
        [WG_FLAG_HELP] = true,    [WG_FLAG_VERSION] = true};
    for (size_t flag = 0; flag < WG_FLAG_COUNT; flag++) {
        if (flags->common[flag] && !applies[flag]) {
            return wg_refuse(why, "--%s means nothing to the doctor; --help lists the flags",
                             wg_flag_table[flag].name);
        }
    }
    return true;
}

bool wg_read_consultation(size_t count, char *const *words, wg_consultation *request,
                          wg_reason *why) {
    wg_flags flags = {0};
    wg_options options;
    if (!scan(count, words, &flags, why) || !refuse_foreign_flags(&flags, why) ||
        !wg_read_options(&flags, &options, why)) {
        return false;
    }
    if (options.device == WG_HOST_DEVICE) {
        return wg_refuse(why, "--device cpu: the doctor examines GPUs");
    }
    *request = (wg_consultation){
        .device = flags.common[WG_FLAG_DEVICE] ? options.device : WG_EVERY_CARD,
        .suite = options.suite,
        .seed = options.settings.seed,
        .patience_s = flags.common[WG_FLAG_TIMEOUT] ? options.timeout_s : DEFAULT_PATIENCE_S,
        .format = options.format,
        .folder = flags.common[WG_FLAG_OUT],
        .is_strict = flags.axis[STRICT],
        .wants_help = flags.common[WG_FLAG_HELP],
        .wants_version = flags.common[WG_FLAG_VERSION],
    };
    if (flags.axis[EXPECT] && !wg_parse_order(flags.axis[EXPECT], &request->order, why)) {
        return wg_blame_flag("expect", flags.axis[EXPECT], why);
    }
    return !flags.axis[BURN] || wg_parse_duration(flags.axis[BURN], &request->burn_s, why) ||
           wg_blame_flag("burn", flags.axis[BURN], why);
}
