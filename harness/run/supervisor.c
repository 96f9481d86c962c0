/* Each lost worker fails a row, rules out a library or the counters, or narrows a group to single
 * cases, so restarts always come to an end. */
#include "harness/run/supervisor.h"

#include "harness/base/clock.h"
#include "harness/run/process.h"
#include "harness/run/signals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TICK_MS = 50, MS_PER_SECOND = 1000, CLOCKS = 4096 };

#define NO_VARIANT SIZE_MAX

/* What is known of the current worker. */
typedef struct {
    bool is_ready, is_counting, has_retired;
    bool has_named_fatal_job;
    size_t loading;       /* the variant whose library it is opening */
    size_t job;           /* the one it is working on */
    size_t group_end;     /* after the last job that it has touched */
    double harness_s;     /* since the last message */
    wg_reason failure;    /* why it ended, if it did not simply die */
    double job_s[CLOCKS]; /* for this group, by job modulo CLOCKS: a group is far shorter */
} worker_state;

typedef struct {
    const wg_supervisor_options *options;
    const wg_run_callbacks *callbacks;
    wg_pending_jobs pending;
    bool has_started, is_stopped;
    worker_state worker;
} supervisor;

static bool should_stop(const supervisor *self) {
    return self->is_stopped || wg_stop_signal();
}

static bool is_done(const supervisor *self) {
    return self->pending.next == self->pending.job_list->job_count;
}

/* ---- Rows, in order ---- */

static void emit_row(supervisor *self, size_t job, const wg_result *result) {
    self->callbacks->row(self->callbacks->context, job, result);
    self->pending.next = job + 1;
}

static void emit_crashed_jobs_before(supervisor *self, size_t end) {
    wg_pending_jobs *pending = &self->pending;
    while (pending->crashed.count > 0 && pending->crashed.items[0].job < end) {
        emit_row(self, pending->crashed.items[0].job, &pending->crashed.items[0].result);
        memmove(pending->crashed.items, pending->crashed.items + 1,
                --pending->crashed.count * sizeof(wg_crashed_job));
    }
}

static void flush(supervisor *self) {
    self->is_stopped |= !self->callbacks->flush(self->callbacks->context);
}

static void fail_jobs_before(supervisor *self, size_t end, const char *what, const char *cause) {
    wg_result failure = wg_blank_result(WG_FAILED, what);
    wg_append(failure.note, sizeof failure.note, ": %s", cause);
    while (self->pending.next < end) {
        size_t job = self->pending.next;
        emit_crashed_jobs_before(self, job + 1);
        if (self->pending.next == job) {
            emit_row(self, job, &failure);
        }
    }
    flush(self);
}

static void add_crashed_job(supervisor *self, size_t job, const wg_result *result) {
    wg_pending_jobs *pending = &self->pending;
    if (!WG_RESERVE(&pending->crashed, pending->crashed.count + 1)) {
        fail_jobs_before(self, pending->job_list->job_count, "not measured", "out of memory");
        return;
    }
    wg_crashed_job *list = pending->crashed.items;
    size_t at = pending->crashed.count++;
    for (; at > 0 && list[at - 1].job > job; at--) {
        list[at] = list[at - 1];
    }
    list[at] = (wg_crashed_job){job, *result};
    while (pending->crashed.count > 0 && list[0].job == pending->next) {
        emit_crashed_jobs_before(self, pending->next + 1);
    }
    flush(self);
}

/* ---- Messages ---- */

static void handle_ready(supervisor *self) {
    self->worker.is_ready = true;
    if (!self->has_started && !should_stop(self)) {
        self->has_started = self->callbacks->started(self->callbacks->context);
        self->is_stopped = !self->has_started;
    }
}

static void give_up_counters(supervisor *self, const wg_reason *why) {
    self->pending.has_no_counters = true;
    self->callbacks->no_counters(self->callbacks->context, why);
}

static void handle_work(supervisor *self, const wg_message *message) {
    const wg_run_callbacks *callbacks = self->callbacks;
    worker_state *worker = &self->worker;
    switch (message->kind) {
    case WG_MESSAGE_WORKING:
        worker->job = message->index;
        if (worker->job != WG_NO_JOB && worker->job >= worker->group_end) {
            worker->group_end = worker->job + 1;
        }
        break;
    case WG_MESSAGE_TUNED:
        callbacks->tuned(callbacks->context, message->index, message->key, message->time_us,
                         message->text);
        break;
    case WG_MESSAGE_COUNTING:
        worker->is_counting = message->index;
        break;
    case WG_MESSAGE_RETIRING:
        worker->has_retired = true;
        break;
    case WG_MESSAGE_RESULT:
        if (message->result.no_counters.text[0]) {
            give_up_counters(self, &message->result.no_counters);
        }
        emit_crashed_jobs_before(self, message->index);
        emit_row(self, message->index, &message->result);
        break;
    case WG_MESSAGE_GROUP_END:
        emit_crashed_jobs_before(self, message->index);
        memset(worker->job_s, 0, sizeof worker->job_s);
        flush(self);
        break;
    default:
        if (worker->is_counting) {
            wg_refuse(&worker->failure, "%s", message->result.note);
            break;
        }
        worker->has_named_fatal_job = true;
        worker->job = WG_NO_JOB;
        add_crashed_job(self, message->index, &message->result);
    }
}

static bool handle(void *context, const wg_message *message) {
    supervisor *self = context;
    self->worker.harness_s = 0;
    switch (message->kind) {
    case WG_MESSAGE_NO_DEVICE:
        wg_refuse(&self->worker.failure, "%s", message->text);
        break;
    case WG_MESSAGE_FACT:
        if (!self->has_started) {
            self->callbacks->fact(self->callbacks->context, message->key, message->text);
        }
        break;
    case WG_MESSAGE_LOADING:
        self->worker.loading = message->index;
        break;
    case WG_MESSAGE_READY:
        handle_ready(self);
        break;
    default:
        if (self->has_started && !self->is_stopped) {
            handle_work(self, message);
        }
    }
    return !should_stop(self);
}

/* ---- Running one worker ---- */

/* Charges time to whatever the worker is doing, and refuses once that is over its limit. */
static bool account_time(supervisor *self, double seconds, wg_reason *why) {
    worker_state *worker = &self->worker;
    const wg_supervisor_options *options = self->options;
    if (worker->job == WG_NO_JOB) {
        worker->harness_s += seconds;
        return worker->harness_s <= options->harness_limit_s ||
               wg_refuse(why, "the worker made no progress for %g s", options->harness_limit_s);
    }
    double *spent_s = &worker->job_s[worker->job % CLOCKS];
    *spent_s += seconds;
    return *spent_s <= options->job_limit_s ||
           wg_refuse(why, "timed out after %g s (--timeout)", options->job_limit_s);
}

/* Returns true if the worker ended by itself. */
static bool monitor_worker(supervisor *self, const wg_process *process) {
    while (!should_stop(self)) {
        wg_message message;
        double before_s = wg_now_s();
        wg_receive_status received = wg_process_receive(process, TICK_MS, &message);
        if (received == WG_RECEIVED_END) {
            return true;
        }
        /* Only waiting counts, and a tick at most: neither Ctrl-Z nor a reader that is slow to
         * take the rows may cost a job its time. */
        double waited_s = fmin(wg_now_s() - before_s, (double)TICK_MS / MS_PER_SECOND);
        if (!account_time(self, waited_s, &self->worker.failure)) {
            return false;
        }
        if (received == WG_RECEIVED_MESSAGE) {
            handle(self, &message);
        }
        if (self->has_started) {
            self->callbacks->tick(self->callbacks->context);
        }
    }
    return false;
}

static void run_worker(supervisor *self) {
    wg_process process;
    if (!wg_process_start(&self->pending, &process, &self->worker.failure)) {
        return;
    }
    if (!monitor_worker(self, &process)) {
        wg_process_kill(&process);
    }
    /* On an interrupt, finished rows may still be in the pipe. */
    wg_message message;
    while (wg_stop_signal() && wg_process_receive(&process, 0, &message) == WG_RECEIVED_MESSAGE) {
        handle(self, &message);
    }
    wg_reason ending;
    wg_process_reap(&process, &ending);
    if (!self->worker.failure.text[0]) {
        self->worker.failure = ending;
    }
}

static bool handle_in_process(void *context, const wg_message *message) {
    supervisor *self = context;
    bool continues = handle(self, message);
    if (self->has_started) {
        self->callbacks->tick(self->callbacks->context);
    }
    return continues;
}

/* ---- Recovery ---- */

/* The worker was lost between jobs. Its group is run again case by case, and a case that loses a
 * worker even then fails. */
static void isolate_cases(supervisor *self) {
    wg_pending_jobs *pending = &self->pending;
    size_t case_end = wg_find_job(pending->job_list, pending->next).case_end;
    if (pending->next < pending->isolate_until) {
        fail_jobs_before(self, case_end, "while preparing or verifying this case",
                         self->worker.failure.text);
    } else {
        pending->isolate_until =
            self->worker.group_end > case_end ? self->worker.group_end : case_end;
    }
}

/* Decides which jobs fail after a worker is lost. Returns false if there has never been a device.
 */
static bool recover(supervisor *self) {
    const worker_state *worker = &self->worker;
    size_t job_count = self->pending.job_list->job_count;
    if (!worker->is_ready && worker->loading != NO_VARIANT) {
        self->pending.bad_library[worker->loading] = true;
    } else if (!self->has_started) {
        return false;
    } else if (self->options->in_process) {
        fail_jobs_before(self, job_count, "not measured", "another kernel broke the device");
    } else if (!worker->is_ready) {
        fail_jobs_before(self, job_count, "no new worker could open the device",
                         worker->failure.text);
    } else if (worker->is_counting) {
        wg_reason why;
        wg_refuse(&why, "while they were read, %s; they work where ncu does", worker->failure.text);
        give_up_counters(self, &why);
    } else if (worker->job != WG_NO_JOB) {
        wg_result failure = wg_blank_result(WG_FAILED, worker->failure.text);
        add_crashed_job(self, worker->job, &failure);
    } else if (!worker->has_named_fatal_job) {
        isolate_cases(self);
    }
    return true;
}

bool wg_supervise(const wg_job_list *job_list, const wg_supervisor_options *options,
                  const wg_run_callbacks *callbacks, wg_reason *why) {
    supervisor self = {
        .options = options,
        .callbacks = callbacks,
        .pending = {.job_list = job_list,
                    .device = options->device,
                    .reports_tuning = callbacks->tuned,
                    .next = options->first_job},
    };
    bool has_device = true;
    while (has_device && !is_done(&self) && !should_stop(&self)) {
        self.worker = (worker_state){.loading = NO_VARIANT, .job = WG_NO_JOB};
        if (options->in_process) {
            wg_run_worker(&self.pending, handle_in_process, &self);
        } else {
            run_worker(&self);
        }
        has_device =
            is_done(&self) || should_stop(&self) || self.worker.has_retired || recover(&self);
    }
    if (self.has_started && !self.is_stopped) {
        emit_crashed_jobs_before(&self, job_list->job_count);
        flush(&self);
    }
    free(self.pending.crashed.items);
    *why = self.worker.failure;
    return has_device;
}
