#include "harness/run/process.h"

#include "harness/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_GRACE_S = 30 };

_Static_assert(sizeof(wg_message) <= PIPE_BUF, "a message must cross the pipe whole or not at all");

static bool write_message(void *context, const wg_message *message) {
    const int *pipe_end = context;
    ssize_t sent = 0;
    do {
        sent = write(*pipe_end, message, sizeof *message);
    } while (sent < 0 && errno == EINTR);
    return sent > 0;
}

bool wg_process_start(const wg_pending_jobs *pending, wg_process *process, wg_reason *why) {
    int ends[2];
    if (pipe(ends) != 0) {
        return wg_refuse(why, "cannot make a pipe for a worker: %s", strerror(errno));
    }
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    *process = (wg_process){.pid = wg_fork_child(), .pipe = ends[0]};
    if (process->pid == 0) {
        close(ends[0]);
        /* What a kernel or a library prints must stay out of the results. */
        dup2(STDERR_FILENO, STDOUT_FILENO);
        wg_run_worker(pending, write_message, &ends[1]);
        fflush(stdout);
        _exit(0);
    }
    if (process->pid < 0) {
        wg_refuse(why, "cannot fork a worker: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    return process->pid > 0;
}

wg_receive_status wg_process_receive(const wg_process *process, int wait_ms, wg_message *message) {
    struct pollfd watched = {.fd = process->pipe, .events = POLLIN};
    if (poll(&watched, 1, wait_ms) <= 0) {
        return WG_RECEIVED_NOTHING;
    }
    bool is_whole = read(process->pipe, message, sizeof *message) == (ssize_t)sizeof *message;
    return is_whole ? WG_RECEIVED_MESSAGE : WG_RECEIVED_END;
}

void wg_process_kill(const wg_process *process) {
    kill(process->pid, SIGKILL);
}

void wg_process_reap(const wg_process *process, wg_reason *how) {
    close(process->pipe);
    wg_reason ending;
    if (wg_await_child(process->pid, EXIT_GRACE_S, &ending)) {
        wg_refuse(how, "the worker %s", ending.text);
    } else {
        wg_process_kill(process);
        wg_refuse(how, "the worker did not exit within %d s", EXIT_GRACE_S);
    }
}
