#include "harness/plan/job_list.h"

#include "harness/plan/selection.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TUNE = 8 };

/* ---- Variants ---- */

static bool suits_device(const wg_variant *variant, int device) {
    return (variant->origin == WG_HOST) == (device == WG_HOST_DEVICE);
}

static bool add_variant(const wg_family *family, wg_span name, int device, wg_part *part,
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
    if (wg_part_has_variant(part, variant)) {
        return wg_refuse(why, "'%s' is named twice", variant->name);
    }
    part->variants[part->variant_count++] = variant;
    return true;
}

static bool add_default_variants(const wg_family *family, int device, wg_part *part,
                                 wg_reason *why) {
    for (size_t i = 0; i < family->variant_count; i++) {
        if (family->variants[i]->is_default && suits_device(family->variants[i], device)) {
            part->variants[part->variant_count++] = family->variants[i];
        }
    }
    return part->variant_count > 0 ||
           wg_refuse(why, "%s has no default variant for %s; see --variant and --device",
                     family->name, device == WG_HOST_DEVICE ? "the host" : "a GPU");
}

static bool choose_variants(const wg_family *family, const char *list, int device, wg_part *part,
                            wg_reason *why) {
    if (!list) {
        return add_default_variants(family, device, part, why);
    }
    wg_span rest = wg_span_of(list);
    for (wg_span name; wg_next_item(&rest, ',', &name);) {
        if (!add_variant(family, wg_trim(name), device, part, why)) {
            return wg_blame_flag("variant", list, why);
        }
    }
    return true;
}

static void add_programs_variants(const wg_family *family, const wg_options *options,
                                  wg_part *part) {
    for (size_t i = family->variant_count - options->added_variants; i < family->variant_count;
         i++) {
        const wg_variant *variant = family->variants[i];
        if (variant->is_default && suits_device(variant, options->device) &&
            !wg_part_has_variant(part, variant)) {
            part->variants[part->variant_count++] = variant;
        }
    }
}

/* ---- Parts ---- */

static wg_axis_set flagged_axes(const wg_family *family, const wg_flags *flags) {
    wg_axis_set axes = 0;
    for (size_t i = 0; i < family->axis_count; i++) {
        axes |= flags->axis[i] ? wg_axis_bit(i) : 0;
        if (flags->shorthand[i]) {
            axes |= wg_shorthand_axes(family, wg_span_of(family->axes[i].shorthand));
        }
    }
    return axes;
}

static bool expand_cases(wg_job_list *job_list, const wg_flags *flags, wg_part *part,
                         wg_reason *why) {
    const wg_family *family = job_list->family;
    const char *path = flags->common[WG_FLAG_SHAPES];
    if (!path) {
        return wg_expand_flags(family, flags, &part->cases, why);
    }
    wg_text text;
    bool expanded = wg_text_load(path, &text, why) &&
                    wg_read_shapes(family, &text, &job_list->shapes, why) &&
                    wg_expand_shapes(&job_list->shapes, flags, &part->cases, &part->names, why);
    free(text.bytes);
    job_list->overridden = job_list->shapes.columns.axes & flagged_axes(family, flags);
    return expanded;
}

static void free_part(wg_part *part) {
    wg_cases_free(&part->cases);
    free(part->names.items);
    free(part->selections);
}

/* `joining` is NULL where the user named the variants, and so none may join them. */
static bool add_part(wg_job_list *job_list, const wg_sweep *sweep, const wg_flags *flags,
                     const wg_options *joining, wg_reason *why) {
    wg_part *part = &job_list->parts[job_list->part_count++];
    *part = (wg_part){.sweep = sweep->name, .label = sweep->label};
    wg_options options;
    if (!wg_read_options(flags, &options, why) ||
        !choose_variants(job_list->family, flags->common[WG_FLAG_VARIANT], options.device, part,
                         why) ||
        !expand_cases(job_list, flags, part, why)) {
        return false;
    }
    part->tune = options.tune;
    part->settings = options.settings;
    if (joining) {
        add_programs_variants(job_list->family, joining, part);
    }
    wg_drop_repeated_cases(job_list->parts, part);
    if (part->cases.count == 0 && job_list->part_count > 1) {
        free_part(&job_list->parts[--job_list->part_count]);
        return true;
    }
    size_t jobs = part->cases.count * part->variant_count;
    if (!flags->common[WG_FLAG_VARIANT] &&
        !wg_select_variants(job_list->family, part, &jobs, why)) {
        return false;
    }
    part->first_job = job_list->job_count;
    part->end_job = job_list->job_count += jobs;
    return true;
}

/* ---- Suites ---- */

static bool override_with(const wg_flags *user, wg_flags *flags, wg_reason *why) {
    for (size_t flag = 0; flag < WG_FLAG_COUNT; flag++) {
        if (flags->common[flag] && !wg_flag_table[flag].in_sweeps) {
            return wg_refuse(why, "a sweep cannot set --%s", wg_flag_table[flag].name);
        }
        if (user->common[flag]) {
            flags->common[flag] = user->common[flag];
        }
    }
    return true;
}

static bool add_sweep(wg_job_list *job_list, const wg_sweep *sweep, const wg_flags *user,
                      const wg_options *options, wg_reason *why) {
    const wg_options *joining = user->common[WG_FLAG_VARIANT] ? NULL : options;
    char *line = strdup(sweep->flags);
    wg_flags flags;
    wg_reason cause = {"out of memory"};
    bool added = line && wg_scan_flag_line(job_list->family, line, &flags, &cause) &&
                 override_with(user, &flags, &cause) &&
                 add_part(job_list, sweep, &flags, joining, &cause);
    free(line);
    return added || wg_refuse(why, "built-in sweep '%s': %s", sweep->name, cause.text);
}

static bool list_holds(const char *list, const char *name) {
    wg_span rest = wg_span_of(list);
    for (wg_span item; wg_next_item(&rest, ',', &item);) {
        if (wg_span_is(wg_trim(item), name)) {
            return true;
        }
    }
    return false;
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
    for (wg_span item; known && wg_next_item(&rest, ',', &item);) {
        size_t index = 0;
        known = wg_choose(names, wg_trim(item), &index, why);
    }
    free(names);
    if (!known) {
        wg_append(why->text, sizeof why->text, " (this suite's sweeps)");
    }
    return known || wg_blame_flag("sweep", list, why);
}

static bool add_suite(wg_job_list *job_list, const wg_program *program, const wg_flags *flags,
                      const wg_options *options, wg_reason *why) {
    /* The user's faults come out first, so that none is laid at a sweep's door. */
    const char *variants = flags->common[WG_FLAG_VARIANT];
    const char *wanted = flags->common[WG_FLAG_SWEEP];
    if ((variants &&
         !choose_variants(job_list->family, variants, options->device, &(wg_part){0}, why)) ||
        (wanted && !check_sweep_names(program, options->suite, wanted, why))) {
        return false;
    }
    for (size_t i = 0; i < program->sweep_count; i++) {
        const wg_sweep *sweep = &program->sweeps[i];
        if (sweep->suites & options->suite && (!wanted || list_holds(wanted, sweep->name)) &&
            !add_sweep(job_list, sweep, flags, options, why)) {
            return false;
        }
    }
    return job_list->part_count > 0 ||
           wg_refuse(why, "this --suite has no cases for this device; give axes or --shapes");
}

bool wg_make_job_list(const wg_program *program, const wg_flags *flags, const wg_options *options,
                      wg_job_list *job_list, wg_reason *why) {
    *job_list = (wg_job_list){
        .family = program->family,
        .parts = calloc(program->sweep_count + 1, sizeof(wg_part)),
        .config = flags->common[WG_FLAG_CONFIG],
    };
    if (!job_list->parts) {
        return wg_refuse(why, "out of memory");
    }
    if (!flags->common[WG_FLAG_SHAPES] && !flagged_axes(program->family, flags)) {
        return add_suite(job_list, program, flags, options, why);
    }
    if (flags->common[WG_FLAG_SUITE] || flags->common[WG_FLAG_SWEEP]) {
        return wg_refuse(why, "--%s picks built-in cases, so it cannot go with axes or --shapes",
                         flags->common[WG_FLAG_SUITE] ? "suite" : "sweep");
    }
    return add_part(job_list, &(wg_sweep){.name = ""}, flags, NULL, why);
}

void wg_job_list_free(wg_job_list *job_list) {
    for (size_t i = 0; i < job_list->part_count; i++) {
        free_part(&job_list->parts[i]);
    }
    free(job_list->parts);
    wg_table_free(job_list->shapes.table);
    *job_list = (wg_job_list){0};
}

/* ---- Jobs ---- */

wg_slot wg_find_job(const wg_job_list *job_list, size_t job) {
    const wg_part *part = job_list->parts;
    while (job >= part->end_job) {
        part++;
    }
    wg_slot slot = wg_place_job(part, job);
    const wg_variant *variant = slot.job.variant;
    size_t usual_tune = variant->origin == WG_VENDOR ? WG_MAX_CONFIGS : DEFAULT_TUNE;
    /* A baseline beside other variants keeps racing, since their names mean nothing to it. */
    bool is_forced = !(variant->is_baseline || variant->remedies) || part->variant_count == 1;
    slot.job.config = is_forced ? job_list->config : NULL;
    slot.job.tune = part->tune > 0 ? part->tune : usual_tune;
    return slot;
}

const char *wg_given_name(const wg_part *part, size_t case_index) {
    const char *name = part->names.items ? part->names.items[case_index] : part->label;
    return name && *name ? name : NULL;
}

const char *wg_case_name(const wg_family *family, const wg_part *part, size_t case_index,
                         char buffer[WG_CASE_NAME_SIZE]) {
    const char *name = wg_given_name(part, case_index);
    return name ? name
                : wg_spell_case(family, &part->cases.points[case_index], part->cases.given, buffer);
}
