#include "harness/run/run.h"

#include "harness/run/display.h"
#include "harness/run/display_cliffs.h"
#include "harness/run/method.h"
#include "harness/run/progress.h"
#include "harness/run/resume.h"
#include "harness/run/rows.h"
#include "harness/run/signals.h"
#include "harness/run/supervisor.h"

#include <math.h>
#include <stdarg.h>
#include <unistd.h>

/* For opening the device, filling operands and computing references. */
static const double harness_limit_s = 300;

typedef struct {
    const wg_run_request *request;
    wg_environment environment;
    wg_earlier earlier; /* all zeros unless there are results to resume */
    bool has_started;
    wg_exit trouble;  /* with the output */
    wg_writer file;   /* its stream is NULL without a folder */
    wg_writer screen; /* its stream is NULL where the display serves */
    wg_display display;
    wg_cliff_display cliffs;
    wg_progress progress;
    size_t rows_at_start; /* those that progress does not count */
    size_t rows_planned;  /* in the agendas so far */
    size_t rows, rows_with[WG_FAILED + 1];
    bool config_ran;
    bool lacks_side_table; /* so no more rows go to the file, or resuming would keep them without it
                            */
} run;

__attribute__((format(printf, 2, 3))) static void complain(run *self, const char *format, ...) {
    wg_progress_hide(&self->progress);
    fprintf(stderr, "%s: ", self->request->program_name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

/* Only the first trouble is reported, since the rest follow from it. `folder` is the one at fault,
 * or NULL. */
static bool give_up(run *self, wg_exit status, const wg_folder_entry *folder,
                    const wg_reason *why) {
    if (self->trouble == WG_EXIT_OK && folder) {
        complain(self, "--out %s: %s", folder->path, why->text);
    } else if (self->trouble == WG_EXIT_OK) {
        complain(self, "%s", why->text);
    }
    self->trouble = status;
    return false;
}

/* ---- Side tables ---- */

static bool open_side_tables(run *self, wg_reason *why) {
    for (wg_side_table *const *side_table = wg_side_tables_of(self->request->job_list->method);
         *side_table; side_table++) {
        if (!wg_open_side_table(*side_table, self->request->folder, self->earlier.stream, why)) {
            return false;
        }
    }
    return true;
}

/* The folder is left alone unless this run is writing its results there. */
static void update_side_tables(run *self) {
    const wg_folder_entry *folder = self->file.stream ? self->request->folder : NULL;
    wg_reason why;
    for (wg_side_table *const *side_table = wg_side_tables_of(self->request->job_list->method);
         *side_table && !self->lacks_side_table; side_table++) {
        if (!wg_update_side_table(*side_table, folder, &why)) {
            give_up(self, WG_EXIT_FAILED, folder, &why);
            self->lacks_side_table = true;
        }
    }
}

/* ---- Listening to the supervisor ---- */

static void on_fact(void *context, const char *key, const char *value) {
    run *self = context;
    wg_environment_set(&self->environment, key, value);
}

static bool on_flush(void *context) {
    run *self = context;
    wg_reason why;
    if (self->file.stream && !wg_flush(self->file.stream, "the results", &why)) {
        give_up(self, WG_EXIT_FAILED, self->request->folder, &why);
    }
    if (!wg_flush(stdout, "to standard output", &why)) {
        give_up(self, WG_EXIT_FAILED, NULL, &why);
    }
    return self->trouble == WG_EXIT_OK;
}

static void on_row(void *context, size_t job, const wg_result *result) {
    run *self = context;
    const wg_job_list *job_list = self->request->job_list;
    self->rows++;
    self->rows_with[result->status]++;
    self->config_ran |= wg_find_job(job_list, job).job.config && result->status != WG_SKIPPED;
    wg_named_row named;
    wg_result_row(job_list, job, result, &named);
    wg_add_figures(job_list->method, result, &named.row);
    update_side_tables(self);
    if (job_list->method && job_list->method->keep) {
        job_list->method->keep(&named.row);
    }
    if (self->file.stream && job >= self->earlier.kept && !self->lacks_side_table) {
        wg_writer_add(&self->file, &named.row);
    }
    wg_progress_hide(&self->progress);
    if (self->screen.stream) {
        wg_writer_add(&self->screen, &named.row);
    } else {
        wg_display_result(&self->display, job, result);
        wg_display_cliffs(&self->cliffs, &self->display, job, result);
    }
}

static bool open_file(run *self, const wg_cells *pattern, wg_reason *why) {
    const wg_folder_entry *folder = self->request->folder;
    wg_earlier *earlier = &self->earlier;
    FILE *stream =
        earlier->stream ? earlier->stream : wg_folder_join(folder, &self->environment, why);
    if (!stream || (earlier->stream && !wg_folder_rejoin(folder, &self->environment, stream,
                                                         earlier->kept_bytes, why))) {
        return false;
    }
    earlier->stream = NULL;
    self->file = earlier->kept_bytes > 0 ? (wg_writer){.stream = stream, .notation = WG_AS_CSV}
                                         : wg_writer_begin(stream, WG_AS_CSV, pattern);
    return true;
}

/* Called for each job list, once its device is open or found to be needless. */
static bool on_start(void *context) {
    run *self = context;
    const wg_run_request *request = self->request;
    const wg_job_list *job_list = request->job_list;
    const size_t jobs_left = job_list->job_count - self->earlier.kept;
    wg_named_row pattern;
    wg_reason why;
    wg_result_pattern(job_list->family, &pattern);
    wg_add_figures(job_list->method, NULL, &pattern.row);
    if (request->folder && !self->file.stream && jobs_left > 0 &&
        !open_file(self, &pattern.row, &why)) {
        return give_up(self, WG_EXIT_USAGE, request->folder, &why);
    }
    wg_format format = request->options->format;
    if (format != WG_FORMAT_TABLE && !self->has_started) {
        self->screen =
            wg_writer_begin(stdout, format == WG_FORMAT_CSV ? WG_AS_CSV : WG_AS_JSON, &pattern.row);
    }
    self->display = (wg_display){.stream = stdout,
                                 .job_list = job_list,
                                 .device = wg_environment_get(&self->environment, "device")};
    self->progress = wg_progress_start(stderr, isatty(STDERR_FILENO), job_list->family->name,
                                       jobs_left, wg_run_clock_s());
    self->has_started = true;
    for (size_t job = 0; job < self->earlier.kept; job++) {
        const wg_result result = wg_earlier_result(&self->earlier, job_list, job);
        on_row(self, job, &result);
    }
    self->rows_at_start = self->rows;
    return on_flush(self);
}

static void on_race(void *context, size_t job, const char *config, double time_us,
                    const char *why) {
    run *self = context;
    const wg_job_list *job_list = self->request->job_list;
    wg_slot slot = wg_find_job(job_list, job);
    char name[WG_CASE_NAME_SIZE];
    char time[WG_NUMBER_SIZE];
    wg_write_number(time, time_us, 6);
    wg_progress_hide(&self->progress);
    fprintf(stderr, "race %s %s %s %s%s\n",
            wg_case_name(job_list->family, slot.part, slot.case_index, name),
            slot.job.variant->name, config, isnan(time_us) ? "dropped: " : time,
            isnan(time_us) ? why : "");
}

static void on_tick(void *context) {
    run *self = context;
    update_side_tables(self);
    wg_progress_show(&self->progress, self->rows - self->rows_at_start, wg_run_clock_s());
}

/* ---- Measuring ---- */

/* Changes nothing in the folder. */
static bool find_earlier_rows(run *self, bool is_last, wg_reason *why) {
    const wg_run_request *request = self->request;
    wg_earlier *earlier = &self->earlier;
    if (!wg_match_earlier(earlier, request->job_list, self->rows, is_last, why)) {
        return false;
    }
    if (earlier->kept > 0) {
        complain(self, "resuming with %zu of %zu rows measured earlier", earlier->kept,
                 request->job_list->job_count);
    }
    return self->has_started || earlier->kept < request->job_list->job_count ||
           wg_folder_load_environment(request->folder, &self->environment, why);
}

/* Refuses if the device cannot be opened. A job list that is finished already needs none. */
static bool see_through(run *self, bool is_last, wg_reason *why) {
    const wg_run_request *request = self->request;
    const wg_options *options = request->options;
    self->rows_planned += request->job_list->job_count;
    if (!find_earlier_rows(self, is_last, why)) {
        give_up(self, WG_EXIT_USAGE, request->folder, why);
        return true;
    }
    if (self->earlier.kept == request->job_list->job_count) {
        on_start(self);
        return true;
    }
    wg_environment_stamp(&self->environment);
    wg_listener listener = {.fact = on_fact,
                            .started = on_start,
                            .row = on_row,
                            .flush = on_flush,
                            .tuned = request->verbose ? on_race : NULL,
                            .tick = on_tick,
                            .context = self};
    /* nsys does not follow a fork without an exec, and ncu's replays would outlast any limit. */
    wg_supervision rules = {.device = options->device,
                            .first_job = self->earlier.kept,
                            .job_limit_s = options->timeout_s,
                            .harness_limit_s = fmax(harness_limit_s, options->timeout_s),
                            .in_process = options->settings.profile};
    return wg_supervise(request->job_list, &rules, &listener, why);
}

static void follow_up(run *self) {
    const wg_run_request *first = self->request;
    const wg_method *method = first->job_list->method;
    if (!method || !method->follow_up || self->trouble != WG_EXIT_OK || wg_stop_signal()) {
        return;
    }
    wg_run_request second = {method->follow_up(), first->options, first->program_name,
                             first->folder, .verbose = first->verbose};
    if (!second.job_list) {
        return;
    }
    wg_progress_hide(&self->progress);
    fputs(self->screen.stream ? "" : "\n", stdout);
    self->request = &second;
    wg_reason why;
    if (!see_through(self, true, &why)) {
        give_up(self, WG_EXIT_FAILED, NULL, &why);
    }
    self->request = first;
}

/* ---- The end ---- */

static void close_outputs(run *self) {
    wg_progress_hide(&self->progress);
    if (self->screen.stream) {
        wg_writer_end(&self->screen);
    }
    update_side_tables(self);
    on_flush(self);
    wg_reason why;
    if (self->file.stream && !wg_close(self->file.stream, "the results", &why)) {
        give_up(self, WG_EXIT_FAILED, self->request->folder, &why);
    }
}

static wg_exit judge(run *self) {
    const wg_job_list *job_list = self->request->job_list;
    const size_t *count = self->rows_with;
    if (self->trouble != WG_EXIT_OK) {
        return self->trouble;
    }
    if (wg_stop_signal()) {
        complain(self, "interrupted after %zu of %zu rows", self->rows, self->rows_planned);
        return WG_EXIT_FAILED;
    }
    if (count[WG_WRONG] + count[WG_FAILED] > 0) {
        complain(self, "%zu wrong and %zu failed of %zu rows; their notes say why", count[WG_WRONG],
                 count[WG_FAILED], self->rows);
        return WG_EXIT_FAILED;
    }
    /* Which configurations exist is known only on the device. */
    if (job_list->config && !self->config_ran) {
        complain(self, "--config %s: no case ran with it; the notes say why", job_list->config);
        return WG_EXIT_USAGE;
    }
    if (count[WG_OK] == 0) {
        complain(self, "nothing was measured: every row was skipped, and its note says why");
        return WG_EXIT_FAILED;
    }
    return WG_EXIT_OK;
}

static wg_exit explain_no_device(run *self, const wg_reason *why) {
    if (self->request->options->device == WG_HOST_DEVICE) {
        complain(self, "cannot measure on the host: %s", why->text);
        return WG_EXIT_FAILED;
    }
    complain(self, "no usable GPU: %s; --device cpu measures the host baselines instead",
             why->text);
    return WG_EXIT_NO_GPU;
}

static bool look_in_folder(run *self, wg_reason *why) {
    const wg_run_request *request = self->request;
    return request->resumes
               ? wg_open_earlier(request->folder, request->job_list, &self->earlier, why)
               : wg_folder_check(request->folder, why);
}

wg_exit wg_run(const wg_run_request *request) {
    const wg_method *method = request->job_list->method;
    run self = {.request = request};
    wg_reason why;
    bool had_device = true;
    if ((request->folder && !look_in_folder(&self, &why)) || !open_side_tables(&self, &why)) {
        give_up(&self, WG_EXIT_USAGE, request->folder, &why);
    } else {
        had_device = see_through(&self, !method || !method->follow_up, &why);
    }
    if (self.has_started) {
        follow_up(&self);
        close_outputs(&self);
    }
    wg_earlier_free(&self.earlier);
    wg_cliff_display_free(&self.cliffs);
    wg_environment_free(&self.environment);
    return had_device ? judge(&self) : explain_no_device(&self, &why);
}
