/* Claims about the host, the link and the launches, from the transfer and doctor tables. */
#include "bench/analysis/claims/claims.h"

#include <math.h>
#include <string.h>

#define TRANSFER(sweep) "warpgauge-transfer --suite standard --sweep " sweep

static wg_estimate speedup_of(const wg_record *row) {
    return wg_stated_ratio(row, "speedup");
}

/* The fastest member but the first, which is the base of the others' speedups. */
static const wg_record *best_beyond_base(const wg_groups *group) {
    const wg_groups rest = {.members = group->members + 1, .count = group->count - 1};
    return rest.count > 0 && group->members->value == 1 ? wg_fastest_member(&rest, false)->row
                                                        : NULL;
}

/* The fewest workers whose throughput is near the best. */
static const wg_member *enough_workers(const wg_groups *group, const wg_record *best) {
    const wg_member *enough = group->members;
    while (enough->row->time_us > WG_CLEAR_GAIN * best->time_us) {
        enough++;
    }
    return enough;
}

/* Up to the count of cores more workers may still help, so only those beyond it are too many. */
static void gather_workers(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"transfer", "workers", .where = {{"test", "loader"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *best = best_beyond_base(&group);
        const double cores = wg_record_number(group.last, "cores");
        const double most = wg_record_number(group.last, "workers");
        if (best) {
            wg_add_evidence(finding, 0, wg_record_label(best, "{workers} workers, {config}"),
                            speedup_of(best), true);
            finding->tests->detail = wg_format_label("%.0f workers come within 10%% of it",
                                                     enough_workers(&group, best)->value);
        }
        const wg_record *half = wg_member_at(&group, floor(most / 2));
        if (half && most > cores) {
            finding->tests[1].detail =
                wg_format_label("%.0f to %.0f, on %.0f cores", floor(most / 2), most, cores);
            wg_add_evidence(finding, 1, finding->tests[1].detail, wg_time_over(half, group.last),
                            true);
        }
    }
    wg_add_remark(finding,
                  "These workers do far less than decode a JPEG, so yours may need to be more.");
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_workers = {
    .id = "workers",
    .statement = "Too few loader workers starve the GPU, and too many gain nothing",
    .quoted = "People try 1, 4, 8 and 16",
    .tests = {{"Throughput with the best count of workers, relative to one",
               "the best count gives # one worker's throughput", .at_least = WG_CLEAR_GAIN,
               .statement = "too few starve it",
               .advice_if_false =
                   "One worker is enough here, so look elsewhere than at the loader."},
              {"Throughput with more workers than cores, relative to half as many",
               "doubling past the cores gives #", .at_most = WG_CLEAR_GAIN,
               .statement = "too many gain nothing", .role = WG_REQUIRED_TO_HOLD}},
    .gather = gather_workers,
    .needs = "the loader test from one worker to more than the cores",
    .commands = TRANSFER("loader"),
    .chart = "transfer-loader",
    .question = "Do too few data loader workers starve the GPU, and too many gain nothing?",
    .mechanism =
        "The GPU idles until the workers together prepare batches as fast as it uses them.",
    .advice = "Add workers until throughput stops rising.",
    .advice_if_false = "Look elsewhere than at the loader.",
};

static void gather_streams(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"transfer", "streams", .where = {{"test", "pipeline"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *best = best_beyond_base(&group);
        if (best) {
            wg_add_evidence(finding, 0,
                            wg_record_label(best, "{memory}, {bytes:size}, {streams} streams"),
                            speedup_of(best), wg_record_is(best, "memory", "pinned"));
        }
    }
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_streams = {
    .id = "streams",
    .statement = "Streams that overlap copy and compute gain about 15%",
    .quoted = "They often fail to overlap",
    .tests = {{"Throughput from pinned memory with the best count of streams, relative to one",
               "several streams give # the throughput of one", .at_least = WG_CLEAR_GAIN,
               .quoted = {1.15, 1.15}, .statement = "streams",
               .beyond_quoted = "how much of the time goes to copies"}},
    .gather = gather_streams,
    .needs = "the pipeline test from pinned memory, on one stream and on more",
    .commands = TRANSFER("pipeline"),
    .chart = "transfer-pipeline",
    .question = "Does overlapping copies with streams gain about 15%?",
    .mechanism =
        "Copy engines run beside the SMs, but only from pinned memory. The gain is largest where "
        "copies and compute take equally long.",
    .advice = "Pin the host's buffers, and send chunks round-robin to a few streams.",
    .advice_if_false = "Keep to one stream.",
};

/* The kernel length at which launching takes half of the time, interpolated between two lengths.
 * NaN unless the sweep spans it. */
static double break_even_us(const wg_groups *sweep, const char *time_column) {
    for (size_t i = 1; i < sweep->count; i++) {
        const wg_member *above = &sweep->members[i], *below = above - 1;
        const double excess = wg_record_number(below->row, time_column) - 2 * below->value;
        const double shortfall = 2 * above->value - wg_record_number(above->row, time_column);
        if (excess > 0 && shortfall >= 0) {
            return below->value + (above->value - below->value) * excess / (excess + shortfall);
        }
    }
    return (double)NAN;
}

static void gather_launch(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"transfer", "work_us", .where = {{"test", "launch"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const char *variant = group.first->variant;
        const wg_estimate length_us = {break_even_us(&group, "time_us"),
                                       break_even_us(&group, "time_lo_us"),
                                       break_even_us(&group, "time_hi_us")};
        wg_add_evidence(finding, strcmp(variant, "graph") == 0,
                        wg_record_label(group.first, "{variant}"), length_us,
                        wg_is_listed("plain graph", variant));
    }
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_launch = {
    .id = "launch",
    .statement = "Launch overhead rules small kernels",
    .tests = {{"The kernel length below which plain launches take most of the time",
               "# with plain launches", .at_least = 1, .statement = "plain launches", .unit = "us"},
              {"The same in a CUDA graph", "# in a graph", .statement = "in a graph", .unit = "us",
               .role = WG_CONTEXT}},
    .gather = gather_launch,
    .needs = "the launch test with kernels both shorter and longer than a launch",
    .commands = TRANSFER("launch"),
    .chart = "transfer-launch",
    .question = "Does launch overhead dominate small kernels?",
    .mechanism =
        "The host takes microseconds to submit each launch, and a CUDA graph submits many at once.",
    .advice = "Capture short kernels in a CUDA graph, or fuse them.",
    .advice_if_false = "Launch them as they are.",
    .lead = "launching takes most of the time for a kernel shorter than ",
};

static void gather_profiler(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {
        "transfer", "bytes",
        .where = {{"test", "protocol"},
                  {"variant", "events flushed host-clock events-cupti graph-cupti"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *shortest = group.members[group.count > 1 && group.members->value == 0].row;
        const char *label = "{variant}, a copy of {bytes:size}";
        wg_add_evidence(finding, 0, wg_record_label(shortest, label),
                        wg_inverted(speedup_of(shortest)), true);
        if (shortest != group.last) {
            wg_add_evidence(finding, 0, wg_record_label(group.last, label),
                            wg_inverted(speedup_of(group.last)), false);
        }
    }
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_profiler = {
    .id = "profiler",
    .statement = "Timing instruments distort short kernels",
    .tests =
        {{"An instrument's reading for the shortest copy, relative to its time in a graph of many",
          "they read # the time that a short copy takes in a graph", .at_least = WG_CLEAR_GAIN}},
    .gather = gather_profiler,
    .needs = "the protocol test",
    .commands = TRANSFER("protocol"),
    .chart = "transfer-protocol",
    .question = "Do timers and profilers distort short kernels?",
    .mechanism = "Events, synchronisation and tracing each add microseconds around a launch.",
    .advice = "Time many launches in one graph, and divide.",
    .advice_if_false = "Any of these timers will do.",
};

static void gather_cpu_gpu(const wg_reported_run *run, wg_finding *finding) {
    for (size_t i = 0; run->checks && i < wg_table_rows(run->checks); i++) {
        const wg_record check = {.table = run->checks, .index = i};
        if (wg_record_is(&check, "check", "cpu-gpu") && wg_check_applies(run, i)) {
            wg_add_evidence(finding, 0, wg_record_label(&check, "card {card}, fp32"),
                            wg_stated_ratio(&check, "value"), true);
            finding->why_unmeasured =
                wg_format_label("The doctor says: %s", wg_record_text(&check, "finding"));
            wg_add_remark(finding, "%s", finding->why_unmeasured.text);
        }
    }
}

const wg_claim wg_claim_cpu_gpu = {
    .id = "cpu-gpu",
    .statement = "A healthy GPU multiplies 5000 x 5000 matrices 5 to 50 times faster than the CPU",
    .quoted = "Under 3 is suspect",
    .tests = {{"The CPU's time, relative to the GPU's",
               "a large fp32 GEMM runs at # the CPU's rate", .at_least = 5, .quoted = {5, 50},
               .statement = "GPU over CPU", .beyond_quoted = "the CPU"}},
    .gather = gather_cpu_gpu,
    .needs = "the doctor's cpu-gpu check",
    .commands = "warpgauge-doctor",
    .chart = "doctor-rates",
    .question = "Is a healthy GPU 5 to 50 times as fast as the CPU?",
    .mechanism = "The ratio says as much about the CPU and its BLAS as about the GPU.",
    .advice = "Judge the card against its own peak, as warpgauge-doctor does.",
    .advice_if_false = "Run warpgauge-doctor, which judges the card against its own peak.",
};

static void gather_two_gpus(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"transfer", "gpus",
                               .where = {{"test", "parallel"}, {"workers", "2"}}};
    wg_explain_unmeasured(finding, run, "transfer", cases.where[0]);
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *pair = wg_member_at(&group, 2);
        if (pair) {
            wg_add_evidence(finding, 0, wg_record_label(pair, "two replicas, {config}"),
                            speedup_of(pair), true);
        } else {
            finding->why_unmeasured =
                wg_format_label("The two replicas shared one card; it takes two.");
        }
    }
}

const wg_claim wg_claim_two_gpus = {
    .id = "two-gpus",
    .statement = "Two GPUs give 1.8 times one",
    .quoted = "1.82 on P100s",
    .tests = {{"Throughput of two replicas on two cards, relative to one",
               "two replicas give # the throughput of one", .at_least = 1.7, .quoted = {1.8, 1.8},
               .statement = "two GPUs", .beyond_quoted = "the host"}},
    .gather = gather_two_gpus,
    .needs = "the parallel test on two cards",
    .commands = TRANSFER("parallel,allreduce"),
    .chart = "transfer-parallel",
    .question = "Do two GPUs give 1.8 times the throughput of one?",
    .mechanism = "Replicas share the host's cores and links.",
    .advice = "Add replicas.",
    .advice_if_false =
        "Look for what the replicas share: loader threads, a PCIe switch or a NUMA node.",
};
