/* A pass as something to launch over and over. */
#ifndef WG_NETWORK_REPLAY_H
#define WG_NETWORK_REPLAY_H

#include "bench/network/pass.h"

/* Start from zeros, and do not move it. */
typedef struct {
    wg_pass pass;
    wg_array input, output; /* the output is the last of its results */
    wg_operation operation;
    wg_launch_batch replay;
} wg_captured_pass;

/* Plans, allocates, captures and checks a pass on the planner's back end, with our kernels on a
 * card. Free it afterwards, whatever this returns. */
wg_status wg_capture_pass(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                          wg_captured_pass *captured, wg_reason *why);
void wg_free_captured_pass(wg_captured_pass *captured, wg_backend *backend);

#endif
