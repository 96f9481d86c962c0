/* Child processes for work that may crash or hang: the supervisor's worker, the doctor's probes. */
#ifndef WG_RUN_CHILD_H
#define WG_RUN_CHILD_H

#include "warpgauge.h"

#include <sys/types.h>

/* As fork, in a process that has started neither CUDA nor a thread. The child ignores requests to
 * stop, dies with its parent, and must end with _exit. */
pid_t wg_fork_child(void);

/* Waits at most this long, since a process that is stuck in the driver outlives even SIGKILL.
 * Returns false if it still runs; or else says how it ended, as "died of signal 9 (Killed)". */
bool wg_await_child(pid_t pid, double limit_s, wg_reason *how);

#endif
