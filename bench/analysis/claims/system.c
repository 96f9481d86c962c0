/* Claims about the host, the link and the launches, from the transfer and doctor tables. */
#include "bench/analysis/claims/claims.h"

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

static void gather_workers(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"transfer", "workers", .where = {{"test", "loader"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *best = best_beyond_base(&group);
        if (best) {
            wg_add_evidence(finding, 0, wg_record_label(best, "{workers} workers, {config}"),
                            speedup_of(best), true);
        }
        for (size_t i = 1; i < group.count; i++) {
            const wg_member *more = &group.members[i];
            const wg_record *half = more->value > 2 ? wg_member_at(&group, more->value / 2) : NULL;
            if (half) {
                wg_add_evidence(
                    finding, 1,
                    wg_format_label("%.0f workers against %.0f", more->value, more->value / 2),
                    wg_time_over(half, more->row), more->row == group.last);
            }
        }
    }
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_workers = {
    "workers",
    "Too few loader workers starve the GPU, and too many gain nothing",
    "People try 1, 4, 8 and 16",
    {{"Throughput with the best count of workers, relative to one",
      "the best count gives # one worker's throughput", .at_least = WG_CLEAR_GAIN,
      .statement = "too few starve it"},
     {"Throughput with the most workers, relative to half as many", "the last doubling gives #",
      .at_most = WG_ANY_GAIN, .statement = "too many gain nothing"}},
    gather_workers,
    "the loader test with one worker and with more",
    TRANSFER("loader"),
    "transfer-loader transfer-idle",
    "Do too few data loader workers starve the GPU, and too many gain nothing?",
    "The GPU idles until the workers together prepare batches as fast as it uses them.",
    "Add workers until throughput stops rising.",
    "Look elsewhere than at the loader."};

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
    "streams",
    "Streams that overlap copy and compute gain about 15%",
    "They often fail to overlap",
    {{"Throughput from pinned memory with the best count of streams, relative to one",
      "several streams give # the throughput of one", .at_least = WG_CLEAR_GAIN,
      .quoted = {1.15, 1.15}}},
    gather_streams,
    "the pipeline test from pinned memory, on one stream and on more",
    TRANSFER("pipeline"),
    "transfer-pipeline transfer-timeline",
    "Does overlapping copies with streams gain about 15%?",
    "Copy engines run beside the SMs, but only from pinned memory. The gain is largest where "
    "copies and compute take equally long.",
    "Pin the host's buffers, and deal chunks out to a few streams.",
    "Keep to one stream."};

/* Empty kernels follow one another as fast as they can be launched. */
static void gather_launch(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"transfer", "work_us", .where = {{"test", "launch"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *row = wg_member_at(&group, 0);
        if (!row) {
            continue;
        }
        wg_add_evidence(finding, 0, wg_record_label(row, "{variant}"),
                        (wg_estimate){row->time_us, row->low_us, row->high_us},
                        wg_record_is(row, "variant", "plain"));
        if (wg_is_listed("plain graph", row->variant)) {
            wg_add_remark(finding, "With %s launches, a kernel under %.2f us is bound by them. ",
                          row->variant, row->time_us);
        }
    }
    wg_explain_unmeasured(finding, run, "transfer", sweeps.where[0]);
}

const wg_claim wg_claim_launch = {
    "launch",
    "Launch overhead rules small kernels",
    NULL,
    {{"Time of a plain launch of an empty kernel, relative to 1 us",
      "a plain launch takes # as long as a 1 us kernel runs", .at_least = 1}},
    gather_launch,
    "the launch test with plain launches of an empty kernel",
    TRANSFER("launch"),
    "transfer-launch transfer-host transfer-gap",
    "Does launch overhead dominate small kernels?",
    "The host takes microseconds to submit each launch, and a CUDA graph submits many at once.",
    "Capture short kernels in a CUDA graph, or fuse them.",
    "Launch them as they are."};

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
    "profiler",
    "Timing instruments distort short kernels",
    NULL,
    {{"An instrument's reading for the shortest copy, relative to its time in a graph of many",
      "they read # a short copy's time in a graph", .at_least = WG_CLEAR_GAIN}},
    gather_profiler,
    "the protocol test",
    TRANSFER("protocol"),
    "transfer-protocol",
    "Do timers and profilers distort short kernels?",
    "Events, synchronisation and tracing each add microseconds around a launch.",
    "Time many launches in one graph, and divide.",
    "Any of these timers will do."};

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
    "cpu-gpu",
    "A healthy GPU multiplies 5000 x 5000 matrices 5 to 50 times faster than the CPU",
    "Under 3 is suspect",
    {{"The CPU's time, relative to the GPU's", "a large fp32 GEMM runs at # the CPU's rate",
      .at_least = 5, .quoted = {5, 50}}},
    gather_cpu_gpu,
    "the doctor's cpu-gpu check",
    "warpgauge-doctor",
    NULL,
    "Is a healthy GPU 5 to 50 times as fast as the CPU?",
    "The ratio says as much about the CPU and its BLAS as about the GPU.",
    "Judge the card against its own peak, as warpgauge-doctor does.",
    "Run warpgauge-doctor, which judges the card against its own peak."};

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
    "two-gpus",
    "Two GPUs give 1.8 times one",
    "1.82 on P100s",
    {{"Throughput of two replicas on two cards, relative to one",
      "two replicas give # the throughput of one", .at_least = 1.7, .quoted = {1.8, 1.8}}},
    gather_two_gpus,
    "the parallel test on two cards",
    TRANSFER("parallel,allreduce"),
    "transfer-parallel",
    "Do two GPUs give 1.8 times the throughput of one?",
    "Replicas share the host's cores and links.",
    "Add replicas.",
    "Look for what the replicas share: loader threads, a PCIe switch or a NUMA node."};
