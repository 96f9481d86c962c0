/* A worker in a process of its own, and the pipe that carries its messages. */
#ifndef WG_PROCESS_H
#define WG_PROCESS_H

#include "harness/run/worker.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    int pipe;
} wg_process;

typedef enum { WG_RECEIVED_MESSAGE, WG_RECEIVED_NOTHING, WG_RECEIVED_END } wg_receive_status;

/* The caller must have started neither CUDA nor any thread. The worker dies with it. */
bool wg_process_start(const wg_pending_jobs *pending, wg_process *process, wg_reason *why);

/* Waits for a message, for at most this long; a signal cuts the wait short. */
wg_receive_status wg_process_receive(const wg_process *process, int wait_ms, wg_message *message);

/* Messages that it had already sent can still be received. */
void wg_process_kill(const wg_process *process);

/* Closes the pipe, gives the process time to exit and else kills it, and says how it ended. */
void wg_process_reap(const wg_process *process, wg_reason *how);

#endif
