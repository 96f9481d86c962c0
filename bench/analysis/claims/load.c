/* Claims about a server under load, from the load table. */
#include "bench/analysis/claims/claims.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <string.h>

#define LOAD(suite, sweep) "warpgauge-load --suite " suite " --sweep " sweep
#define SERVER "{model}, batch {batch}"

/* A shorter soak may show decay, but cannot rule it out. */
static const double LONG_SOAK_S = 300;
/* Of the capacity. Below it few requests queue. */
static const double LEAST_LOAD_PCT = 50;

static wg_estimate figure_of(const wg_record *row, const char *column) {
    return wg_stated_ratio(row, column);
}

static wg_estimate without_interval(wg_estimate ratio) {
    return (wg_estimate){ratio.median, (double)NAN, (double)NAN};
}

static wg_estimate figure_over(const wg_record *row, const wg_record *other, const char *column) {
    return wg_quotient(figure_of(row, column), figure_of(other, column));
}

static bool is_test(const wg_record *row, const char *tests) {
    return row->is_ok && strcmp(row->family, "load") == 0 &&
           wg_is_listed(tests, wg_record_text(row, "test"));
}

/* ---- gpu-util ---- */

static void gather_gpu_util(const wg_reported_run *run, wg_finding *finding) {
    wg_explain_unmeasured(finding, run, "load", (wg_condition){"test", "util"});
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (!is_test(row, "util") || wg_record_is(row, "tenant", "pcie")) {
            continue;
        }
        const wg_estimate util_pct = figure_of(row, "util_pct");
        const double roof_pct = wg_record_number(row, "roof_pct");
        const wg_label subject = wg_record_label(row, "{config}");
        wg_add_evidence(finding, 0, subject, wg_scaled(util_pct, 1 / roof_pct),
                        wg_record_is(row, "tenant", "one-block"));
        if (wg_record_is(row, "tenant", "one-block")) {
            wg_add_evidence(finding, 1, subject, util_pct, true);
            finding->tests->detail = wg_format_label("%.1f%%", roof_pct);
        }
        if (isnan(util_pct.median)) {
            finding->why_unmeasured = wg_format_label("NVML gave no utilisation, as under MIG.");
        } else if (roof_pct > 0) {
            wg_add_remark(finding, "For %s, NVML reads %.0f%% at %.1f%% of the roofline. ",
                          subject.text, util_pct.median, roof_pct);
        }
    }
}

const wg_claim wg_claim_gpu_util = {
    .id = "gpu-util",
    .statement = "100% \"GPU-Util\" does not mean a busy GPU",
    .tests = {{"NVML's utilisation under one block, relative to the share of the roofline that its "
               "SM has",
               "for a kernel of one block it reads # the share of SMs in use", .at_least = 2,
               .statement = "it overstates the load"},
              {"NVML's utilisation under one block", ", namely #", .at_least = 90,
               .statement = "it reads near 100%", .unit = "%", .is_count = true}},
    .falls_with_any_part = true,
    .gather = gather_gpu_util,
    .needs = "the util test of one block, with NVML's reading",
    .commands = LOAD("standard", "util"),
    .chart = "load-util",
    .question = "Can nvidia-smi show 100% on an almost idle GPU?",
    .mechanism = "GPU-Util is the share of time in which any kernel runs, however few SMs it uses.",
    .advice = "Judge a GPU by its FLOP/s and bandwidth against the roofline.",
    .advice_if_false = "Even so, only FLOP/s and bandwidth show how much of the card is used.",
    .concept = "The roofline",
};

/* ---- tail ---- */

static void add_tail(wg_finding *finding, const wg_record *row) {
    const wg_estimate p99_us = figure_of(row, "p99_us");
    const double mean_us = wg_record_number(row, "mean_us");
    const double late_us = wg_record_number(row, "late_us");
    const bool is_paced =
        wg_record_is(row, "arrivals", "poisson") && wg_record_is(row, "rate", "0");
    const bool is_light = is_paced && wg_record_number(row, "load_pct") < LEAST_LOAD_PCT;
    /* The host's own delays then make much of the tail. */
    const bool is_late = late_us > p99_us.median / 2;
    const wg_label label = wg_record_label(row, is_paced ? SERVER ", {test} at {load_pct}% load"
                                                         : SERVER ", {arrivals}{rate? at #/s}");
    const wg_estimate ratio = wg_scaled(p99_us, 1 / mean_us);
    wg_add_evidence(finding, 0, label, is_late ? without_interval(ratio) : ratio, !is_light);
    if (isnan(p99_us.median)) {
        finding->why_unmeasured =
            wg_format_label("It served too few requests for P99, which takes 1,000.");
    } else if (is_late && !is_light && !*finding->remark) {
        wg_add_remark(finding,
                      "A row decides nothing if the host made most of its tail: for %s, the "
                      "generator was %.0f us late in a P99 of %.0f us. ",
                      label.text, late_us, p99_us.median);
    }
}

static void gather_tail(const wg_reported_run *run, wg_finding *finding) {
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (is_test(row, "serve soak") && wg_record_is(row, "tenant", "none") &&
            wg_record_is(row, "fallback", "0") && wg_record_is(row, "fail_ms", "0")) {
            add_tail(finding, row);
        }
    }
    const wg_grouping ramps = {"load", "batch", .where = {{"test", "ramp"}}};
    for (wg_groups group = wg_group_rows(run, &ramps); wg_next_group(&group);) {
        for (size_t i = 1; i < group.count && group.members->value == 1; i++) {
            const wg_record *batched = group.members[i].row;
            wg_add_evidence(finding, 1, wg_record_label(batched, SERVER ", streams {streams}"),
                            figure_over(batched, group.first, "knee_per_s"), true);
        }
    }
    wg_explain_unmeasured(finding, run, "load", (wg_condition){"test", "serve ramp"});
}

const wg_claim wg_claim_tail = {
    .id = "tail",
    .statement = "The mean hides the tail, and dynamic batching moves the knee",
    .quoted = "Poisson arrivals, a tenth of them extreme",
    .tests = {{"P99 under load, relative to the mean latency", "P99 is # the mean", .at_least = 2,
               .statement = "the mean hides the tail",
               .advice_if_false =
                   "Batch dynamically. At this load, the mean describes the server well enough."},
              {"The rate at the knee with batching, relative to without",
               "batching serves # the rate before the knee", .at_least = WG_CLEAR_GAIN,
               .statement = "batching moves the knee",
               .advice_if_false = "Set objectives on P99, and expect little from batching.",
               .role = WG_REQUIRED_TO_HOLD}},
    .gather = gather_tail,
    .needs = "a server's P99 under load, and ramps with and without batching",
    .commands = LOAD("standard", "tail"),
    .chart = "load-tail",
    .question = "Does mean latency hide the tail, and does dynamic batching help?",
    .mechanism = "Requests that arrive together queue, and a batch serves them in one pass.",
    .advice = "Set objectives on P99, and batch dynamically.",
    .advice_if_false = "The mean describes this server well enough.",
};

/* ---- co-tenant ---- */

static void add_tenant(wg_finding *finding, size_t part, const wg_groups *group,
                       const char *tenant) {
    const wg_record *alone = wg_member_with(group, "tenant", "none");
    const wg_record *beside = wg_member_with(group, "tenant", tenant);
    if (!alone || !beside) {
        return;
    }
    wg_add_evidence(finding, part, wg_record_label(beside, "beside {config}"),
                    wg_time_over(beside, alone), true);
    wg_add_evidence(finding, part, wg_record_label(beside, "P99 beside {config}"),
                    figure_over(beside, alone, "p99_us"), false);
    if (wg_record_number(beside, "dropped") > 0) {
        wg_add_remark(
            finding,
            "Beside the %s tenant the server dropped %.0f requests, so the queue's length "
            "capped its latency. ",
            tenant, wg_record_number(beside, "dropped"));
    }
}

static void gather_co_tenant(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping servers = {"load", "tenant", .where = {{"test", "serve soak"}}};
    for (wg_groups group = wg_group_rows(run, &servers); wg_next_group(&group);) {
        add_tenant(finding, 0, &group, "compute");
        add_tenant(finding, 0, &group, "memory");
        add_tenant(finding, 1, &group, "pcie");
        add_tenant(finding, 2, &group, "process");
    }
    wg_explain_unmeasured(finding, run, "load", servers.where[0]);
}

const wg_claim wg_claim_co_tenant = {
    .id = "co-tenant",
    .statement = "A neighbour on the card or the PCIe link hurts latency",
    .tests = {{"The median latency beside a compute or memory hog in the same process, relative to "
               "alone",
               "# beside a busy stream", .at_least = WG_ANY_GAIN, .statement = "another stream"},
              {"The median latency beside a copy hog, relative to alone", "# beside PCIe copies",
               .at_least = WG_ANY_GAIN, .statement = "on the link"},
              {"The median latency beside a compute hog in another process, relative to alone",
               "# beside another process", .at_least = WG_ANY_GAIN, .statement = "another process",
               .role = WG_OPTIONAL}},
    .gather = gather_co_tenant,
    .needs = "one load, served with and without a tenant",
    .commands = LOAD("standard", "tenant"),
    .chart = "load-tenant",
    .question = "Does sharing the GPU or its PCIe link hurt latency?",
    .mechanism = "Another stream's blocks hold SMs until they end, copies queue on one link, and "
                 "another process takes the whole card for a time slice.",
    .advice = "Give a latency-critical server its own GPU or MIG slice.",
    .advice_if_false = "Sharing is safe at this load.",
    .lead = "the median latency is ",
    .parts_differ_in = "what is shared",
};

/* ---- decay ---- */

static wg_estimate growth_of(wg_estimate pct) {
    return (wg_estimate){1 + pct.median / 100, 1 + pct.low / 100, 1 + pct.high / 100};
}

static wg_estimate exactly(double value) {
    return (wg_estimate){value, value, value};
}

/* Returns its length in seconds. */
static double add_soak(wg_finding *finding, const wg_record *row) {
    /* A file of arrivals has a length that the row does not tell. */
    const bool is_drawn = wg_record_is(row, "arrivals", "poisson");
    const double seconds = is_drawn ? wg_record_number(row, "duration_ms") / 1e3 : 0;
    const wg_label soak =
        is_drawn ? wg_format_label("%g s", seconds) : wg_record_label(row, "{arrivals}");
    wg_add_evidence(finding, 0, wg_format_label("median latency, through %s", soak.text),
                    growth_of(figure_of(row, "drift_pct")), false);
    wg_add_evidence(finding, 0, wg_format_label("memory in use, through %s", soak.text),
                    growth_of(exactly(wg_record_number(row, "leak_pct"))), false);
    if (wg_record_number(row, "alarms") > 0) {
        wg_add_remark(finding, "A soak raised an alarm: %s. ", row->note);
    }
    return seconds;
}

static void remark_on_heat(const wg_reported_run *run, wg_finding *finding) {
    const wg_table *log = wg_results_table(&run->results, "load-log");
    double most = (double)NAN;
    for (size_t row = 0; log && row < wg_table_rows(log); row++) {
        most = fmax(most, wg_table_number(log, row, "celsius"));
    }
    if (isfinite(most)) {
        wg_add_remark(finding, "While it served, the card reached %.0f C. ", most);
    }
}

/* A symptom that is proved; failing that, the one that is furthest from being ruled out. */
static wg_evidence *worst_symptom(const wg_test_outcome *symptoms, double threshold) {
    wg_evidence *highest_low = symptoms->items, *highest_high = symptoms->items;
    for (wg_evidence *symptom = symptoms->items; symptom < symptoms->items + symptoms->count;
         symptom++) {
        highest_low = isnan(highest_low->ratio.low) || symptom->ratio.low > highest_low->ratio.low
                          ? symptom
                          : highest_low;
        highest_high = isnan(symptom->ratio.high) || symptom->ratio.high > highest_high->ratio.high
                           ? symptom
                           : highest_high;
    }
    return highest_low->ratio.low >= threshold ? highest_low : highest_high;
}

/* Any one symptom proves the claim, and it takes all three over a long run to refute it. */
static void gather_decay(const wg_reported_run *run, wg_finding *finding) {
    double longest_s = 0;
    bool has_churn = false, has_leak = false;
    wg_explain_unmeasured(finding, run, "load", (wg_condition){"test", "soak churn"});
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (is_test(row, "soak") && wg_record_is(row, "fail_ms", "0")) {
            longest_s = fmax(longest_s, add_soak(finding, row));
            has_leak |= wg_record_number(row, "leak_pct") > 0;
        } else if (is_test(row, "churn")) {
            has_churn = true;
            wg_add_evidence(finding, 0,
                            wg_format_label("free memory to its largest block, after churn"),
                            exactly(wg_record_number(row, "free_bytes") /
                                    wg_record_number(row, "largest_bytes")),
                            false);
        }
    }
    if (finding->tests->count == 0) {
        return;
    }
    remark_on_heat(run, finding);
    const double threshold = wg_threshold_of(finding->claim->tests);
    wg_evidence *worst = worst_symptom(finding->tests, threshold);
    const bool is_proved = worst->ratio.low >= threshold;
    finding->tests->detail = worst->label;
    worst->counts = is_proved || (longest_s >= LONG_SOAK_S && has_churn);
    if (!is_proved && has_leak) { /* a small one, which a longer run would grow */
        worst->ratio = without_interval(worst->ratio);
    }
}

const wg_claim wg_claim_decay = {
    .id = "decay",
    .statement = "Long runs slow down, leak or fragment",
    .quoted = "Stay under 80 C",
    .tests = {{"The worst of three symptoms: the growth of latency, the growth of memory, and "
               "fragmentation",
               "the worst symptom is a ratio of #", .at_least = 1.05}},
    .gather = gather_decay,
    .needs = "a soak of five minutes, and the churn test",
    .commands = LOAD("full", "soak,churn"),
    .chart = "load-soak",
    .question = "Do long runs slow down, leak or fragment memory?",
    .mechanism = "Heat lowers clocks, and repeated allocation can leak or fragment memory.",
    .advice = "Read the soak's alarms, and check the cooling.",
    .advice_if_false = "Nothing needs doing.",
};
