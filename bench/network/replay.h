/* An allocated pass as something to launch over and over. */
#ifndef WG_NETWORK_REPLAY_H
#define WG_NETWORK_REPLAY_H

#include "bench/network/pass.h"

/* The last of its results. */
wg_array wg_pass_output(const wg_pass *pass);

/* Runs the pass once and captures it. It and `operation` must stay where they are. */
wg_status wg_capture_pass(const wg_pass *pass, wg_backend *backend, wg_operation *operation,
                          wg_launch_batch *replay, wg_reason *why);

#endif
