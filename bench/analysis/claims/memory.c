/* Claims about how threads reach memory. */
#include "bench/analysis/claims/claims.h"

#include <math.h>

#define OURS "variant", "auto"

static const double NEAR_THE_BEST = 0.9;

static void gather_wide_word(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping forms = {"memory", "form", .where = {{OURS}, {"pattern", "chirp double"}}};
    for (wg_groups group = wg_group_rows(run, &forms); wg_next_group(&group);) {
        const bool is_chirp = wg_record_is(group.first, "pattern", "chirp");
        const wg_record *wide = wg_member_with(&group, "form", "word");
        const wg_record *narrow = wg_member_with(&group, "form", is_chirp ? "shuffle" : "half");
        if (wide && narrow) {
            wg_add_evidence(finding, 0,
                            wg_record_label(wide, "{pattern}, {dtype}{loads?, loads in flight #}"),
                            wg_time_over(wide, narrow), wg_record_is(wide, "dtype", "fp32"));
        }
    }
    wg_add_remark(finding, "In fp32 that is 8 bytes against 4; in fp64, 16 against 8.");
}

const wg_claim wg_claim_wide_word = {
    .id = "wide-word",
    .statement = "8 bytes a thread coalesces worse than 4 bytes with a warp shuffle",
    .quoted = "No difference was seen on a GTX 1050 or a Titan Xp",
    .tests = {{"Time with a whole complex number per thread, relative to half of one",
               "8 bytes a thread take # the time of 4", .at_least = WG_ANY_GAIN,
               .varies = "the bytes in flight"}},
    .gather = gather_wide_word,
    .needs = "the fp32 chirp in the forms word and shuffle",
    .commands = "warpgauge-memory --suite standard --sweep chirp,double",
    .chart = "memory-complex",
    .question = "Are 8-byte loads slower than coalesced 4-byte ones?",
    .mechanism = "Either way a warp uses every byte of the sectors that it fetches. A wider load "
                 "only puts more "
                 "bytes in flight.",
    .advice = "Load 4 bytes a thread, and exchange the halves with a shuffle.",
    .advice_if_false = "Load whole values. More transactions per request is no sign of waste.",
    .concept = "Sectors",
};

static bool is_occupancy_case(const wg_record *row) {
    return row->is_ok && wg_record_is(row, "pattern", "copy") &&
           wg_record_value(row, "word*loads*threads") > 0;
}

/* A copy reads half of the bytes that it moves, and only reads wait. */
static void remark_on_littles_law(const wg_reported_run *run, wg_finding *finding) {
    double best_gbps = 0, latency_us = 0, enough = HUGE_VAL;
    const wg_record *end = run->results.rows + run->results.row_count;
    for (const wg_record *row = run->results.rows; row < end; row++) {
        if (is_occupancy_case(row)) {
            best_gbps = fmax(best_gbps, wg_record_number(row, "gbps"));
        } else if (wg_record_is(row, "pattern", "chase") &&
                   wg_record_number(row, "bytes") >
                       2 * wg_results_figure(&run->results, "l2_bytes")) {
            latency_us = fmax(latency_us, wg_record_number(row, "item_us"));
        }
    }
    for (const wg_record *row = run->results.rows; row < end; row++) {
        if (is_occupancy_case(row) && wg_record_number(row, "gbps") >= NEAR_THE_BEST * best_gbps) {
            enough = fmin(enough, wg_record_value(row, "word*loads*threads"));
        }
    }
    const double sms = wg_results_figure(&run->results, "sm_count");
    if (isfinite(enough)) {
        wg_add_remark(
            finding,
            "The fewest bytes in flight that reach %.0f%% of the best rate are %.3g KiB per SM.",
            100 * NEAR_THE_BEST, enough / 1024);
    }
    if (isfinite(enough) && latency_us > 0 && sms > 0) {
        wg_add_remark(finding,
                      " At the idle latency of %.0f ns, Little's law asks for at least %.1f KiB.",
                      1000 * latency_us, 1000 * best_gbps / 2 * latency_us / sms / 1024);
    }
}

static void gather_latency_bound(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"memory", "threads", .where = {{OURS}, {"pattern", "copy"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_member *fewest = &group.members[group.count > 1 && group.members->value == 0];
        if (fewest->value > 0 && fewest->row != group.last) {
            wg_add_evidence(
                finding, 0,
                wg_format_label("%s, %.0f against %.0f threads",
                                wg_record_label(group.last, "{word} bytes x {loads}").text,
                                fewest->value, wg_record_number(group.last, "threads")),
                wg_time_over(fewest->row, group.last), true);
        }
    }
    remark_on_littles_law(run, finding);
}

const wg_claim wg_claim_latency_bound = {
    .id = "latency-bound",
    .statement = "Memory stalls come from too few bytes in flight",
    .tests = {{"Time of a copy with the fewest threads per SM, relative to the most",
               "a copy with the fewest threads takes # the time with the most",
               .at_least = WG_ANY_GAIN}},
    .gather = gather_latency_bound,
    .needs = "a copy at two or more counts of threads per SM",
    .commands = "warpgauge-memory --suite standard --sweep occupancy,word,latency",
    .chart = "memory-occupancy",
    .question = "Does a memory-bound kernel slow down with few threads?",
    .mechanism = "By Little's law, bandwidth is the bytes in flight over the latency.",
    .advice = "Put more bytes in flight: more threads, wider loads, or several loads before the "
              "first use.",
    .advice_if_false = "Look elsewhere than at occupancy.",
    .concept = "Bytes in flight",
};

/* The largest offset may well be an aligned one. */
static const wg_record *slowest_beyond_first(const wg_groups *group) {
    const wg_record *slowest = group->last;
    for (size_t i = 1; i < group->count; i++) {
        if (wg_cost_over(group->members[i].row, slowest, "work_bytes").median > 1) {
            slowest = group->members[i].row;
        }
    }
    return slowest;
}

static void gather_scatter(const wg_reported_run *run, wg_finding *finding) {
    static const struct {
        const char *patterns, *axis;
        bool is_shuffled;
    } SWEEPS[] = {{"gather scatter", "window", true},
                  {"stride", "stride", false},
                  {"offset", "offset", false}};
    for (size_t i = 0; i < WG_COUNT(SWEEPS); i++) {
        const char *axis = SWEEPS[i].axis;
        const wg_grouping sweeps = {"memory", axis,
                                    .where = {{OURS}, {"pattern", SWEEPS[i].patterns}}};
        for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
            if (group.count < 2) {
                continue;
            }
            /* A window of 0 is the whole array. */
            const bool has_whole = SWEEPS[i].is_shuffled && group.members->value == 0;
            const wg_record *ordered = group.members[has_whole].row;
            const wg_record *widest = has_whole ? group.first : group.last;
            const wg_record *spread = SWEEPS[i].is_shuffled ? widest : slowest_beyond_first(&group);
            wg_add_evidence(
                finding, 0,
                wg_format_label("%s%s%s %.0f against %.0f",
                                SWEEPS[i].is_shuffled ? wg_record_text(ordered, "pattern") : "",
                                SWEEPS[i].is_shuffled ? ", " : "", axis,
                                wg_record_number(spread, axis), wg_record_number(ordered, axis)),
                wg_cost_over(spread, ordered, "work_bytes"), SWEEPS[i].is_shuffled);
        }
    }
}

const wg_claim wg_claim_scatter = {
    .id = "scatter",
    .statement = "Shuffled addresses waste bandwidth",
    .tests = {{"Time per useful byte with the widest shuffle, relative to the narrowest",
               "the widest shuffle takes # the time of the narrowest", .at_least = WG_ANY_GAIN}},
    .gather = gather_scatter,
    .needs = "a gather or a scatter at two or more windows",
    .commands = "warpgauge-memory --suite standard --sweep gather,scatter,stride,offset",
    .chart = "memory-stride",
    .question = "Do scattered addresses waste bandwidth?",
    .mechanism = "Memory moves in 32-byte sectors, and a scattered access uses only part of each.",
    .advice = "Sort or block the indices, so that a warp's addresses stay close.",
    .advice_if_false = "Leave the order of the accesses as it is.",
    .concept = "Sectors",
};
