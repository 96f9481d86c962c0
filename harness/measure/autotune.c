/* Autotuning in stages. Each stage samples the remaining candidates in shuffled rounds, and then
 * prunes those far behind the fastest, so that the time goes to the close ones. */
#include "harness/measure/autotune.h"

#include "harness/measure/stats.h"

#include <math.h>
#include <stdio.h>

enum { MAX_ROUNDS = 9 };

static const struct {
    size_t rounds; /* in all, by its end */
    double margin; /* candidates slower than this multiple of the fastest are pruned */
} STAGES[] = {{2, 1.10}, {4, 1.03}, {6, 1.015}, {MAX_ROUNDS, 1}};

static const double BUDGET_US = 60000; /* no later stage starts after this much sampling */
/* A single launch also times its graph's start and two events, and finds its code cold. */
static const double SINGLE_LAUNCH_OVERHEAD_US = 3;
static const double SINGLE_LAUNCH_MARGIN = 1.5;
static const double SINGLE_LAUNCH_SLACK_US = 10;
static const double SHORTEST_LAUNCH_US = 0.5;
/* Up to this, a further configuration costs little, and cost models rank least well. */
static const double SHORT_LAUNCH_US = 300;

typedef struct {
    wg_candidate *candidate; /* NULL once it is rejected */
    double times_us[MAX_ROUNDS];
    double handicap_us;
    size_t rounds;
    bool is_pruned;
} candidate_slot;

typedef struct {
    wg_session *session;
    wg_row *row;
    candidate_slot slots[WG_MAX_CONFIGS];
    size_t count;
    double spent_us;
    wg_status worst; /* of those that were rejected */
    char why[2 * WG_TEXT_SIZE];
} tuner;

/* A vendor's wrong engine is only rejected, whereas one of ours is a bug to report. */
static bool is_aborted(const tuner *tuning) {
    return tuning->session->backend->broken ||
           (tuning->worst == WG_WRONG && tuning->row->job->variant->origin != WG_VENDOR);
}

static void report_config(const tuner *tuning, const char *config, double time_us,
                          const char *why) {
    const wg_observer *observer = tuning->session->observer;
    if (observer->tuned && tuning->count > 1) {
        observer->tuned(observer->context, tuning->row->index, config, time_us, why);
    }
}

static void reject(tuner *tuning, candidate_slot *slot, const char *config, wg_status status,
                   const wg_reason *why) {
    static const int SEVERITY[] = {[WG_OK] = 0, [WG_SKIPPED] = 1, [WG_FAILED] = 2, [WG_WRONG] = 3};
    if (tuning->session->backend->broken || SEVERITY[status] > SEVERITY[tuning->worst]) {
        const bool names_config = tuning->count > 1;
        tuning->worst = status;
        (void)snprintf(tuning->why, sizeof tuning->why, "%s%s%s", names_config ? config : "",
                       names_config ? ": " : "", why->text);
        if (slot->candidate && status != WG_SKIPPED) {
            wg_row_describe(tuning->row, slot->candidate);
        }
    }
    report_config(tuning, config, (double)NAN, why->text);
    if (status == WG_WRONG && !is_aborted(tuning)) {
        wg_operands_restore(tuning->row->operands);
    }
    wg_candidate_destroy(slot->candidate);
    slot->candidate = NULL;
}

static void time_first_launch(tuner *tuning, candidate_slot *slot, const wg_config *config) {
    wg_session *session = tuning->session;
    wg_row *row = tuning->row;
    wg_reason why = {{0}};
    wg_timing timing = {0};
    wg_set_current_job(session, row->index);
    wg_status status =
        wg_candidate_create(row->operands, row->job->variant, config, &slot->candidate, &why);
    if (status == WG_OK) {
        slot->candidate->burst.evict = session->settings->cache == WG_COLD;
        status = wg_sample_after_cooldown(session, slot->candidate, &timing, &why);
    }
    if (status == WG_OK) {
        const double overhead_us = wg_on_host(session->backend) ? 0 : SINGLE_LAUNCH_OVERHEAD_US;
        slot->candidate->launch_us = fmax(timing.launch_us - overhead_us, SHORTEST_LAUNCH_US);
        status = wg_candidate_check_guards(slot->candidate, &why);
    }
    if (status != WG_OK) {
        reject(tuning, slot, config->name, status, &why);
    }
}

static bool is_active(const candidate_slot *slot) {
    return slot->candidate && !slot->is_pruned;
}

static double score_us(const candidate_slot *slot) {
    return slot->candidate->launch_us + slot->handicap_us;
}

/* The fastest of those still active, or else of those pruned; NULL if all were rejected. */
static candidate_slot *fastest(tuner *tuning) {
    candidate_slot *best = NULL;
    for (candidate_slot *slot = tuning->slots; slot < tuning->slots + tuning->count; slot++) {
        if (slot->candidate &&
            (!best || slot->is_pruned < best->is_pruned ||
             (slot->is_pruned == best->is_pruned && score_us(slot) < score_us(best)))) {
            best = slot;
        }
    }
    return best;
}

/* Returns how many remain. */
static size_t prune(tuner *tuning, double margin, double slack_us) {
    const candidate_slot *best = fastest(tuning);
    size_t left = 0;
    for (candidate_slot *slot = tuning->slots; best && slot < tuning->slots + tuning->count;
         slot++) {
        if (is_active(slot)) {
            slot->is_pruned = score_us(slot) > margin * score_us(best) + slack_us;
            left += !slot->is_pruned;
        }
    }
    return left;
}

/* All get the fastest's schedule, so that a sample's fixed cost favours none. */
static void capture_all(tuner *tuning) {
    const wg_rotation rotation = wg_session_rotation(tuning->session, tuning->row->operands);
    const wg_sample_schedule schedule =
        wg_schedule_for(WG_FOR_AUTOTUNING, rotation, fastest(tuning)->candidate->launch_us);
    for (size_t i = 0; i < tuning->count && !is_aborted(tuning); i++) {
        candidate_slot *slot = &tuning->slots[i];
        wg_reason why = {{0}};
        const wg_status status =
            is_active(slot) ? wg_candidate_capture(slot->candidate, schedule, &why) : WG_OK;
        if (status != WG_OK) {
            reject(tuning, slot, slot->candidate->config.name, status, &why);
        }
    }
}

static void take_sample(tuner *tuning, candidate_slot *slot) {
    wg_reason why = {{0}};
    wg_timing timing;
    wg_set_current_job(tuning->session, tuning->row->index);
    const wg_status status =
        wg_sample_after_cooldown(tuning->session, slot->candidate, &timing, &why);
    if (status != WG_OK) {
        reject(tuning, slot, slot->candidate->config.name, status, &why);
        return;
    }
    tuning->spent_us += timing.cost_us;
    slot->times_us[slot->rounds++] = timing.launch_us;
    const double median = wg_median(slot->times_us, slot->rounds).median;
    /* Noise only adds time, and of two samples the median is half noise. */
    slot->candidate->launch_us = slot->rounds > 2 ? median : slot->times_us[0];
}

static void run_round(tuner *tuning) {
    size_t order[WG_MAX_CONFIGS];
    wg_shuffle(tuning->session, order, tuning->count);
    for (size_t i = 0; i < tuning->count && !is_aborted(tuning); i++) {
        if (is_active(&tuning->slots[order[i]])) {
            take_sample(tuning, &tuning->slots[order[i]]);
        }
    }
}

static void run_stages(tuner *tuning) {
    if (is_aborted(tuning) || prune(tuning, SINGLE_LAUNCH_MARGIN, SINGLE_LAUNCH_SLACK_US) < 2) {
        return;
    }
    capture_all(tuning);
    size_t rounds = 0;
    for (size_t stage = 0; stage < WG_COUNT(STAGES); stage++) {
        for (; rounds < STAGES[stage].rounds; rounds++) {
            run_round(tuning);
        }
        if (prune(tuning, STAGES[stage].margin, 0) < 2 ||
            (stage > 0 && tuning->spent_us > BUDGET_US)) {
            return;
        }
    }
}

/* Captures what will be timed, and verifies it. */
static wg_status capture_and_verify(tuner *tuning, wg_candidate *candidate, wg_reason *why) {
    const wg_settings *settings = tuning->session->settings;
    const wg_purpose purpose = settings->mode == WG_SUSTAINED ? WG_FOR_SUSTAINED : WG_FOR_BURST;
    const wg_rotation rotation = wg_session_rotation(tuning->session, candidate->operands);
    const wg_sample_schedule schedule =
        settings->profile ? (wg_sample_schedule){.timed = 1}
                          : wg_schedule_for(purpose, rotation, candidate->launch_us);
    wg_set_current_job(tuning->session, tuning->row->index);
    wg_status status = wg_candidate_allocate(candidate, why);
    if (status == WG_OK) {
        status = wg_candidate_capture(candidate, schedule, why);
    }
    if (status == WG_OK) {
        wg_verify_totals totals = {0};
        status = wg_candidate_verify(candidate, &totals, why);
        tuning->row->result->error =
            totals.error > 0 || status == WG_OK ? totals.error : (double)NAN;
    }
    return status;
}

/* Frees every candidate's workspace, and allocates the winner's again at `mark`. */
static wg_candidate *choose_winner(tuner *tuning, wg_arena_mark mark) {
    for (candidate_slot *best = fastest(tuning); best && !is_aborted(tuning);
         best = fastest(tuning)) {
        wg_candidate *candidate = best->candidate;
        wg_reason why = {{0}};
        tuning->session->backend->arena.top = mark;
        const wg_status status = capture_and_verify(tuning, candidate, &why);
        if (status == WG_OK) {
            best->candidate = NULL;
            return candidate;
        }
        reject(tuning, best, candidate->config.name, status, &why);
    }
    tuning->session->backend->arena.top = mark;
    return NULL;
}

static bool has_enough(tuner *tuning, size_t tried) {
    const wg_job *job = tuning->row->job;
    const candidate_slot *best = fastest(tuning);
    return job->more_if_short > 0 && tried >= job->tune && best &&
           best->candidate->launch_us > SHORT_LAUNCH_US;
}

void wg_autotune(wg_session *session, wg_row *row, const wg_config *configs, size_t count) {
    static const double none[WG_MAX_CONFIGS];
    wg_autotune_with_handicaps(session, row, configs, none, count);
}

void wg_autotune_with_handicaps(wg_session *session, wg_row *row, const wg_config *configs,
                                const double *handicaps_us, size_t count) {
    const wg_arena_mark mark = session->backend->arena.top;
    tuner tuning = {.session = session, .row = row, .count = count};
    for (size_t i = 0; i < count && !is_aborted(&tuning) && !has_enough(&tuning, i); i++) {
        tuning.slots[i].handicap_us = handicaps_us[i];
        time_first_launch(&tuning, &tuning.slots[i], &configs[i]);
    }
    run_stages(&tuning);
    for (size_t i = 0; i < count; i++) {
        const wg_candidate *candidate = tuning.slots[i].candidate;
        if (candidate) {
            report_config(&tuning, candidate->config.name, candidate->launch_us, NULL);
        }
    }
    row->candidate = choose_winner(&tuning, mark);
    for (size_t i = 0; i < count; i++) {
        wg_candidate_destroy(tuning.slots[i].candidate);
    }
    if (!row->candidate) {
        wg_row_drop(row, tuning.worst == WG_OK ? WG_FAILED : tuning.worst, tuning.why);
        return;
    }
    wg_row_describe(row, row->candidate);
    if (tuning.worst == WG_WRONG) {
        wg_row_note(row, "passed over a wrong configuration, %s", tuning.why);
    }
}
