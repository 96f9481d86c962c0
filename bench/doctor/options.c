#include "bench/doctor/options.h"

#include <string.h>

/* Without persistence mode, the driver takes several seconds to start each card of a node. */
enum { DEFAULT_TIMEOUT_S = 60, MAX_EXPECTED = 4096 };

static bool parse_count(wg_span text, int64_t *value, wg_reason *why) {
    return wg_parse_integer(text, 1, MAX_EXPECTED, value, why);
}

static bool parse_memory(wg_span text, int64_t *gib, wg_reason *why) {
    static const char *const units[] = {"", "g", "gb", "gib", NULL};
    char folded[WG_NAME_SIZE];
    wg_normalise_name(text, folded);
    const wg_span digits = {folded, strspn(folded, "0123456789")};
    return (wg_find_word(units, wg_span_of(folded + digits.length)) != WG_NO_WORD &&
            parse_count(digits, gib, why)) ||
           wg_refuse(why, "memory takes whole gigabytes, such as 80G");
}

static bool parse_link(wg_span text, wg_expectations *expect, wg_reason *why) {
    char folded[WG_NAME_SIZE];
    wg_span width = wg_normalise_name(text, folded);
    wg_span generation = {0};
    wg_skip_prefix(&width, "gen");
    const bool has_both_parts =
        wg_span_contains(width, "x") && wg_next_item(&width, 'x', &generation);
    return (has_both_parts && parse_count(width, &expect->width, why) &&
            (generation.length == 0 || parse_count(generation, &expect->generation, why))) ||
           wg_refuse(why, "link takes a PCIe generation and width, such as 5x16, or x16");
}

static bool parse_model(wg_span text, wg_expectations *expect, wg_reason *why) {
    snprintf(expect->model, sizeof expect->model, "%.*s", WG_QUOTE(text));
    return text.length <= WG_QUOTED_LENGTH ||
           wg_refuse(why, "a model has at most %d characters", WG_QUOTED_LENGTH);
}

bool wg_parse_expectations(const char *text, wg_expectations *expect, wg_reason *why) {
    enum { COUNT, MODEL, MEMORY, LINK, NVLINK };
    static const char *const keys[] = {"count", "model", "memory", "link", "nvlink", NULL};
    bool is_given[WG_COUNT(keys)] = {false};
    *expect = (wg_expectations){0};
    wg_span rest = wg_span_of(text);
    for (wg_span value; wg_next_item(&rest, ',', &value);) {
        wg_span name = {value.start, 0};
        size_t key = 0;
        const bool has_value = wg_span_contains(value, "=");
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
        if ((key == COUNT && !parse_count(value, &expect->count, why)) ||
            (key == MODEL && !parse_model(value, expect, why)) ||
            (key == MEMORY && !parse_memory(value, &expect->memory_gib, why)) ||
            (key == LINK && !parse_link(value, expect, why)) ||
            (key == NVLINK && !parse_count(value, &expect->nvlinks, why))) {
            return false;
        }
    }
    return true;
}

static bool parse_expect_flag(const wg_flag *flag, wg_reason *why) {
    return wg_parse_expectations(flag->text, flag->to.other, why);
}

static bool parse_card_flag(const wg_flag *flag, wg_reason *why) {
    return strcmp(flag->text, "cpu") != 0 ? wg_parse_device_flag(flag, why)
                                          : wg_refuse(why, "the doctor examines GPUs");
}

bool wg_parse_doctor_options(int argc, char **argv, wg_doctor_options *options, wg_exit *status) {
    *options = (wg_doctor_options){
        .device = WG_EVERY_CARD, .suite = WG_STANDARD, .seed = 1, .timeout_s = DEFAULT_TIMEOUT_S};
    wg_flag flags[] = {
        {"device", "N", "only the card with this CUDA index",
         WG_CUSTOM(&options->device, parse_card_flag)},
        {"strict", NULL, "exit 1 on a warning too", WG_SWITCH(&options->is_strict)},
        {"expect", "KEY=VALUE,...",
         "what was paid for: count=8, model=H100, memory=80G, link=5x16 (PCIe generation and "
         "width), nvlink=18",
         WG_CUSTOM(&options->expect, parse_expect_flag)},
        {"burn", "DURATION", "then load all the cards together, verifying throughout: 90s, 10m, 2h",
         WG_REAL(&options->burn_s, wg_parse_duration)},
        {"suite", "quick|standard|full",
         "how much memory is tested, and how long the load and the CPU's GEMM take (standard)",
         WG_CUSTOM(&options->suite, wg_parse_suite_flag)},
        {"timeout", "SECONDS", "how long one step may take before it counts as hung (60)",
         WG_REAL(&options->timeout_s, wg_parse_seconds)},
        {"seed", "N", "the seed of the inputs and patterns (1)",
         WG_CUSTOM(&options->seed, wg_parse_seed_flag)},
        {"format", "table|csv|json", "the form of standard output",
         WG_CHOICE(&options->format, wg_format_names)},
        {"out", "DIR", "also write doctor.csv into a run folder", WG_TEXT(&options->folder)},
    };
    wg_command command = {
        .name = "warpgauge-doctor",
        .usage = "[FLAG]...",
        .summary = "Checks that every GPU is set up and healthy, and says what to do where not. It "
                   "changes no setting.",
        .flags = flags,
        .flag_count = WG_COUNT(flags),
        .examples = "warpgauge-doctor\n"
                    "warpgauge-doctor --strict --expect count=8,model=H100,memory=80G,link=5x16 "
                    "--burn 10m\n",
        .exit_status = "0 healthy; 1 a check failed; 2 bad usage; 3 no usable GPU.",
    };
    return wg_parse_command(&command, argc, argv, status);
}
