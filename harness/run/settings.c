#include "harness/run/settings.h"

#include "harness/base/hash.h"

#include <inttypes.h>
#include <string.h>

enum { LIST_SIZE = 4096, READ_WORDS = 8192 };

static void set_digest(wg_environment *settings, const char *key, uint64_t digest) {
    char text[WG_NUMBER_SIZE];
    snprintf(text, sizeof text, "%016" PRIx64, digest);
    wg_environment_set(settings, key, text);
}

static void set_count(wg_environment *settings, const char *key, uint64_t count, bool is_adaptive) {
    char text[WG_NUMBER_SIZE];
    snprintf(text, sizeof text, "%" PRIu64, count);
    wg_environment_set(settings, key, is_adaptive ? "adaptive" : text);
}

/* Adds to a setting that is a list of distinct values. */
static void add_distinct(wg_environment *settings, const char *key, const char *value) {
    const char *list = wg_environment_get(settings, key);
    if (wg_list_contains(list, value)) {
        return;
    }
    char longer[LIST_SIZE];
    snprintf(longer, sizeof longer, "%s%s%s", list, *list ? "," : "", value);
    wg_environment_set(settings, key, longer);
}

/* The commit does not tell builds apart: sources are edited, and compilers and their flags vary. */
static uint64_t hash_executable(void) {
    FILE *stream = fopen("/proc/self/exe", "rbe");
    uint64_t digest = 0;
    for (size_t size = 1; stream && size > 0;) {
        uint64_t words[READ_WORDS] = {0};
        size = fread(words, 1, sizeof words, stream);
        for (size_t i = 0; i * sizeof *words < size; i++) {
            digest = wg_hash(digest, words[i]);
        }
    }
    if (stream) {
        fclose(stream);
    }
    return digest;
}

/* A file counts by its content, which is a setting of its own, and not by its path. */
static uint64_t hash_case(uint64_t digest, const wg_job_list *job_list, const wg_job_slot *slot) {
    for (size_t axis = 0; axis < job_list->family->axis_count; axis++) {
        if (!wg_find_file_axis(job_list->benchmark, axis)) {
            digest = wg_hash(digest, (uint64_t)slot->job.point->value[axis]);
        }
    }
    const char *name = wg_given_name(slot->set, slot->case_index);
    return wg_hash_text(wg_hash_text(digest, slot->set->sweep), name ? name : "");
}

static void describe_jobs(const wg_job_list *job_list, size_t cases, wg_environment *settings) {
    const wg_benchmark *benchmark = job_list->benchmark;
    uint64_t digest = 0;
    for (size_t job = 0; job < job_list->job_count && cases > 0; job++) {
        const wg_job_slot slot = wg_find_job(job_list, job);
        char tune[WG_NUMBER_SIZE];
        snprintf(tune, sizeof tune, "%zu", slot.job.tune);
        if (slot.job.more_if_short > 0) {
            wg_append(tune, sizeof tune, " to %zu", slot.job.tune + slot.job.more_if_short);
        }
        add_distinct(settings, "--variant", slot.job.variant->name);
        add_distinct(settings, "--tune", tune);
        add_distinct(settings, "--cache", wg_cache_names[slot.set->settings.cache]);
        add_distinct(settings, "--mode", wg_mode_names[slot.set->settings.mode]);
        for (size_t i = 0; i < benchmark->file_axis_count; i++) {
            const wg_file_axis *file = &benchmark->file_axes[i];
            add_distinct(settings, file->noun, file->digest(slot.job.point));
        }
        if (job + 1 == slot.case_end) {
            digest = hash_case(digest, job_list, &slot);
            cases--;
        }
    }
    set_digest(settings, job_list->options->shapes ? "shapes file" : "list of cases", digest);
}

/* Of at most the first `cases`. */
static void describe(const wg_job_list *job_list, size_t cases, const wg_environment *earlier,
                     wg_environment *settings) {
    const wg_benchmark *benchmark = job_list->benchmark;
    const wg_options *options = job_list->options;
    const wg_settings *given = &options->settings;
    wg_environment_set(settings, "--data", wg_data_names[given->data]);
    set_count(settings, "--warmup", (uint64_t)given->warmup, given->warmup < 0);
    set_count(settings, "--iterations", (uint64_t)given->iterations, given->iterations == 0);
    set_count(settings, "--seed", given->seed, false);
    wg_environment_set(settings, "--profile", given->profile ? "on" : "off");
    wg_environment_set(settings, "--no-pdl", given->omits_pdl ? "on" : "off");
    wg_environment_set(settings, "--counters", given->counters ? "on" : "off");
    wg_environment_set(settings, "--config", options->config ? options->config : "");
    if (benchmark->record_settings) {
        benchmark->record_settings(benchmark->context, earlier, settings);
    }
    describe_jobs(job_list, cases, settings);
}

void wg_describe_settings(const wg_job_list *job_list, const wg_environment *earlier,
                          wg_environment *settings) {
    set_digest(settings, "executable", hash_executable());
    size_t cases = 0;
    for (size_t i = 0; i < job_list->set_count; i++) {
        cases += job_list->sets[i].cases.count;
    }
    set_count(settings, "cases", cases, false);
    describe(job_list, cases, earlier, settings);
}

bool wg_check_build(const wg_environment *earlier, const wg_environment *settings, wg_reason *why) {
    return strcmp(wg_environment_get(earlier, "executable"),
                  wg_environment_get(settings, "executable")) == 0 ||
           wg_refuse(why, "the build has changed: another executable began this run");
}

static bool has_key(const wg_environment *settings, const char *key) {
    for (size_t i = 0; i < settings->count; i++) {
        if (strcmp(settings->items[i].key, key) == 0) {
            return true;
        }
    }
    return false;
}

/* Flags are short enough to quote. The rest are digests, whose values would tell nothing. */
static void add_change(wg_reason *why, const char *key, const char *was, const char *is) {
    if (key[0] == '-') {
        wg_append_item(why->text, sizeof why->text, "; ", "%s was %.48s and is now %.48s", key,
                       *was ? was : "absent", *is ? is : "absent");
    } else {
        wg_append_item(why->text, sizeof why->text, "; ", "the %s has changed", key);
    }
}

wg_change wg_compare_settings(const wg_job_list *job_list, const wg_environment *earlier,
                              wg_reason *why) {
    const double planned = wg_read_number(wg_environment_get(earlier, "cases"));
    const bool may_grow = !job_list->options->shapes && planned >= 1 && planned <= UINT32_MAX;
    wg_environment now = {0};
    describe(job_list, may_grow ? (size_t)planned : SIZE_MAX, earlier, &now);
    why->text[0] = '\0';
    bool inputs_differ = false;
    for (size_t i = 0; i < now.count; i++) {
        const wg_fact *fact = &now.items[i];
        const char *was = wg_environment_get(earlier, fact->key);
        if (strcmp(was, fact->value) != 0) {
            add_change(why, fact->key, was, fact->value);
            inputs_differ |= fact->key[0] != '-';
        }
    }
    /* A flag that repeats has a key for each value, and one of them may be gone. */
    for (size_t i = 0; i < earlier->count; i++) {
        const wg_fact *fact = &earlier->items[i];
        if (fact->key[0] == '-' && fact->value[0] && !has_key(&now, fact->key)) {
            add_change(why, fact->key, fact->value, "");
        }
    }
    if (now.lost_some) {
        wg_refuse(why, "out of memory");
    }
    wg_environment_free(&now);
    if (inputs_differ) {
        return WG_INPUTS_CHANGED;
    }
    return why->text[0] ? WG_FLAGS_CHANGED : WG_NOTHING_CHANGED;
}
