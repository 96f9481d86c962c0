#include "harness/run/child.h"

#include "harness/base/clock.h"
#include "harness/run/signals.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 2 };

pid_t wg_fork_child(void) {
    fflush(NULL); /* or a library that calls exit() would write the buffered output again */
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
        wg_ignore_stop_signals();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* The parent may have died before that call. */
        if (getppid() != parent) {
            _exit(0);
        }
    }
    return pid;
}

bool wg_await_child(pid_t pid, double limit_s, wg_reason *how) {
    const double deadline_s = wg_now_s() + limit_s;
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (wg_now_s() >= deadline_s) {
            return false;
        }
        poll(NULL, 0, POLL_MS);
    }
    if (WIFSIGNALED(status)) {
        wg_refuse(how, "died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        wg_refuse(how, "exited with status %d", WEXITSTATUS(status));
    }
    return true;
}
