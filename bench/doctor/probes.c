#include "bench/doctor/probes.h"

#include "harness/base/clock.h"
#include "harness/run/child.h"
#include "harness/run/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TICK_MS = 5 };

static const double KILL_GRACE_S = 0.5;

/* So that time spent suspended does not count towards a probe's timeout. */
static const double LONGEST_TICK_S = 0.1;

typedef struct {
    pid_t pid; /* 0 once it is over */
    wg_probe *record;
    unsigned steps;
    double stalled_s;
} child;

static wg_probe *own_record;

void wg_begin_step(const char *name) {
    if (own_record) {
        snprintf(own_record->step, sizeof own_record->step, "%s", name);
        own_record->steps++;
    }
}

static _Noreturn void run_probe(const wg_probe_task *task, const void *context) {
    /* One that is stuck in the driver outlives SIGKILL, and must not hold a reader's pipe open. */
    const int null_fd = open("/dev/null", O_WRONLY);
    dup2(null_fd, STDOUT_FILENO);
    dup2(null_fd, STDERR_FILENO);
    own_record = task->record;
    task->work(context, task->index);
    wg_begin_step("its exit");
    own_record->state = WG_DONE;
    _exit(0);
}

static child start(const wg_probe_task *task, const void *context) {
    wg_probe *record = task->record;
    record->state = WG_RUNNING;
    snprintf(record->step, sizeof record->step, "its start");
    const pid_t pid = wg_fork_child();
    if (pid == 0) {
        run_probe(task, context);
    }
    if (pid < 0) {
        record->state = WG_CRASHED;
        wg_refuse(&record->end, "could not be started: %s", strerror(errno));
    }
    return (child){.pid = pid > 0 ? pid : 0, .record = record};
}

static void kill_child(child *self, wg_probe_state state) {
    kill(self->pid, SIGKILL);
    wg_await_child(self->pid, KILL_GRACE_S, &(wg_reason){{0}});
    self->pid = 0;
    if (self->record->state != WG_DONE) {
        self->record->state = state;
    }
}

static void poll_child(child *self, double waited_s, double timeout_s) {
    wg_probe *record = self->record;
    const unsigned steps = record->steps;
    self->stalled_s = steps == self->steps ? self->stalled_s + waited_s : 0;
    self->steps = steps;
    wg_reason ending;
    if (wg_await_child(self->pid, 0, &ending)) {
        self->pid = 0;
        if (record->state != WG_DONE) {
            record->state = WG_CRASHED;
            wg_refuse(&record->end, "crashed in %s: it %s", record->step, ending.text);
        }
    } else if (wg_stop_signal()) {
        kill_child(self, WG_STOPPED);
        wg_refuse(&record->end, "was interrupted");
    } else if (self->stalled_s > timeout_s) {
        kill_child(self, WG_HUNG);
        wg_refuse(&record->end, "hung for %g s in %s", timeout_s, record->step);
    }
}

void wg_run_probes(const wg_probe_task *tasks, size_t count, const void *context,
                   double timeout_s) {
    child children[WG_MAX_PROBES];
    size_t started = 0;
    for (; started < count && started < WG_MAX_PROBES && !wg_stop_signal(); started++) {
        children[started] = start(&tasks[started], context);
    }
    for (bool any_left = started > 0; any_left;) {
        const double before_s = wg_now_s();
        poll(NULL, 0, TICK_MS);
        const double waited_s = fmin(wg_now_s() - before_s, LONGEST_TICK_S);
        any_left = false;
        for (size_t i = 0; i < started; i++) {
            if (children[i].pid) {
                poll_child(&children[i], waited_s, timeout_s);
            }
            any_left |= children[i].pid != 0;
        }
    }
}
