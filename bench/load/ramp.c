#include "bench/load/ramp.h"

#include <math.h>

/* Of the capacity. The steps that are left halve the gap above the best of these. */
static const double SHARES[] = {0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2};
/* A server keeps up if at most this share of the requests is left behind at the end. */
static const double MOST_BEHIND = 0.02;
/* Of the knee's throughput over latency. A step that comes this close may as well be the knee. */
static const double NEAR_KNEE = 0.9;

typedef struct {
    double per_s, power; /* the latter 0 if the server did not keep up */
} step;

typedef struct {
    const wg_ramp *ramp;
    wg_climb *climb;
    double best_share;
    step steps[WG_MOST_RAMP_STEPS];
    size_t step_count;
} climber;

bool wg_is_served_well(const wg_ledger *ledger, double slo_us) {
    return ledger->latency.count > 0 && ledger->dropped == 0 &&
           (double)ledger->left_behind <= MOST_BEHIND * (double)ledger->offered &&
           (slo_us == 0 || wg_tail_us(&ledger->latency) <= slo_us);
}

static bool try_share(climber *self, double share) {
    const wg_ramp *ramp = self->ramp;
    wg_climb *climb = self->climb;
    const wg_ledger *ledger = &climb->latest;
    if (!ramp->step(ramp->context, share * ramp->capacity_per_s, &climb->latest)) {
        return false;
    }
    const double power = ledger->served_per_s / wg_mean_us(&ledger->latency);
    self->steps[self->step_count++] = wg_is_served_well(ledger, 0)
                                          ? (step){ledger->served_per_s, power}
                                          : (step){ledger->offered_per_s, 0};
    climb->capacity_per_s = fmax(climb->capacity_per_s, ledger->served_per_s);
    if (wg_is_served_well(ledger, ramp->slo_us)) {
        self->best_share = share;
        climb->best_per_s = ledger->served_per_s;
        climb->best = *ledger;
    } else if (self->best_share == 0 && ledger->latency.count > 0) {
        climb->best = *ledger;
    }
    return true;
}

static wg_estimate find_knee(const climber *self) {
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

bool wg_climb_ramp(const wg_ramp *ramp, wg_climb *climb) {
    climber self = {.ramp = ramp, .climb = climb};
    double above = SHARES[0]; /* the lowest share over the best that failed; 0 for none */
    climb->best_per_s = (double)NAN;
    climb->capacity_per_s = ramp->capacity_per_s;
    for (size_t i = 0; i < WG_COUNT(SHARES); i++) {
        if (!try_share(&self, SHARES[i])) {
            return false;
        }
        if (self.best_share == SHARES[i]) {
            above = i + 1 < WG_COUNT(SHARES) ? SHARES[i + 1] : 0;
        }
    }
    for (size_t i = WG_COUNT(SHARES); i < WG_MOST_RAMP_STEPS && above > 0; i++) {
        const double middle = (self.best_share + above) / 2;
        if (!try_share(&self, middle)) {
            return false;
        }
        above = self.best_share == middle ? above : middle;
    }
    climb->knee_per_s = find_knee(&self);
    return true;
}
