/* Claims about how threads reach memory. */
#include "bench/analysis/claims/claims.h"

#include <math.h>
#include <string.h>

#define OURS "variant", "auto"

static const double NEAR_THE_BEST = 0.9;
/* What the loads in flight must do to a ratio for it to depend on them. */
static const double CLEAR_CHANGE = 1.1;

static wg_estimate exact(double ratio) {
    return (wg_estimate){ratio, ratio, ratio};
}

/* As counted, or else as predicted. */
static double sectors_of(const wg_record *row) {
    const double counted = wg_record_number(row, "sectors_per_request");
    return counted > 0 ? counted : wg_record_number(row, "predicted_sectors");
}

static wg_estimate dram_bytes_over(const wg_record *row, const wg_record *other) {
    return exact(wg_record_number(row, "dram_bytes") / wg_record_number(other, "dram_bytes"));
}

static wg_label complex_label(const wg_record *row) {
    return wg_record_label(row, "{pattern}, {dtype}{loads?, loads in flight #}");
}

/* Whether the two forms of a pattern compare otherwise with few loads in flight than with many. */
static bool changes_with_loads(const wg_reported_run *run) {
    const wg_grouping forms = {"memory", "loads", "form",
                               .where = {{OURS}, {"pattern", "chirp double"}, {"dtype", "fp32"}}};
    bool changes = false;
    for (wg_groups group = wg_group_rows(run, &forms); wg_next_group(&group);) {
        double least_high = HUGE_VAL, most_low = 0;
        for (const wg_member *wide = group.members; wide < group.members + group.count; wide++) {
            for (const wg_member *narrow = group.members; narrow < group.members + group.count;
                 narrow++) {
                if (wide->value > 0 && narrow->value == wide->value &&
                    wg_record_is(wide->row, "form", "word") &&
                    wg_is_listed("shuffle half", wg_record_text(narrow->row, "form"))) {
                    const wg_estimate ratio = wg_time_over(wide->row, narrow->row);
                    least_high = fmin(least_high, ratio.high);
                    most_low = fmax(most_low, ratio.low);
                }
            }
        }
        changes |= most_low >= CLEAR_CHANGE * least_high;
    }
    return changes;
}

static void gather_wide_word(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping forms = {"memory", "form", .where = {{OURS}, {"pattern", "chirp double"}}};
    for (wg_groups group = wg_group_rows(run, &forms); wg_next_group(&group);) {
        const bool is_chirp = wg_record_is(group.first, "pattern", "chirp");
        const wg_record *wide = wg_member_with(&group, "form", "word");
        const wg_record *narrow = wg_member_with(&group, "form", is_chirp ? "shuffle" : "half");
        if (!wide || !narrow) {
            continue;
        }
        const wg_label label = complex_label(wide);
        const bool counts = wg_record_is(wide, "dtype", "fp32");
        const double sectors = sectors_of(wide) / sectors_of(narrow);
        wg_add_evidence(finding, 0, label, wg_time_over(wide, narrow), counts);
        wg_add_evidence(finding, 1, label, exact(sectors), counts);
        wg_add_evidence(finding, 2, label, dram_bytes_over(wide, narrow), counts);
        if (counts && sectors > 0) {
            finding->tests[1].detail =
                wg_format_label("%.3g against %.3g", sectors_of(wide), sectors_of(narrow));
        }
    }
    finding->tests[0].is_split = changes_with_loads(run);
    wg_add_remark(finding, "In fp32 that is 8 bytes against 4; in fp64, 16 against 8.");
}

const wg_claim wg_claim_wide_word = {
    .id = "wide-word",
    .statement = "8 bytes a thread coalesces worse than 4 bytes with a warp shuffle",
    .quoted = "No difference was seen on a GTX 1050 or a Titan Xp",
    .tests = {{"Time with a whole complex number per thread, relative to half of one",
               "8 bytes a thread take # the time of 4", .at_least = WG_ANY_GAIN,
               .varies = "the bytes in flight", .statement = "8-byte loads against 4-byte"},
              {"Sectors per request, likewise", ", with # the sectors per request",
               .statement = "sectors per request", .role = WG_CONTEXT},
              {"DRAM bytes, likewise", ", and # the DRAM bytes", .statement = "DRAM bytes",
               .role = WG_CONTEXT}},
    .gather = gather_wide_word,
    .needs = "the fp32 chirp in the forms word and shuffle",
    .commands = "warpgauge-memory --suite standard --sweep chirp,double",
    .chart = "memory-complex",
    .question = "Are 8-byte loads slower than coalesced 4-byte ones?",
    .mechanism = "Either way a warp uses every byte of the sectors that it fetches. A wider load "
                 "only puts more bytes in flight.",
    .advice = "Keep enough bytes in flight, with wider loads or more of them, and time both forms.",
    .advice_if_false = "Load whole values. More transactions per request is no sign of waste.",
    .concept = "Bytes in flight",
};

static void remark_on_forms(wg_finding *finding, const wg_groups *group) {
    const char *separator = "Sectors per request in the fp32 chirp: ";
    for (const char *const *form = (const char *[]){"word", "scalars", "shuffle", NULL}; *form;
         form++) {
        const wg_record *row = wg_member_with(group, "form", *form);
        if (row && sectors_of(row) > 0) {
            const double megabytes = wg_record_number(row, "dram_bytes") / 1e6;
            wg_add_remark(finding, "%s%s %.3g%s", separator, *form, sectors_of(row),
                          megabytes > 0
                              ? wg_format_label(" (%.0f MB of DRAM traffic)", megabytes).text
                              : " (predicted)");
            separator = ", ";
        }
    }
    wg_add_remark(finding, "%s", *separator == ',' ? "." : "");
}

/* Two scalar loads of a complex number each use half of their sectors, as does a stride of 2. */
static void gather_uncoalesced_warning(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping forms = {"memory", "form", .where = {{OURS}, {"pattern", "chirp double"}}};
    for (wg_groups group = wg_group_rows(run, &forms); wg_next_group(&group);) {
        const wg_record *scalars = wg_member_with(&group, "form", "scalars");
        const wg_record *word = wg_member_with(&group, "form", "word");
        if (!scalars || !word) {
            continue;
        }
        wg_add_evidence(finding, 0, complex_label(word), wg_time_over(scalars, word), true);
        wg_add_evidence(finding, 1, complex_label(word), dram_bytes_over(scalars, word), true);
        if (!*finding->remark && wg_record_is(word, "pattern", "chirp") &&
            wg_record_is(word, "dtype", "fp32")) {
            remark_on_forms(finding, &group);
        }
    }
    const wg_grouping strides = {"memory", "stride", .where = {{OURS}, {"pattern", "stride"}}};
    for (wg_groups group = wg_group_rows(run, &strides); wg_next_group(&group);) {
        const wg_record *sparse = wg_member_at(&group, 2), *dense = wg_member_at(&group, 1);
        if (sparse && dense) {
            wg_add_evidence(finding, 2, wg_record_label(sparse, "{bytes:size}"),
                            wg_cost_over(sparse, dense, "work_bytes"), true);
        }
    }
}

const wg_claim wg_claim_uncoalesced_warning = {
    .id = "uncoalesced-warning",
    .statement = "A profiler's warning of uncoalesced loads means lost bandwidth",
    .tests = {{"Time with a complex number loaded as two scalars, relative to one word",
               "loads that use half of their sectors, and leave the rest to the next, take # the "
               "time of coalesced ones",
               .at_least = WG_ANY_GAIN, .varies = "the type and the loads in flight",
               .statement = "two scalars against one word"},
              {"DRAM bytes, likewise", ", with # the DRAM bytes", .statement = "DRAM bytes",
               .role = WG_CONTEXT},
              {"Time per useful byte at a stride of 2, relative to 1",
               "where no load uses the rest, as at a stride of 2, they take #",
               .statement = "a stride of 2", .role = WG_CONTEXT}},
    .gather = gather_uncoalesced_warning,
    .needs = "the chirp in the forms word and scalars",
    .commands = "warpgauge-memory --suite standard --sweep chirp,stride",
    .chart = "memory-complex",
    .question = "Does the profiler's warning cost me anything?",
    .mechanism = "The profiler counts the sectors of each request at L1. Those that the next "
                 "request uses hit in cache, and only those that none uses add DRAM traffic.",
    .advice = "Load neighbouring values as one aligned word.",
    .advice_if_false = "Act on the warning only if DRAM bytes exceed the bytes that you use.",
    .concept = "Sectors",
};

static void gather_array_of_structures(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping layouts = {"memory", "form", .where = {{OURS}, {"pattern", "fields"}}};
    for (wg_groups group = wg_group_rows(run, &layouts); wg_next_group(&group);) {
        const wg_record *aos = wg_member_with(&group, "form", "aos");
        const wg_record *soa = wg_member_with(&group, "form", "soa");
        const wg_record *staged = wg_member_with(&group, "form", "staged");
        const double fields = wg_record_number(group.first, "fields");
        const double used = wg_record_number(group.first, "used_fields");
        if (!aos || !soa || fields < 2) {
            continue;
        }
        if (used > 0 && used < fields) {
            const wg_label label = wg_format_label("%.0f of %.0f fields", used, fields);
            wg_add_evidence(finding, 1, label, wg_time_over(aos, soa), 2 * used <= fields);
            wg_add_evidence(finding, 2, label, dram_bytes_over(aos, soa), 2 * used <= fields);
            continue;
        }
        const wg_label label = wg_format_label("%.0f fields", fields);
        wg_add_evidence(finding, 0, label, wg_time_over(aos, soa), true);
        if (staged) {
            wg_add_evidence(finding, 3, label, wg_time_over(staged, soa), true);
        }
    }
}

const wg_claim wg_claim_array_of_structures = {
    .id = "array-of-structures",
    .statement = "An array of structures is slower than a structure of arrays",
    .tests = {{"Time to update every field of an array of structures, relative to a structure of "
               "arrays",
               "updating every field takes # the time of a structure of arrays",
               .at_least = WG_ANY_GAIN, .varies = "the number of fields",
               .statement = "every field used",
               .advice_if_false = "Split off the fields that a kernel does not use."},
              {"The same, for half of the fields or fewer",
               "updating half of the fields or fewer takes #", .at_least = WG_ANY_GAIN,
               .statement = "few fields used", .role = WG_OPTIONAL},
              {"DRAM bytes, likewise", ", with # the DRAM bytes", .statement = "their DRAM bytes",
               .role = WG_CONTEXT},
              {"Time to update every field, staged in shared memory, likewise",
               "every field, staged in shared memory, takes #", .statement = "staged",
               .role = WG_CONTEXT}},
    .gather = gather_array_of_structures,
    .needs = "the pattern fields in the forms aos and soa, with every field used",
    .commands = "warpgauge-memory --suite standard --sweep fields,used-fields",
    .chart = "memory-ladder",
    .question = "Is an array of structures slower?",
    .mechanism = "A warp's access to one field touches the sectors of all the others. Caches "
                 "recover some of that if those fields are used too, and nothing if they are not.",
    .advice = "Split off the fields that a kernel does not use, and stage the rest through shared "
              "memory.",
    .advice_if_false = "Keep the layout that suits your code.",
    .concept = "Sectors",
    .parts_differ_in = "how many of the fields are used",
};

/* The greatest common divisor of the stride and the 32 banks. */
static int conflict_ways(const wg_member *member) {
    return 1 << __builtin_ctzll((unsigned long long)member->value | 32);
}

static void gather_bank_conflict(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping strides = {"memory", "stride", .where = {{OURS}, {"pattern", "banks"}}};
    for (wg_groups group = wg_group_rows(run, &strides); wg_next_group(&group);) {
        const wg_member *with_ways[33] = {0};
        int most_ways = 1;
        for (size_t i = group.count; i-- > 0;) {
            const int ways = conflict_ways(&group.members[i]);
            with_ways[ways] = &group.members[i];
            most_ways = ways > most_ways ? ways : most_ways;
        }
        for (int ways = 2; with_ways[1] && ways <= most_ways; ways *= 2) {
            if (!with_ways[ways]) {
                continue;
            }
            const wg_record *row = with_ways[ways]->row;
            const wg_estimate ratio = wg_time_over(row, with_ways[1]->row);
            const double conflicts = wg_record_value(row, "bank_conflicts*128/bytes");
            const wg_label label = wg_format_label(
                "%d-way%s", ways,
                conflicts >= 0
                    ? wg_format_label(", %.3g conflicts counted per read", conflicts).text
                    : "");
            wg_add_evidence(finding, 0, label, ratio, ways == most_ways);
            if (ways == most_ways) {
                finding->tests[0].detail = label;
            } else if (ways == 2) {
                wg_add_evidence(finding, 1, label, ratio, true);
            }
        }
    }
    const wg_grouping tiles = {"memory", "form", .where = {{OURS}, {"pattern", "transpose"}}};
    for (wg_groups group = wg_group_rows(run, &tiles); wg_next_group(&group);) {
        const wg_record *shared = wg_member_with(&group, "form", "shared");
        const wg_record *padded = wg_member_with(&group, "form", "padded");
        if (shared && padded) {
            wg_add_evidence(finding, 2, wg_record_label(shared, "rows of {row_length}"),
                            wg_time_over(shared, padded), true);
        }
    }
}

const wg_claim wg_claim_bank_conflict = {
    .id = "bank-conflict",
    .statement = "Bank conflicts slow shared memory",
    .quoted = "An n-way conflict takes n times as long",
    .tests = {{"Time of shared-memory reads with a conflict, relative to those without",
               "reads with the worst conflict take # the time of those with none",
               .at_least = WG_ANY_GAIN, .statement = "the worst conflict"},
              {"The same, for a 2-way conflict", "a 2-way conflict takes #",
               .statement = "a 2-way conflict", .role = WG_CONTEXT},
              {"Time of a transpose through shared memory, relative to a padded one",
               "a whole transpose takes # without padding", .statement = "a transpose",
               .role = WG_CONTEXT}},
    .gather = gather_bank_conflict,
    .needs = "the pattern banks at an odd and an even stride",
    .commands = "warpgauge-memory --suite standard --sweep banks,transpose",
    .chart = "memory-banks",
    .question = "What does a bank conflict cost?",
    .mechanism = "Shared memory has 32 banks, and serves lanes that want different words of one "
                 "bank in turn. A kernel pays for that once it outlasts its DRAM traffic.",
    .advice = "Pad the rows of a tile to an odd length, or swizzle them.",
    .advice_if_false = "Leave the layout of shared memory as it is.",
    .yes = "Shared-memory bandwidth",
    .no = "Nothing",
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
                      " Half of a copy's bytes are loads, and at the idle latency of %.0f ns "
                      "Little's law asks for at least %.1f KiB of them.",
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

/* Only sustained rows last long enough for the card's energy counter. */
static void remark_on_energy(const wg_reported_run *run, wg_finding *finding) {
    enum { MOST_ROWS = 6 };
    size_t named = 0;
    for (const wg_record *row = run->results.rows;
         row < run->results.rows + run->results.row_count && named < MOST_ROWS; row++) {
        const double energy = wg_record_number(row, "pj_per_byte");
        if (row->is_ok && strcmp(row->family, "memory") == 0 && energy > 0) {
            wg_add_remark(finding, "%s%s pJ (%s)",
                          named++ ? ", " : "Energy of the whole card per useful byte: ",
                          wg_figure_text(energy).text, wg_record_label(row, "{name}").text);
        }
    }
    wg_add_remark(finding, "%s", named ? "." : "");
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
    remark_on_energy(run, finding);
}

const wg_claim wg_claim_scatter = {
    .id = "scatter",
    .statement = "Shuffled addresses waste bandwidth",
    .tests = {{"Time per useful byte with the widest shuffle, relative to the narrowest",
               "the widest shuffle takes # the time of the narrowest", .at_least = WG_ANY_GAIN}},
    .gather = gather_scatter,
    .needs = "a gather or a scatter at two or more windows",
    .commands = "warpgauge-memory --suite standard --sweep gather,scatter,stride,offset,energy",
    .chart = "memory-stride",
    .question = "Do scattered addresses waste bandwidth?",
    .mechanism = "Memory moves in 32-byte sectors, and a scattered access uses only part of each.",
    .advice = "Sort or block the indices, so that a warp's addresses stay close.",
    .advice_if_false = "Leave the order of the accesses as it is.",
    .concept = "Sectors",
};
