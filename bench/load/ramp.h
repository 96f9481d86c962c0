/* Raises the rate step by step, to find the knee and the highest rate that meets the SLO. */
#ifndef WG_LOAD_RAMP_H
#define WG_LOAD_RAMP_H

#include "bench/load/server.h"

enum { WG_MAX_RAMP_STEPS = 12 };

/* Whether nothing was dropped, the server kept up, and the tail was within `slo_us`, unless that is
 * 0. */
bool wg_meets_slo(const wg_server_stats *stats, double slo_us);

typedef struct {
    double capacity_per_s, slo_us;
    /* Serves at a rate. False ends the ramp. */
    bool (*step)(void *context, double per_s, wg_server_stats *stats);
    void *context;
} wg_ramp;

/* Rates are those that were served, and NaN if no step met the SLO. */
typedef struct {
    /* Where throughput over mean latency is highest, between the steps on either side that fall
     * clearly short of that. An end is NaN without such a step. */
    wg_estimate knee_per_s;
    double best_per_s;
    double capacity_per_s; /* the ramp's, or the most that a step served */
    wg_server_stats best;  /* or else the last step that served anything */
    wg_server_stats latest;
} wg_ramp_result;

bool wg_run_ramp(const wg_ramp *ramp, wg_ramp_result *ramp_result);

#endif
