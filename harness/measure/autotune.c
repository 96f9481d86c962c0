/* A race is run in heats of shuffled rounds. After each, those too far behind the leader stop, so
 * the time goes to the close ones. */
#include "harness/measure/autotune.h"

#include "harness/measure/stats.h"

#include <math.h>
#include <stdio.h>

enum { MOST_ROUNDS = 9 };

static const struct {
    size_t rounds; /* in all, by its end */
    double margin; /* what those who go on may take, over the leader's time */
} HEATS[] = {{2, 1.10}, {4, 1.03}, {6, 1.015}, {MOST_ROUNDS, 1}};

static const double RACE_US = 60000; /* no later heat starts after this much sampling */
/* A lone launch also times its graph's start and two events, and finds its code cold. */
static const double LONE_OVERHEAD_US = 3;
static const double LONE_MARGIN = 1.5;
static const double LONE_SLACK_US = 10;
static const double SHORTEST_LAUNCH_US = 0.5;

typedef struct {
    wg_candidate *candidate; /* NULL once it has dropped out */
    double times_us[MOST_ROUNDS];
    size_t rounds;
    bool is_behind;
} runner;

typedef struct {
    wg_session *session;
    wg_row *row;
    runner runners[WG_MAX_CONFIGS];
    size_t count;
    double spent_us;
    wg_status worst; /* of those that dropped out */
    char why[2 * WG_TEXT_SIZE];
} race;

/* A vendor's wrong engine only loses the race, whereas one of ours is a fault to report. */
static bool is_void(const race *field) {
    return field->session->backend->broken ||
           (field->worst == WG_WRONG && field->row->job->variant->origin != WG_VENDOR);
}

static void announce(const race *field, const char *config, double time_us, const char *why) {
    const wg_observer *observer = field->session->observer;
    if (observer->tuned && field->count > 1) {
        observer->tuned(observer->context, field->row->index, config, time_us, why);
    }
}

static void drop_out(race *field, runner *one, const char *config, wg_status status,
                     const wg_reason *why) {
    static const int GRAVITY[] = {[WG_OK] = 0, [WG_SKIPPED] = 1, [WG_FAILED] = 2, [WG_WRONG] = 3};
    if (field->session->backend->broken || GRAVITY[status] > GRAVITY[field->worst]) {
        const bool names_config = field->count > 1;
        field->worst = status;
        (void)snprintf(field->why, sizeof field->why, "%s%s%s", names_config ? config : "",
                       names_config ? ": " : "", why->text);
        if (one->candidate && status != WG_SKIPPED) {
            wg_row_describe(field->row, one->candidate);
        }
    }
    announce(field, config, (double)NAN, why->text);
    if (status == WG_WRONG && !is_void(field)) {
        wg_operands_restore(field->row->operands);
    }
    wg_candidate_destroy(one->candidate);
    one->candidate = NULL;
}

/* A first look, at one launch. */
static void enter(race *field, runner *one, const wg_config *config) {
    wg_session *session = field->session;
    wg_row *row = field->row;
    wg_reason why = {{0}};
    wg_timing timing = {0};
    wg_work_on(session, row->index);
    wg_status status =
        wg_candidate_create(row->operands, row->job->variant, config, &one->candidate, &why);
    if (status == WG_OK) {
        one->candidate->burst.evict = session->settings->cache == WG_COLD;
        status = wg_sample_rested(session, one->candidate, &timing, &why);
    }
    if (status == WG_OK) {
        const double overhead_us = wg_on_host(session->backend) ? 0 : LONE_OVERHEAD_US;
        one->candidate->launch_us = fmax(timing.launch_us - overhead_us, SHORTEST_LAUNCH_US);
        status = wg_candidate_check_guards(one->candidate, &why);
    }
    if (status != WG_OK) {
        drop_out(field, one, config->name, status, &why);
    }
}

static bool is_running(const runner *one) {
    return one->candidate && !one->is_behind;
}

/* The fastest of those still running, or else of those left behind; NULL if all dropped out. */
static runner *leader(race *field) {
    runner *best = NULL;
    for (runner *one = field->runners; one < field->runners + field->count; one++) {
        if (one->candidate && (!best || one->is_behind < best->is_behind ||
                               (one->is_behind == best->is_behind &&
                                one->candidate->launch_us < best->candidate->launch_us))) {
            best = one;
        }
    }
    return best;
}

/* Returns how many go on. */
static size_t cut(race *field, double margin, double slack_us) {
    const runner *best = leader(field);
    size_t left = 0;
    for (runner *one = field->runners; best && one < field->runners + field->count; one++) {
        if (is_running(one)) {
            one->is_behind =
                one->candidate->launch_us > margin * best->candidate->launch_us + slack_us;
            left += !one->is_behind;
        }
    }
    return left;
}

/* All get the leader's schedule, so that a sample's fixed cost favours none. */
static void line_up(race *field) {
    const wg_rotation rotation = wg_session_rotation(field->session, field->row->operands);
    const wg_sample_schedule schedule =
        wg_schedule_for(WG_FOR_AUTOTUNING, rotation, leader(field)->candidate->launch_us);
    for (size_t i = 0; i < field->count && !is_void(field); i++) {
        runner *one = &field->runners[i];
        wg_reason why = {{0}};
        const wg_status status =
            is_running(one) ? wg_candidate_capture(one->candidate, schedule, &why) : WG_OK;
        if (status != WG_OK) {
            drop_out(field, one, one->candidate->config.name, status, &why);
        }
    }
}

static void run_lap(race *field, runner *one) {
    wg_reason why = {{0}};
    wg_timing timing;
    wg_work_on(field->session, field->row->index);
    const wg_status status = wg_sample_rested(field->session, one->candidate, &timing, &why);
    if (status != WG_OK) {
        drop_out(field, one, one->candidate->config.name, status, &why);
        return;
    }
    field->spent_us += timing.cost_us;
    one->times_us[one->rounds++] = timing.launch_us;
    const double median = wg_median(one->times_us, one->rounds).median;
    /* Noise only adds time, and of two samples the median is half noise. */
    one->candidate->launch_us = one->rounds > 2 ? median : one->times_us[0];
}

static void run_round(race *field) {
    size_t order[WG_MAX_CONFIGS];
    wg_shuffle(field->session, order, field->count);
    for (size_t i = 0; i < field->count && !is_void(field); i++) {
        if (is_running(&field->runners[order[i]])) {
            run_lap(field, &field->runners[order[i]]);
        }
    }
}

static void run_heats(race *field) {
    if (is_void(field) || cut(field, LONE_MARGIN, LONE_SLACK_US) < 2) {
        return;
    }
    line_up(field);
    size_t rounds = 0;
    for (size_t heat = 0; heat < WG_COUNT(HEATS); heat++) {
        for (; rounds < HEATS[heat].rounds; rounds++) {
            run_round(field);
        }
        if (cut(field, HEATS[heat].margin, 0) < 2 || (heat > 0 && field->spent_us > RACE_US)) {
            return;
        }
    }
}

/* Captures what will be timed, and verifies it. */
static wg_status qualify(race *field, wg_candidate *candidate, wg_reason *why) {
    const wg_settings *settings = field->session->settings;
    const wg_purpose purpose = settings->mode == WG_SUSTAINED ? WG_FOR_SUSTAINED : WG_FOR_BURST;
    const wg_rotation rotation = wg_session_rotation(field->session, candidate->operands);
    const wg_sample_schedule schedule =
        settings->profile ? (wg_sample_schedule){.timed = 1}
                          : wg_schedule_for(purpose, rotation, candidate->launch_us);
    wg_work_on(field->session, field->row->index);
    wg_status status = wg_candidate_allocate(candidate, why);
    if (status == WG_OK) {
        status = wg_candidate_capture(candidate, schedule, why);
    }
    if (status == WG_OK) {
        wg_mismatches findings = {0};
        status = wg_candidate_verify(candidate, &findings, why);
        field->row->result->error =
            findings.error > 0 || status == WG_OK ? findings.error : (double)NAN;
    }
    return status;
}

/* The losers' workspaces go back to the arena, and the winner takes a new one at `mark`. */
static wg_candidate *crown(race *field, wg_mark mark) {
    for (runner *best = leader(field); best && !is_void(field); best = leader(field)) {
        wg_candidate *candidate = best->candidate;
        wg_reason why = {{0}};
        field->session->backend->arena.top = mark;
        const wg_status status = qualify(field, candidate, &why);
        if (status == WG_OK) {
            best->candidate = NULL;
            return candidate;
        }
        drop_out(field, best, candidate->config.name, status, &why);
    }
    field->session->backend->arena.top = mark;
    return NULL;
}

void wg_autotune(wg_session *session, wg_row *row, const wg_config *configs, size_t count) {
    const wg_mark mark = session->backend->arena.top;
    race field = {.session = session, .row = row, .count = count};
    for (size_t i = 0; i < count && !is_void(&field); i++) {
        enter(&field, &field.runners[i], &configs[i]);
    }
    run_heats(&field);
    for (size_t i = 0; i < count; i++) {
        const wg_candidate *candidate = field.runners[i].candidate;
        if (candidate) {
            announce(&field, candidate->config.name, candidate->launch_us, NULL);
        }
    }
    row->candidate = crown(&field, mark);
    for (size_t i = 0; i < count; i++) {
        wg_candidate_destroy(field.runners[i].candidate);
    }
    if (!row->candidate) {
        wg_row_drop(row, field.worst == WG_OK ? WG_FAILED : field.worst, field.why);
        return;
    }
    wg_row_describe(row, row->candidate);
    if (field.worst == WG_WRONG) {
        wg_row_note(row, "passed over a wrong configuration, %s", field.why);
    }
}
