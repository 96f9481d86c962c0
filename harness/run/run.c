#include "harness/run/run.h"

#include "harness/base/clock.h"
#include "harness/run/display.h"
#include "harness/run/display_cliffs.h"
#include "harness/run/progress.h"
#include "harness/run/resume.h"
#include "harness/run/rows.h"
#include "harness/run/settings.h"
#include "harness/run/signals.h"
#include "harness/run/supervisor.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* For opening the device, filling operands and computing references. */
static const double harness_limit_s = 300;

typedef struct {
    const wg_benchmark *benchmark;
    const wg_options *options;
    const wg_job_list *job_list; /* the first, and then its follow-up */
    wg_folder_entry folder;      /* its path is NULL without --out */
    wg_environment environment, settings;
    wg_prior_run earlier; /* all zeros unless there are results to resume */
    bool has_started;
    wg_exit error;    /* of the output */
    wg_writer file;   /* its stream is NULL without a folder */
    wg_writer screen; /* its stream is NULL where the display serves */
    wg_writer copy;   /* in memory, for a benchmark that reads its rows */
    char *copy_text;
    size_t copy_size;
    wg_display display;
    wg_cliff_display cliffs;
    wg_progress progress;
    size_t rows_at_start; /* those that progress does not count */
    size_t rows, rows_with[WG_FAILED + 1];
    bool config_ran, has_explained_counters;
    /* No more rows then go to the file, or resuming would keep them without their side rows. */
    bool side_table_failed;
} run;

__attribute__((format(printf, 2, 3))) static void complain(run *self, const char *format, ...) {
    char message[PATH_MAX + 2 * WG_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    wg_progress_hide(&self->progress);
    wg_complain(self->options->program_name, WG_EXIT_FAILED, message);
}

/* Only the first error is reported, since the rest follow from it. */
static bool fail(run *self, wg_exit status, const wg_reason *why) {
    if (self->error == WG_EXIT_OK) {
        complain(self, "%s", why->text);
    }
    self->error = status;
    return false;
}

static bool fail_in_folder(run *self, wg_exit status, const wg_reason *why) {
    if (self->error == WG_EXIT_OK && self->folder.path) {
        complain(self, "--out %s: %s", self->folder.path, why->text);
        self->error = status;
    }
    return fail(self, status, why);
}

/* ---- Side tables ---- */

static wg_side_table *const *side_tables(const run *self) {
    static wg_side_table *const none[] = {NULL};
    return self->benchmark->side_tables ? self->benchmark->side_tables : none;
}

static bool open_side_tables(run *self, wg_reason *why) {
    const wg_folder_entry *folder = self->folder.path ? &self->folder : NULL;
    for (wg_side_table *const *table = side_tables(self); *table; table++) {
        if (!wg_open_side_table(*table, folder, self->earlier.stream, why)) {
            return false;
        }
    }
    return true;
}

/* The folder is left alone unless this run is writing its results there. */
static void update_side_tables(run *self) {
    const wg_folder_entry *folder = self->file.stream ? &self->folder : NULL;
    wg_reason why;
    for (wg_side_table *const *table = side_tables(self); *table && !self->side_table_failed;
         table++) {
        if (!wg_update_side_table(*table, folder, &why)) {
            fail_in_folder(self, WG_EXIT_FAILED, &why);
            self->side_table_failed = true;
        }
    }
}

/* ---- The supervisor's callbacks ---- */

static void on_fact(void *context, const char *key, const char *value) {
    run *self = context;
    wg_environment_set(&self->environment, key, value);
}

static bool on_flush(void *context) {
    run *self = context;
    wg_reason why;
    if (self->file.stream && !wg_flush(self->file.stream, "the results", &why)) {
        fail_in_folder(self, WG_EXIT_FAILED, &why);
    }
    if (!wg_flush(stdout, "to standard output", &why)) {
        fail(self, WG_EXIT_FAILED, &why);
    }
    return self->error == WG_EXIT_OK;
}

static void on_row(void *context, size_t job, const wg_result *result) {
    run *self = context;
    const wg_job_list *job_list = self->job_list;
    self->rows++;
    self->rows_with[result->status]++;
    self->config_ran |= wg_find_job(job_list, job).job.config && result->status != WG_SKIPPED;
    wg_named_row named;
    wg_result_row(job_list, job, result, &named);
    update_side_tables(self);
    if (self->copy.stream) {
        wg_writer_add(&self->copy, &named.row);
    }
    if (self->file.stream && job >= self->earlier.kept && !self->side_table_failed) {
        wg_writer_add(&self->file, &named.row);
    }
    wg_progress_hide(&self->progress);
    if (self->screen.stream) {
        wg_writer_add(&self->screen, &named.row);
    } else {
        wg_display_result(&self->display, job, result, &named.row);
        wg_display_cliffs(&self->cliffs, &self->display, job, result);
    }
}

static bool open_file(run *self, const wg_cells *header, wg_reason *why) {
    const wg_folder_entry *folder = &self->folder;
    wg_prior_run *earlier = &self->earlier;
    FILE *stream =
        earlier->stream ? earlier->stream : wg_folder_join(folder, &self->environment, why);
    if (!stream || (earlier->stream && !wg_folder_rejoin(folder, &self->environment, stream,
                                                         earlier->kept_bytes, why))) {
        return false;
    }
    earlier->stream = NULL;
    self->file = earlier->kept_bytes > 0 ? (wg_writer){.stream = stream, .notation = WG_AS_CSV}
                                         : wg_writer_begin(stream, WG_AS_CSV, header);
    return true;
}

/* Called for each job list, once its device is open or, with nothing left to measure, without it.
 */
static bool on_start(void *context) {
    run *self = context;
    const wg_job_list *job_list = self->job_list;
    const size_t jobs_left = job_list->job_count - self->earlier.kept;
    wg_named_row header;
    wg_reason why;
    wg_result_header(self->benchmark, &header);
    if (self->folder.path && !self->file.stream && jobs_left > 0 &&
        !open_file(self, &header.row, &why)) {
        return fail_in_folder(self, WG_EXIT_USAGE, &why);
    }
    if ((self->benchmark->follow_up || self->benchmark->conclude) && !self->has_started) {
        FILE *stream = open_memstream(&self->copy_text, &self->copy_size);
        if (!stream) {
            return fail(self, WG_EXIT_FAILED, &(wg_reason){"out of memory"});
        }
        self->copy = wg_writer_begin(stream, WG_AS_CSV, &header.row);
    }
    wg_format format = self->options->format;
    if (format != WG_FORMAT_TABLE && !self->has_started) {
        self->screen =
            wg_writer_begin(stdout, format == WG_FORMAT_CSV ? WG_AS_CSV : WG_AS_JSON, &header.row);
    }
    self->display = (wg_display){.stream = stdout,
                                 .job_list = job_list,
                                 .device = wg_environment_get(&self->environment, "device")};
    self->progress = wg_progress_start(stderr, isatty(STDERR_FILENO), job_list->family->name,
                                       jobs_left, wg_now_s());
    self->has_started = true;
    for (size_t job = 0; job < self->earlier.kept; job++) {
        const wg_result result = wg_prior_result(&self->earlier, job_list, job);
        on_row(self, job, &result);
    }
    self->rows_at_start = self->rows;
    return on_flush(self);
}

static void on_tuned(void *context, size_t job, const char *config, double time_us,
                     const char *why) {
    run *self = context;
    const wg_job_list *job_list = self->job_list;
    wg_job_slot slot = wg_find_job(job_list, job);
    char name[WG_CASE_NAME_SIZE];
    char time[WG_NUMBER_SIZE];
    wg_write_number(time, time_us, 6);
    wg_progress_hide(&self->progress);
    fprintf(stderr, "race %s %s %s %s%s\n",
            wg_case_name(job_list->family, slot.set, slot.case_index, name), slot.job.variant->name,
            config, isnan(time_us) ? "dropped: " : time, isnan(time_us) ? why : "");
}

static void on_no_counters(void *context, const wg_reason *why) {
    run *self = context;
    if (!self->has_explained_counters) {
        complain(self, "timing without hardware counters: %s", why->text);
    }
    self->has_explained_counters = true;
}

static void on_tick(void *context) {
    run *self = context;
    update_side_tables(self);
    wg_progress_show(&self->progress, self->rows - self->rows_at_start, wg_now_s());
}

/* ---- Measuring ---- */

/* Changes nothing in the folder. */
static bool find_earlier_rows(run *self, bool is_last, wg_reason *why) {
    wg_prior_run *earlier = &self->earlier;
    if (!wg_match_prior_rows(earlier, self->job_list, self->rows, is_last, why)) {
        return false;
    }
    if (earlier->kept > 0) {
        complain(self, "resuming with %zu of %zu rows measured earlier", earlier->kept,
                 self->job_list->job_count);
    }
    return self->has_started || earlier->kept < self->job_list->job_count ||
           wg_folder_load_environment(&self->folder, &self->environment, why);
}

/* Refuses if the device cannot be opened. A job list that is finished already needs none. */
static bool run_job_list(run *self, bool is_last, wg_reason *why) {
    const wg_options *options = self->options;
    self->folder.rows += self->job_list->job_count;
    if (!find_earlier_rows(self, is_last, why)) {
        fail_in_folder(self, WG_EXIT_USAGE, why);
        return true;
    }
    if (self->earlier.kept == self->job_list->job_count) {
        on_start(self);
        return true;
    }
    wg_environment_stamp(&self->environment);
    wg_run_callbacks callbacks = {.fact = on_fact,
                                  .started = on_start,
                                  .row = on_row,
                                  .flush = on_flush,
                                  .tuned = options->is_verbose ? on_tuned : NULL,
                                  .no_counters = on_no_counters,
                                  .tick = on_tick,
                                  .context = self};
    /* nsys does not follow a fork without an exec, and ncu's replays would outlast any limit. */
    wg_supervisor_options supervision = {.device = options->device,
                                         .first_job = self->earlier.kept,
                                         .job_limit_s = options->timeout_s,
                                         .harness_limit_s =
                                             fmax(harness_limit_s, options->timeout_s),
                                         .in_process = options->settings.profile};
    return wg_supervise(self->job_list, &supervision, &callbacks, why);
}

/* Every row so far, or NULL after reporting why not. */
static wg_table *read_rows(run *self) {
    wg_reason why;
    wg_table *rows =
        wg_flush(self->copy.stream, "the rows to memory", &why)
            ? wg_table_parse("the results", self->copy_text, self->copy_size, WG_WHOLE_FILE, &why)
            : NULL;
    if (!rows) {
        fail(self, WG_EXIT_FAILED, &why);
    }
    return rows;
}

static void follow_up(run *self) {
    const wg_benchmark *benchmark = self->benchmark;
    if (!benchmark->follow_up || self->error != WG_EXIT_OK || wg_stop_signal()) {
        return;
    }
    wg_table *rows = read_rows(self);
    const wg_job_list *more = rows ? benchmark->follow_up(benchmark->context, rows) : NULL;
    wg_table_free(rows);
    if (!more) {
        return;
    }
    wg_progress_hide(&self->progress);
    fputs(self->screen.stream ? "" : "\n", stdout);
    self->job_list = more;
    wg_reason why;
    if (!run_job_list(self, true, &why)) {
        fail(self, WG_EXIT_FAILED, &why);
    }
}

/* ---- Closing and the exit status ---- */

static void close_outputs(run *self) {
    wg_progress_hide(&self->progress);
    if (self->screen.stream) {
        wg_writer_end(&self->screen);
    }
    update_side_tables(self);
    on_flush(self);
    wg_reason why;
    if (self->file.stream && !wg_close(self->file.stream, "the results", &why)) {
        fail_in_folder(self, WG_EXIT_FAILED, &why);
    }
    if (self->folder.path && self->error == WG_EXIT_OK && !wg_stop_signal() &&
        !wg_folder_finish(&self->folder, &why)) {
        fail_in_folder(self, WG_EXIT_FAILED, &why);
    }
}

static wg_exit exit_status_of(run *self) {
    const size_t *count = self->rows_with;
    if (self->error != WG_EXIT_OK) {
        return self->error;
    }
    if (wg_stop_signal()) {
        complain(self, "interrupted after %zu of %zu rows", self->rows, self->folder.rows);
        return WG_EXIT_FAILED;
    }
    if (count[WG_WRONG] + count[WG_FAILED] > 0) {
        complain(self, "%zu wrong and %zu failed of %zu rows; their notes say why", count[WG_WRONG],
                 count[WG_FAILED], self->rows);
        return WG_EXIT_FAILED;
    }
    /* Which configurations exist is known only on the device. */
    if (self->options->config && !self->config_ran) {
        complain(self, "--config %s: no case ran with it; the notes say why",
                 self->options->config);
        return WG_EXIT_USAGE;
    }
    if (count[WG_OK] == 0) {
        complain(self, "nothing was measured: every row was skipped, and its note says why");
        return WG_EXIT_FAILED;
    }
    return WG_EXIT_OK;
}

static wg_exit explain_no_device(run *self, const wg_reason *why) {
    if (self->options->device == WG_HOST_DEVICE) {
        complain(self, "cannot measure on the host: %s", why->text);
        return WG_EXIT_FAILED;
    }
    complain(self, "no usable GPU: %s; --device cpu measures the host baselines instead",
             why->text);
    return WG_EXIT_NO_GPU;
}

static wg_exit conclude(run *self, wg_exit status) {
    const wg_benchmark *benchmark = self->benchmark;
    if (!benchmark->conclude || self->error != WG_EXIT_OK || wg_stop_signal()) {
        return status;
    }
    wg_table *rows = read_rows(self);
    status = rows ? benchmark->conclude(benchmark->context, rows, status) : WG_EXIT_FAILED;
    wg_table_free(rows);
    return status;
}

/* Changes nothing in the folder. */
static bool inspect_folder(run *self, wg_reason *why) {
    const bool resumes = self->options->resumes;
    if (resumes ? !wg_open_prior_run(&self->folder, &self->earlier, why)
                : !wg_folder_check(&self->folder, why)) {
        return false;
    }
    wg_describe_settings(self->job_list, &self->earlier.settings, &self->settings);
    return !resumes || wg_check_prior_run(&self->folder, &self->earlier, self->job_list, why);
}

static void free_run(run *self) {
    for (wg_side_table *const *table = side_tables(self); *table; table++) {
        wg_close_side_table(*table);
    }
    if (self->copy.stream) {
        fclose(self->copy.stream);
    }
    free(self->copy_text);
    wg_prior_run_free(&self->earlier);
    wg_cliff_display_free(&self->cliffs);
    wg_environment_free(&self->environment);
    wg_environment_free(&self->settings);
}

wg_exit wg_run(const wg_job_list *job_list) {
    const wg_options *options = job_list->options;
    run self = {job_list->benchmark, options, job_list,
                .folder = {.path = options->out,
                           .family = job_list->family->name,
                           .program_name = options->program_name,
                           .arguments = options->arguments,
                           .argument_count = options->argument_count,
                           .settings = &self.settings}};
    wg_reason why;
    bool had_device = true;
    if ((options->out && !inspect_folder(&self, &why)) || !open_side_tables(&self, &why)) {
        fail_in_folder(&self, WG_EXIT_USAGE, &why);
    } else {
        had_device = run_job_list(&self, !self.benchmark->follow_up, &why);
    }
    if (self.has_started) {
        follow_up(&self);
        close_outputs(&self);
    }
    wg_exit status = had_device ? exit_status_of(&self) : explain_no_device(&self, &why);
    status = self.has_started ? conclude(&self, status) : status;
    free_run(&self);
    return status;
}
