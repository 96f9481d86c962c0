#include "bench/transfer/trial.h"

#include "harness/device/telemetry.h"
#include "harness/measure/session.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_JOBS = 64, MIN_ROUNDS = 6, MAX_ROUNDS = 24 };
enum { TIME, HOST, GAP, IDLE, SCRATCH, SERIES };

static const double PRECISION = 0.005;
static const double BUDGET_US = 12000; /* for each row, past the fewest rounds */

typedef struct entry {
    wg_trial trial;
    size_t job;                   /* for a baseline that was not asked for, the one that needs it */
    const struct entry *baseline; /* may be itself, or NULL */
    double *series[SERIES];       /* a value a round */
    size_t rounds;
    bool is_open;
    wg_result unreported;
} entry;

typedef struct {
    const wg_experiment *experiment;
    wg_session *session;
    entry entries[2 * MAX_JOBS];
    size_t count;
} group;

void wg_trial_fail(wg_trial *trial, const char *why) {
    if (!trial->backend->broken) {
        trial->backend->broken = true;
        wg_refuse(&trial->backend->fault, "%s", why);
    }
}

void wg_trial_defer_release(wg_trial *trial, void (*release)(void *handle), void *handle) {
    if (!WG_PUSH(&trial->resources, (wg_owned_resource){release, handle})) {
        wg_trial_fail(trial, "the host is out of memory");
    }
}

/* ---- Forming a group ---- */

static bool is_same(const wg_transfer *a, const wg_transfer *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static wg_transfer serial_form(wg_transfer spec) {
    spec.streams = spec.workers = spec.gpus = 1;
    return spec;
}

/* Cases with one baseline belong together, and so do all those of a test that has CUPTI rows. */
static bool shares_group(const wg_experiment *experiment, const wg_case *first,
                         const wg_case *point) {
    const wg_transfer one = serial_form(wg_transfer_of(first));
    const wg_transfer other = serial_form(wg_transfer_of(point));
    return experiment->uses_cupti ? one.test == other.test : is_same(&one, &other);
}

static size_t jobs_in_group(const wg_experiment *experiment, const wg_job *jobs, size_t count) {
    size_t taken = 0;
    for (size_t end = 1; end <= count && end <= MAX_JOBS &&
                         shares_group(experiment, jobs[0].point, jobs[end - 1].point);
         end++) {
        if (end == count || jobs[end].point != jobs[end - 1].point) {
            taken = end;
        }
    }
    return taken;
}

static entry *add_entry(group *self, wg_transfer spec, wg_transfer_variant variant, size_t job,
                        wg_result *result) {
    entry *row = &self->entries[self->count++];
    result = result ? result : &row->unreported;
    *result = wg_blank_result(WG_OK, "");
    row->trial = (wg_trial){self->session->backend, spec, variant, self->session->settings->seed,
                            .result = result};
    row->job = job;
    return row;
}

static const entry *baseline_of(group *self, const entry *row) {
    const wg_transfer spec = serial_form(row->trial.spec);
    const wg_transfer_variant variant = self->experiment->baseline;
    for (size_t i = 0; i < self->count; i++) {
        if (self->entries[i].trial.variant == variant &&
            is_same(&self->entries[i].trial.spec, &spec)) {
            return &self->entries[i];
        }
    }
    return self->experiment->baseline_is_optional ? NULL
                                                  : add_entry(self, spec, variant, row->job, NULL);
}

/* ---- Measuring ---- */

static size_t max_rounds(const wg_settings *settings) {
    return settings->iterations > 0 ? (size_t)settings->iterations : MAX_ROUNDS;
}

static bool is_healthy(const group *self) {
    return !self->session->backend->broken;
}

static void drop(entry *row, wg_status status, const wg_reason *why) {
    *row->trial.result = wg_blank_result(status, why->text);
    row->is_open = false;
}

static void open_entry(group *self, entry *row) {
    const wg_settings *settings = self->session->settings;
    const size_t rounds = max_rounds(settings);
    wg_trial *trial = &row->trial;
    wg_set_current_job(self->session, row->job);
    row->series[0] = calloc(SERIES * rounds, sizeof(double));
    trial->state = calloc(1, self->experiment->state_size);
    if (!row->series[0] || !trial->state) {
        wg_trial_fail(trial, "the host is out of memory");
        return;
    }
    for (size_t i = 1; i < SERIES; i++) {
        row->series[i] = row->series[0] + i * rounds;
    }
    wg_reason why = {""};
    row->is_open = self->experiment->open(trial, &why);
    if (!row->is_open) {
        drop(row, trial->result->status == WG_OK ? WG_SKIPPED : trial->result->status, &why);
    }
    /* The first sample loads modules, and so is never timed. */
    for (int64_t i = 0; row->is_open && is_healthy(self) && (i == 0 || i < settings->warmup); i++) {
        self->experiment->sample(trial);
    }
}

static wg_estimate median_of(const entry *row, int series) {
    memcpy(row->series[SCRATCH], row->series[series], row->rounds * sizeof(double));
    return wg_median(row->series[SCRATCH], row->rounds);
}

static bool is_enough(const group *self, entry *const *rows, size_t count, double spent_us) {
    bool is_precise = true;
    for (size_t i = 0; i < count; i++) {
        is_precise = is_precise && wg_is_within(median_of(rows[i], TIME), PRECISION);
    }
    return self->session->settings->iterations == 0 && rows[0]->rounds >= MIN_ROUNDS &&
           (is_precise || spent_us >= BUDGET_US * (double)count);
}

static void take_rounds(group *self, entry *const *rows, size_t count) {
    const double start_us = wg_now_us();
    size_t order[WG_COUNT(self->entries)];
    for (size_t round = 0; round < max_rounds(self->session->settings) && is_healthy(self);
         round++) {
        wg_shuffle(self->session, order, count);
        for (size_t i = 0; i < count && is_healthy(self); i++) {
            entry *row = rows[order[i]];
            wg_set_current_job(self->session, row->job);
            const wg_trial_sample seen = self->experiment->sample(&row->trial);
            const double values[] = {[TIME] = seen.time_us,
                                     [HOST] = seen.host_us,
                                     [GAP] = seen.gap_us,
                                     [IDLE] = seen.idle_pct};
            for (size_t series = 0; series < WG_COUNT(values); series++) {
                row->series[series][round] = values[series];
            }
            row->rounds++;
        }
        if (is_enough(self, rows, count, wg_now_us() - start_us)) {
            return;
        }
    }
}

typedef struct {
    const wg_experiment *experiment;
    wg_trial *trial;
} profiled_trial;

static bool sample_as_launch(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                             wg_reason *why) {
    const profiled_trial *what = task->problem;
    (void)plan;
    (void)buffers;
    (void)why;
    what->experiment->sample(what->trial);
    return true;
}

/* Takes one more sample: marked for a profiler, or else counted if that was asked for. */
static void profile_or_count(group *self, entry *row) {
    static const wg_region no_operands[WG_MAX_OPERANDS];
    static const wg_variant sampler = {.launch = sample_as_launch};
    wg_backend *backend = self->session->backend;
    const profiled_trial what = {self->experiment, &row->trial};
    const wg_operation operation = {.variant = &sampler, .task.problem = &what};
    const wg_launch_batch batch = {&operation, no_operands, .launches = 1};
    if (!self->session->settings->profile) {
        wg_count_launch(self->session, batch, row->trial.result);
        return;
    }
    backend->ops->profile(backend, &batch, wg_transfer_family.variants[row->trial.variant]->name,
                          NULL);
    snprintf(row->trial.result->note, sizeof row->trial.result->note, "profiled, not timed");
}

/* Whether a baseline that was not asked for has a row to serve, now or later. */
static bool is_needed(const group *self, const entry *baseline) {
    for (const entry *row = self->entries; row < baseline; row++) {
        if (row->baseline == baseline && row->trial.result->status == WG_OK) {
            return true;
        }
    }
    return false;
}

static void note_tracing(entry *const *rows, size_t count, bool with_cupti) {
    static bool has_traced;
    for (size_t i = 0; i < count && has_traced && !with_cupti; i++) {
        wg_append_note(rows[i]->trial.result, "after CUPTI, which may still slow launches");
    }
    has_traced |= with_cupti && count > 0;
}

static void measure_phase(group *self, bool with_cupti) {
    const wg_experiment *experiment = self->experiment;
    entry *rows[WG_COUNT(self->entries)];
    size_t count = 0;
    for (entry *row = self->entries; row < self->entries + self->count && is_healthy(self); row++) {
        if ((experiment->uses_cupti && experiment->uses_cupti(row->trial.variant)) == with_cupti) {
            if (row->trial.result != &row->unreported || is_needed(self, row)) {
                open_entry(self, row);
            }
            rows[count] = row;
            count += row->is_open;
        }
    }
    note_tracing(rows, count, with_cupti);
    if (count > 0 && !self->session->settings->profile) {
        take_rounds(self, rows, count);
    }
    for (size_t i = 0; i < count && is_healthy(self); i++) {
        wg_reason why = {""};
        wg_set_current_job(self->session, rows[i]->job);
        if (self->session->settings->profile) {
            profile_or_count(self, rows[i]);
        }
        if (!experiment->verify(&rows[i]->trial, &why)) {
            drop(rows[i], WG_WRONG, &why);
        }
    }
}

/* ---- Reporting ---- */

static void compare_with_baseline(const entry *row, double *figures) {
    const entry *baseline = row->baseline;
    const size_t rounds = baseline->rounds < row->rounds ? baseline->rounds : row->rounds;
    for (size_t i = 0; i < rounds; i++) {
        row->series[SCRATCH][i] = baseline->series[TIME][i] / row->series[TIME][i];
    }
    const wg_estimate speedup = wg_median(row->series[SCRATCH], rounds);
    figures[WG_SPEEDUP] = speedup.median;
    figures[WG_SPEEDUP_LO] = speedup.low;
    figures[WG_SPEEDUP_HI] = speedup.high;
    const double serial_us = median_of(baseline, TIME).median;
    const double hideable_us = serial_us - baseline->trial.longest_stage_us;
    if (baseline->trial.longest_stage_us > 0 && hideable_us > 0) {
        figures[WG_OVERLAP_PCT] = 100 * (serial_us - serial_us / speedup.median) / hideable_us;
    }
}

static void report(const group *self, const entry *row, int64_t throttle) {
    const wg_trial *trial = &row->trial;
    wg_result *result = trial->result;
    double *figures = result->figures;
    for (size_t i = 0; i < WG_FIGURE_COUNT; i++) {
        figures[i] = (double)NAN;
    }
    if (row->rounds == 0) {
        return;
    }
    result->time_us = median_of(row, TIME);
    result->samples = (int64_t)row->rounds;
    wg_name_throttle(throttle, result->throttle);
    const double time_us = result->time_us.median;
    if (trial->spec.bytes > 0) {
        result->gbps = wg_transfer_bytes(&trial->spec) / time_us / 1e3;
    }
    if (trial->items > 0) {
        result->item_us = time_us / trial->items;
        figures[WG_ITEMS_PER_S] = 1e6 / result->item_us;
        figures[WG_CORES] = omp_get_num_procs();
    }
    if (self->experiment->has_gaps) {
        figures[WG_HOST_US] = median_of(row, HOST).median;
        figures[WG_GAP_US] = median_of(row, GAP).median;
    }
    if (self->experiment->has_idle_time) {
        figures[WG_IDLE_PCT] = median_of(row, IDLE).median;
    }
    if (row->baseline && row->baseline->is_open) {
        compare_with_baseline(row, figures);
    }
}

static void finish(group *self, size_t jobs) {
    wg_backend *backend = self->session->backend;
    const int64_t throttle = backend->ops->throttle(backend);
    for (entry *row = self->entries; row < self->entries + jobs; row++) {
        if (row->is_open) {
            report(self, row, throttle);
        }
        if (row->is_open && self->experiment->conclude) {
            self->experiment->conclude(&row->trial);
        }
    }
}

/* Nothing is released on a broken device, where that could hang. */
static void free_group(group *self) {
    for (size_t i = self->count; i-- > 0;) {
        wg_trial *trial = &self->entries[i].trial;
        while (is_healthy(self) && trial->resources.count > 0) {
            const wg_owned_resource *last = &trial->resources.items[--trial->resources.count];
            last->release(last->handle);
        }
        free(trial->resources.items);
        free(trial->state);
        free(self->entries[i].series[0]);
    }
    free(self);
}

size_t wg_run_trials(const wg_experiment *experiment, wg_session *session, const wg_job *jobs,
                     size_t count, wg_result *results) {
    group *self = calloc(1, sizeof *self);
    if (!self) {
        return 0;
    }
    wg_backend *backend = session->backend;
    const wg_arena_mark mark = backend->arena.top;
    const size_t taken = jobs_in_group(experiment, jobs, count);
    self->experiment = experiment;
    self->session = session;
    for (size_t i = 0; i < taken; i++) {
        add_entry(self, wg_transfer_of(jobs[i].point), wg_transfer_variant_of(jobs[i].variant), i,
                  &results[i]);
    }
    for (size_t i = 0; i < taken && experiment->has_baseline; i++) {
        self->entries[i].baseline = baseline_of(self, &self->entries[i]);
    }
    measure_phase(self, false);
    measure_phase(self, true);
    for (size_t i = 0; i < taken && session->settings->counters; i++) {
        if (self->entries[i].is_open) {
            wg_set_current_job(session, i);
            profile_or_count(self, &self->entries[i]);
        }
    }
    if (is_healthy(self)) {
        finish(self, taken);
    }
    free_group(self);
    backend->arena.top = mark;
    return taken;
}
