#include "harness/plan/job_list.h"

#include "harness/plan/fit.h"
#include "harness/plan/selection.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TUNE = 8, MORE_IF_SHORT = 24 };

/* ---- Variants ---- */

static bool suits_device(const wg_variant *variant, int device) {
    return (variant->origin == WG_HOST) == (device == WG_HOST_DEVICE);
}

static bool add_variant(const wg_family *family, wg_span name, int device, wg_job_set *set,
                        wg_reason *why) {
    const char *names[WG_MAX_VARIANTS + 1] = {0};
    for (size_t i = 0; i < family->variant_count; i++) {
        names[i] = family->variants[i]->name;
    }
    size_t index = 0;
    if (!wg_choose(names, name, &index, why)) {
        return false;
    }
    const wg_variant *variant = family->variants[index];
    if (!suits_device(variant, device)) {
        return wg_refuse(why, "'%s' runs on %s --device cpu", variant->name,
                         variant->origin == WG_HOST ? "the host, so it needs" : "a GPU, not with");
    }
    if (wg_set_has_variant(set, variant)) {
        return wg_refuse(why, "'%s' is named twice", variant->name);
    }
    set->variants[set->variant_count++] = variant;
    return true;
}

static bool add_default_variants(const wg_family *family, int device, wg_job_set *set,
                                 wg_reason *why) {
    for (size_t i = 0; i < family->variant_count; i++) {
        if (family->variants[i]->is_default && suits_device(family->variants[i], device)) {
            set->variants[set->variant_count++] = family->variants[i];
        }
    }
    return set->variant_count > 0 ||
           wg_refuse(why, "%s has no default variant for %s; see --variant and --device",
                     family->name, device == WG_HOST_DEVICE ? "the host" : "a GPU");
}

static bool choose_variants(const wg_family *family, const char *list, int device, wg_job_set *set,
                            wg_reason *why) {
    if (!list) {
        return add_default_variants(family, device, set, why);
    }
    wg_span rest = wg_span_of(list);
    for (wg_span name; wg_next_item(&rest, ',', &name);) {
        if (!add_variant(family, wg_trim(name), device, set, why)) {
            return wg_blame_flag("variant", list, why);
        }
    }
    return true;
}

static void add_users_variants(const wg_job_list *job_list, wg_job_set *set) {
    const wg_family *family = job_list->family;
    for (size_t i = family->variant_count - job_list->benchmark->added_variants;
         i < family->variant_count; i++) {
        const wg_variant *variant = family->variants[i];
        if (variant->is_default && suits_device(variant, job_list->options->device) &&
            !wg_set_has_variant(set, variant)) {
            set->variants[set->variant_count++] = variant;
        }
    }
}

/* ---- Files as values of axes ---- */

const wg_file_axis *wg_find_file_axis(const wg_benchmark *benchmark, size_t axis) {
    for (size_t i = 0; i < benchmark->file_axis_count; i++) {
        if (benchmark->file_axes[i].axis == axis) {
            return &benchmark->file_axes[i];
        }
    }
    return NULL;
}

/* A plain word that is no file is left to the axis, whose refusal lists its choices. */
static bool add_files(const wg_file_axis *axis, const wg_options *options, wg_reason *why) {
    const char *list = options->axes.axis[axis->axis];
    wg_span rest = list ? wg_span_of(list) : (wg_span){0};
    for (wg_span item; wg_next_item(&rest, ',', &item);) {
        char path[PATH_MAX];
        item = wg_trim(item);
        snprintf(path, sizeof path, "%.*s", (int)item.length, item.start);
        const bool is_file =
            strpbrk(path, "./") || strcmp(path, "-") == 0 || access(path, F_OK) == 0;
        wg_notes notes = {0};
        const bool is_valid = !is_file || axis->add_file(path, &notes, why);
        wg_print_notes(stderr, options->program_name, path, &notes);
        if (!is_valid) {
            return false;
        }
    }
    return true;
}

/* ---- Job sets ---- */

static wg_axis_set flagged_axes(const wg_family *family, const wg_axis_flags *flags) {
    wg_axis_set axes = 0;
    for (size_t i = 0; i < family->axis_count; i++) {
        axes |= flags->axis[i] ? wg_axis_bit(i) : 0;
        if (flags->shorthand[i]) {
            axes |= wg_shorthand_axes(family, wg_span_of(family->axes[i].shorthand));
        }
    }
    return axes;
}

static bool expand_cases(wg_job_list *job_list, const wg_axis_flags *flags, wg_job_set *set,
                         wg_reason *why) {
    const wg_family *family = job_list->family;
    const char *path = job_list->options->shapes;
    if (!path) {
        return wg_expand_flags(family, flags, &set->cases, why);
    }
    wg_text text;
    bool expanded = wg_text_load(path, &text, why) &&
                    wg_read_shapes(family, &text, &job_list->shapes, why) &&
                    wg_expand_shapes(&job_list->shapes, flags, &set->cases, &set->names, why);
    free(text.bytes);
    job_list->overridden = job_list->shapes.columns.axes & flagged_axes(family, flags);
    return expanded;
}

static void free_set(wg_job_set *set) {
    wg_cases_free(&set->cases);
    free(set->names.items);
    free(set->selections);
    free(set->omissions);
}

static void free_sets(wg_job_list *job_list) {
    while (job_list->set_count > 0) {
        free_set(&job_list->sets[--job_list->set_count]);
    }
    job_list->job_count = 0;
}

/* `own` are a sweep's flags, which the user's override. For the user's cases they are the user's.
 */
static bool add_set(wg_job_list *job_list, const wg_sweep *sweep, const wg_options *own,
                    wg_reason *why) {
    const wg_options *user = job_list->options;
    const char *variants = user->variants ? user->variants : own->variants;
    const int64_t tune = user->tune > 0 ? user->tune : own->tune;
    wg_job_set *set = &job_list->sets[job_list->set_count++];
    *set = (wg_job_set){.sweep = sweep->name,
                        .label = sweep->label,
                        .tune = (size_t)(tune > 0 ? tune : job_list->benchmark->default_tune),
                        .settings = user->settings};
    set->settings.cache = (user->has_cache ? user : own)->settings.cache;
    set->settings.mode = (user->has_mode ? user : own)->settings.mode;
    /* ncu needs the counters for itself. */
    set->settings.counters |= own->settings.counters && !user->settings.profile;
    if (!choose_variants(job_list->family, variants, user->device, set, why) ||
        !expand_cases(job_list, &own->axes, set, why)) {
        return false;
    }
    if (own != user && job_list->fit.card) {
        wg_fit_cases(job_list, set);
    }
    if (!user->variants) {
        add_users_variants(job_list, set);
    }
    wg_drop_unused_variants(job_list, set, variants);
    wg_drop_repeated_cases(job_list->sets, set);
    if (own != user && (set->cases.count == 0 || set->variant_count == 0)) {
        free_set(&job_list->sets[--job_list->set_count]);
        return true;
    }
    set->first_job = job_list->job_count;
    if (!wg_select_variants(job_list, set, variants, why)) {
        return false;
    }
    job_list->job_count = set->end_job;
    return true;
}

/* ---- Suites ---- */

static bool add_sweep(wg_job_list *job_list, const wg_sweep *sweep, wg_reason *why) {
    char *line = strdup(sweep->flags);
    wg_options own;
    wg_reason cause = {"out of memory"};
    bool added = line && wg_parse_sweep_flags(job_list->family, line, &own, &cause) &&
                 add_set(job_list, sweep, &own, &cause);
    free(line);
    return added || wg_refuse(why, "built-in sweep '%s': %s", sweep->name, cause.text);
}

/* The smallest suite that has this sweep, or NULL. */
static const char *suite_with(const wg_program *program, wg_span name) {
    for (size_t suite = 0; wg_suite_names[suite]; suite++) {
        for (size_t i = 0; i < program->sweep_count; i++) {
            const wg_sweep *sweep = &program->sweeps[i];
            if (sweep->suites & (1U << suite) && wg_span_is(name, sweep->name)) {
                return wg_suite_names[suite];
            }
        }
    }
    return NULL;
}

static bool check_sweep_names(const wg_program *program, unsigned suite, const char *list,
                              wg_reason *why) {
    const char **names = calloc(program->sweep_count + 1, sizeof *names);
    if (!names) {
        return wg_refuse(why, "out of memory");
    }
    for (size_t i = 0, count = 0; i < program->sweep_count; i++) {
        const wg_sweep *sweep = &program->sweeps[i];
        if (sweep->suites & suite && wg_find_word(names, wg_span_of(sweep->name)) == WG_NO_WORD) {
            names[count++] = sweep->name;
        }
    }
    bool known = true;
    wg_span rest = wg_span_of(list);
    wg_span item = rest;
    while (known && wg_next_item(&rest, ',', &item)) {
        size_t index = 0;
        known = wg_choose(names, wg_trim(item), &index, why);
    }
    free(names);
    if (!known) {
        wg_append(why->text, sizeof why->text, " (this suite's sweeps)");
        const char *other = suite == WG_ON_HOST ? NULL : suite_with(program, wg_trim(item));
        if (other) {
            wg_append(why->text, sizeof why->text, "; it is in --suite %s", other);
        }
    }
    return known || wg_blame_flag("sweep", list, why);
}

static bool add_suite(wg_job_list *job_list, wg_reason *why) {
    const wg_program *program = job_list->benchmark->program;
    const wg_options *options = job_list->options;
    const unsigned suite = options->device == WG_HOST_DEVICE ? WG_ON_HOST : options->suite;
    const char *wanted = options->sweeps;
    /* The user's mistakes are found first, so that none is blamed on a sweep. */
    if ((options->variants && !choose_variants(job_list->family, options->variants, options->device,
                                               &(wg_job_set){0}, why)) ||
        (wanted && !check_sweep_names(program, suite, wanted, why))) {
        return false;
    }
    bool has_sweeps = false;
    for (const wg_sweep *sweep = program->sweeps; sweep < program->sweeps + program->sweep_count;
         sweep++) {
        const bool is_chosen =
            sweep->suites & suite && (!wanted || wg_list_contains(wanted, sweep->name));
        has_sweeps |= is_chosen;
        if (is_chosen && !add_sweep(job_list, sweep, why)) {
            return false;
        }
    }
    return job_list->set_count > 0 ||
           wg_refuse(why, has_sweeps
                              ? "--variant names none that these sweeps use"
                              : "this --suite has no cases for this device; give axes or --shapes");
}

static bool add_fitted_suite(wg_job_list *job_list, wg_reason *why) {
    wg_fit_status status = WG_HALVED;
    while (status == WG_HALVED) {
        free_sets(job_list);
        if (!add_suite(job_list, why)) {
            return false;
        }
        status = job_list->fit.card ? wg_shrink_suite(job_list) : WG_FITTED;
    }
    return status == WG_FITTED || wg_refuse(why, "out of memory");
}

bool wg_asks_for_suite(const wg_family *family, const wg_options *options) {
    return !options->shapes && !flagged_axes(family, &options->axes);
}

static bool add_sets(wg_job_list *job_list, wg_reason *why) {
    const wg_options *options = job_list->options;
    if (wg_asks_for_suite(job_list->family, options)) {
        return add_fitted_suite(job_list, why);
    }
    if (options->fit_to) {
        return wg_refuse(why, "--fit-to changes a suite, so it cannot go with axes or --shapes");
    }
    if (options->has_suite || options->sweeps) {
        return wg_refuse(why, "--%s picks built-in cases, so it cannot go with axes or --shapes",
                         options->has_suite ? "suite" : "sweep");
    }
    return add_set(job_list, &(wg_sweep){.name = ""}, options, why);
}

bool wg_make_job_list(const wg_benchmark *benchmark, const wg_options *options,
                      const wg_device *card, wg_job_list *job_list, wg_reason *why) {
    *job_list =
        (wg_job_list){benchmark->program->family, benchmark, options, .fit.card = card,
                      .sets = calloc(benchmark->program->sweep_count + 1, sizeof(wg_job_set))};
    if (!job_list->sets) {
        return wg_refuse(why, "out of memory");
    }
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < benchmark->file_axis_count; i++) {
        is_valid = add_files(&benchmark->file_axes[i], options, why);
    }
    return is_valid && add_sets(job_list, why) &&
           (!benchmark->review || benchmark->review(benchmark->context, job_list, why));
}

void wg_job_list_free(wg_job_list *job_list) {
    free_sets(job_list);
    free(job_list->sets);
    wg_table_free(job_list->shapes.table);
    *job_list = (wg_job_list){0};
}

/* ---- Jobs ---- */

wg_job_slot wg_find_job(const wg_job_list *job_list, size_t job) {
    const wg_job_set *set = job_list->sets;
    while (job >= set->end_job) {
        set++;
    }
    wg_job_slot slot = wg_place_job(set, job);
    const wg_variant *variant = slot.job.variant;
    size_t usual_tune = variant->origin == WG_VENDOR ? WG_MAX_CONFIGS : DEFAULT_TUNE;
    /* A baseline beside other variants is still autotuned, since --config names one of theirs. */
    bool is_forced = !(variant->is_baseline || variant->remedies) || set->variant_count == 1;
    slot.job.config = is_forced ? job_list->options->config : NULL;
    slot.job.tune = set->tune > 0 ? set->tune : usual_tune;
    slot.job.more_if_short = set->tune == 0 && variant->origin == WG_OURS ? MORE_IF_SHORT : 0;
    return slot;
}

const char *wg_omission(const wg_job_set *set, size_t case_index) {
    const char *why = set->omissions ? set->omissions[case_index].text : "";
    return *why ? why : NULL;
}

const char *wg_given_name(const wg_job_set *set, size_t case_index) {
    const char *name = set->names.items ? set->names.items[case_index] : set->label;
    return name && *name ? name : NULL;
}

const char *wg_case_name(const wg_family *family, const wg_job_set *set, size_t case_index,
                         char buffer[WG_CASE_NAME_SIZE]) {
    const char *name = wg_given_name(set, case_index);
    return name ? name
                : wg_format_case(family, &set->cases.points[case_index], set->cases.given, buffer);
}
