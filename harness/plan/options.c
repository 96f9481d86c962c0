#include "harness/plan/options.h"

#include "harness/plan/cases.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SEED = 1, DEFAULT_TIMEOUT_S = 60, MAX_REPEATS = 1000000 };

const char *const wg_cache_names[] = {"cold", "hot", NULL};
const char *const wg_mode_names[] = {"burst", "sustained", NULL};
const char *const wg_data_names[] = {"random", "zeros", NULL};
const char *const wg_format_names[] = {"table", "csv", "json", NULL};
const char *const wg_suite_names[] = {"quick", "standard", "full", NULL};

/* ---- Types ---- */

bool wg_parse_device_flag(const wg_flag *flag, wg_reason *why) {
    int64_t index = WG_HOST_DEVICE;
    if (strcmp(flag->text, "cpu") != 0 &&
        !wg_parse_integer(wg_span_of(flag->text), 0, INT_MAX, &index, why)) {
        return wg_refuse(why, "expected a GPU's CUDA index%s",
                         strchr(flag->value_name, '|') ? ", or cpu" : "");
    }
    *(int *)flag->to.other = (int)index;
    return true;
}

bool wg_parse_suite_flag(const wg_flag *flag, wg_reason *why) {
    size_t index = 0;
    if (!wg_choose(wg_suite_names, wg_span_of(flag->text), &index, why)) {
        return false;
    }
    *(unsigned *)flag->to.other = 1U << index;
    return true;
}

bool wg_parse_seed_flag(const wg_flag *flag, wg_reason *why) {
    char *end = NULL;
    errno = 0;
    *(uint64_t *)flag->to.other = strtoull(flag->text, &end, 10);
    return (isdigit((unsigned char)flag->text[0]) && *end == '\0' && errno == 0) ||
           wg_refuse(why, "expected a whole number from 0 to %" PRIu64, UINT64_MAX);
}

/* ---- Axes ---- */

static bool is_offered(const wg_benchmark *benchmark, const wg_axis *axis, size_t choice) {
    char setting[WG_TEXT_SIZE];
    snprintf(setting, sizeof setting, "%s=%s", axis->name, axis->choices[choice]);
    return !benchmark->refused_choices ||
           wg_find_word(benchmark->refused_choices, wg_span_of(setting)) == WG_NO_WORD;
}

static void describe_axis(const wg_benchmark *benchmark, const wg_axis *axis, char *help,
                          size_t size) {
    char buffer[WG_NAME_SIZE];
    wg_append(help, size, "%s", axis->help ? axis->help : axis->name);
    const char *separator = ": ";
    for (size_t i = 0; axis->choices && axis->choices[i]; i++) {
        if (is_offered(benchmark, axis, i)) {
            wg_append(help, size, "%s%s", separator, axis->choices[i]);
            separator = ", ";
        }
    }
    wg_append(help, size, " (default %s%s)", axis->follows ? "--" : "",
              axis->follows ? wg_flag_spelling(axis->follows, buffer)
                            : wg_value_text(axis, axis->initial, buffer));
}

static void describe_shorthand(const wg_family *family, wg_axis_set axes, char *help, size_t size) {
    for (size_t i = 0; i < family->axis_count; i++) {
        char spelling[WG_NAME_SIZE];
        if (axes & wg_axis_bit(i)) {
            wg_append(help, size, "%s --%s", help[0] ? " and" : "sets",
                      wg_flag_spelling(family->axes[i].name, spelling));
        }
    }
}

/* Returns the buffer for its help. */
static char *add_axis_flag(wg_flag_table *table, const char *name, const char *value_name,
                           const char **text) {
    const size_t index = table->count++;
    table->helps[index][0] = '\0';
    table->items[index] = (wg_flag){wg_flag_spelling(name, table->names[index]), value_name,
                                    table->helps[index], WG_TEXT(text)};
    return table->helps[index];
}

/* A shorthand follows the last axis that it sets. */
static void add_axis_flags(const wg_benchmark *benchmark, wg_axis_flags *axes,
                           wg_flag_table *table) {
    const wg_family *family = benchmark->program->family;
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        const bool is_switch = benchmark->switch_axes & wg_axis_bit(i);
        const char *value_name = axis->choices ? "NAME" : "N";
        describe_axis(
            benchmark, axis,
            add_axis_flag(table, axis->name, is_switch ? "[0|1]" : value_name, &axes->axis[i]),
            sizeof *table->helps);
        table->items[table->count - 1].implied = is_switch ? "1" : NULL;
        const wg_axis_set set =
            axis->shorthand ? wg_shorthand_axes(family, wg_span_of(axis->shorthand)) : 0;
        if (set >> i == 1) {
            const char **text = &axes->shorthand[__builtin_ctzll(set)];
            describe_shorthand(family, set, add_axis_flag(table, axis->shorthand, "N", text),
                               sizeof *table->helps);
        }
    }
}

/* ---- The common flags ---- */

static bool has_host_variant(const wg_family *family) {
    bool has_one = false;
    for (size_t i = 0; i < family->variant_count; i++) {
        has_one |= family->variants[i]->origin == WG_HOST;
    }
    return has_one;
}

/* The texts that depend on the benchmark. */
static void write_common_help(const wg_benchmark *benchmark, const wg_options *options,
                              wg_flag_table *table) {
    unsigned suites = 0;
    for (size_t i = 0; i < benchmark->program->sweep_count; i++) {
        suites |= benchmark->program->sweeps[i].suites;
    }
    table->suites[0] = '\0';
    for (size_t i = 0; wg_suite_names[i]; i++) {
        if (suites >> i & 1) {
            wg_append_item(table->suites, WG_NAME_SIZE, "|", "%s", wg_suite_names[i]);
        }
    }
    snprintf(table->tune_help, WG_NAME_SIZE, "autotune among the first N configurations ");
    if (benchmark->default_tune > 0) {
        wg_append(table->tune_help, WG_NAME_SIZE, "(%" PRId64 ")", benchmark->default_tune);
    } else {
        wg_append(table->tune_help, WG_NAME_SIZE, "(8-32; all the vendor's)");
    }
    snprintf(table->timeout_help, WG_NAME_SIZE, "the limit for one row (%g)", options->timeout_s);
}

static void add_flags(wg_flag_table *table, const wg_flag *flags, size_t count) {
    assert(table->count + count <= WG_MAX_BENCHMARK_FLAGS);
    for (size_t i = 0; i < count; i++) {
        table->items[table->count++] = flags[i];
    }
}

static void add_common_flags(const wg_benchmark *benchmark, wg_options *options,
                             wg_flag_table *table) {
    write_common_help(benchmark, options, table);
    wg_settings *settings = &options->settings;
    const bool runs_on_host = has_host_variant(benchmark->program->family);
    const char *no_suites = benchmark->program->sweep_count > 0 ? NULL : "no cases are built in";
    wg_flag flags[] = {
        {"shapes", "FILE", "cases from a table or a log; - is standard input",
         WG_TEXT(&options->shapes), .section = "Flags"},
        {"suite", table->suites[0] ? table->suites : "NAME", "built-in cases (standard)",
         WG_CUSTOM(&options->suite, wg_parse_suite_flag), .given = &options->has_suite,
         .refusal = no_suites},
        {"sweep", "A,B", "only these sweeps of the suite", WG_TEXT(&options->sweeps),
         .refusal = no_suites},
        {"fit-to", "DIR", "fit the suite to the card of that run, not to this one",
         WG_TEXT(&options->fit_to), .refusal = no_suites},
        {"list", NULL, "print the cases and measure nothing; needs no GPU",
         WG_SWITCH(&options->lists)},
        {"variant", "A,B", "the variants to measure", WG_TEXT(&options->variants)},
        {"config", "NAME", "force a configuration instead of autotuning",
         WG_TEXT(&options->config)},
        {"tune", "N", table->tune_help, WG_INTEGER(&options->tune, 1, WG_MAX_CONFIGS)},
        {"device", runs_on_host ? "N|cpu" : "N",
         runs_on_host ? "a GPU by CUDA index (0), or the host" : "a GPU by CUDA index (0)",
         WG_CUSTOM(&options->device, wg_parse_device_flag)},
        {"cache", "cold|hot", "rotate operands past L2, or reuse one set",
         WG_CHOICE(&settings->cache, wg_cache_names), .given = &options->has_cache},
        {"mode", "burst|sustained", "short samples, or a settled clock",
         WG_CHOICE(&settings->mode, wg_mode_names), .given = &options->has_mode},
        {"data", "random|zeros", "what the inputs hold", WG_CHOICE(&settings->data, wg_data_names)},
        {"warmup", "N", "untimed operations, instead of the adaptive rule",
         WG_INTEGER(&settings->warmup, 0, MAX_REPEATS)},
        {"iterations", "N", "samples, instead of the adaptive rule",
         WG_INTEGER(&settings->iterations, 1, MAX_REPEATS)},
        {"no-pdl", NULL, "take programmatic dependent launch out of every graph",
         WG_SWITCH(&settings->omits_pdl)},
        {"seed", "N", "the seed of the inputs (1)", WG_CUSTOM(&settings->seed, wg_parse_seed_flag)},
        {"timeout", "SECONDS", table->timeout_help, WG_REAL(&options->timeout_s, wg_parse_seconds),
         .given = &options->has_timeout},
        {"format", "table|csv|json", "the form of standard output",
         WG_CHOICE(&options->format, wg_format_names)},
        {"out", "DIR", "also write a run folder", WG_TEXT(&options->out)},
        {"resume", NULL, "finish what this command began in its --out",
         WG_SWITCH(&options->resumes)},
        {"profile", NULL, "one marked launch a variant, for ncu or nsys",
         WG_SWITCH(&settings->profile)},
        {"counters", NULL, "also read hardware counters through CUPTI, after timing",
         WG_SWITCH(&settings->counters)},
        {"verbose", NULL, "print the time of each autotuned configuration",
         WG_SWITCH(&options->is_verbose)},
    };
    for (size_t i = 0; benchmark->refused_flags && i < WG_COUNT(flags); i++) {
        if (wg_find_word(benchmark->refused_flags, wg_span_of(flags[i].name)) != WG_NO_WORD) {
            flags[i].refusal = benchmark->refusal;
        }
    }
    add_flags(table, flags, WG_COUNT(flags));
}

void wg_list_flags(const wg_benchmark *benchmark, wg_options *options, wg_flag_table *table) {
    const double timeout_s = benchmark->default_timeout_s;
    *options = (wg_options){.settings = {.warmup = -1, .seed = DEFAULT_SEED},
                            .suite = WG_STANDARD,
                            .timeout_s = timeout_s > 0 ? timeout_s : DEFAULT_TIMEOUT_S,
                            .program_name = benchmark->program->family->name};
    table->count = 0;
    add_axis_flags(benchmark, &options->axes, table);
    table->items[0].section = "Axes";
    table->axis_count = table->count;
    add_common_flags(benchmark, options, table);
    table->shared_count = table->count;
    add_flags(table, benchmark->flags, benchmark->flag_count);
}

bool wg_parse_sweep_flags(const wg_family *family, char *line, wg_options *options,
                          wg_reason *why) {
    static const char *const allowed[] = {"variant", "tune", "cache", "mode", "counters", NULL};
    wg_flag_table table;
    wg_list_flags(&(wg_benchmark){.program = &(wg_program){.family = family}}, options, &table);
    for (wg_flag *flag = table.items + table.axis_count; flag < table.items + table.count; flag++) {
        if (wg_find_word(allowed, wg_span_of(flag->name)) == WG_NO_WORD) {
            flag->refusal =
                "a sweep sets only axes, --variant, --tune, --cache, --mode and --counters";
        }
    }
    return wg_parse_flag_line(table.items, table.count, line, why);
}
