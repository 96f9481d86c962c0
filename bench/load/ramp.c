#include "bench/load/ramp.h"

#include <math.h>

/* Shares of the capacity. The remaining steps bisect above the highest that met the SLO. */
static const double SHARES[] = {0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2};
/* A server keeps up if at most this share of the requests is left behind at the end. */
static const double MAX_BACKLOG_SHARE = 0.02;
/* Of the knee's throughput over latency. A step this close lies within the knee's interval. */
static const double NEAR_KNEE = 0.9;

typedef struct {
    double per_s, power; /* Kleinrock's: throughput over latency; 0 if the server fell behind */
} step;

typedef struct {
    const wg_ramp *ramp;
    wg_ramp_result *ramp_result;
    double best_share;
    step steps[WG_MAX_RAMP_STEPS];
    size_t step_count;
} ramp_state;

bool wg_meets_slo(const wg_server_stats *stats, double slo_us) {
    return stats->latency.count > 0 && stats->dropped == 0 &&
           (double)stats->final_backlog <= MAX_BACKLOG_SHARE * (double)stats->offered &&
           (slo_us == 0 || wg_tail_us(&stats->latency) <= slo_us);
}

static bool try_share(ramp_state *self, double share) {
    const wg_ramp *ramp = self->ramp;
    wg_ramp_result *ramp_result = self->ramp_result;
    const wg_server_stats *stats = &ramp_result->latest;
    if (!ramp->step(ramp->context, share * ramp->capacity_per_s, &ramp_result->latest)) {
        return false;
    }
    const double power = stats->served_per_s / wg_mean_us(&stats->latency);
    self->steps[self->step_count++] = wg_meets_slo(stats, 0) ? (step){stats->served_per_s, power}
                                                             : (step){stats->offered_per_s, 0};
    ramp_result->capacity_per_s = fmax(ramp_result->capacity_per_s, stats->served_per_s);
    if (wg_meets_slo(stats, ramp->slo_us)) {
        self->best_share = share;
        ramp_result->best_per_s = stats->served_per_s;
        ramp_result->best = *stats;
    } else if (self->best_share == 0 && stats->latency.count > 0) {
        ramp_result->best = *stats;
    }
    return true;
}

static wg_estimate find_knee(const ramp_state *self) {
    const step *end = self->steps + self->step_count, *peak = self->steps;
    wg_estimate knee = {(double)NAN, (double)NAN, (double)NAN};
    for (const step *one = self->steps; one < end; one++) {
        peak = one->power > peak->power ? one : peak;
    }
    if (peak->power == 0) {
        return knee;
    }
    double least = peak->per_s, most = peak->per_s;
    for (const step *one = self->steps; one < end; one++) {
        if (one->power >= NEAR_KNEE * peak->power) {
            least = fmin(least, one->per_s);
            most = fmax(most, one->per_s);
        }
    }
    knee.median = peak->per_s;
    for (const step *one = self->steps; one < end; one++) {
        knee.low = one->per_s < least ? fmax(knee.low, one->per_s) : knee.low;
        knee.high = one->per_s > most ? fmin(knee.high, one->per_s) : knee.high;
    }
    return knee;
}

bool wg_run_ramp(const wg_ramp *ramp, wg_ramp_result *ramp_result) {
    ramp_state self = {.ramp = ramp, .ramp_result = ramp_result};
    double above = SHARES[0]; /* the lowest share over the best that failed; 0 for none */
    ramp_result->best_per_s = (double)NAN;
    ramp_result->capacity_per_s = ramp->capacity_per_s;
    for (size_t i = 0; i < WG_COUNT(SHARES); i++) {
        if (!try_share(&self, SHARES[i])) {
            return false;
        }
        if (self.best_share == SHARES[i]) {
            above = i + 1 < WG_COUNT(SHARES) ? SHARES[i + 1] : 0;
        }
    }
    for (size_t i = WG_COUNT(SHARES); i < WG_MAX_RAMP_STEPS && above > 0; i++) {
        const double middle = (self.best_share + above) / 2;
        if (!try_share(&self, middle)) {
            return false;
        }
        above = self.best_share == middle ? above : middle;
    }
    ramp_result->knee_per_s = find_knee(&self);
    return true;
}
