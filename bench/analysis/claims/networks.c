/* Claims about whole networks, from the model table. */
#include "bench/analysis/claims/claims.h"

#include <math.h>

#define MODEL(sweeps) "warpgauge-model --suite standard --sweep " sweeps
#define TRAINING "pass", "train"

enum { LEAST_BATCH_SPAN = 16 }; /* from a sweep's smallest batch to its largest, to show a knee */
enum { SEVERAL_DOUBLINGS = 3 }; /* a step of this factor is too long to pass for one doubling */

static wg_label label_of(const wg_record *row) {
    return wg_record_label(row, "{model} {pass}, batch {batch}, {variant}");
}

/* Footprints are counted, not timed, so they have no error. */
static void add_memory_over(wg_finding *finding, wg_label label, const wg_record *row,
                            const wg_record *other) {
    const double ratio =
        wg_record_number(row, "memory_bytes") / wg_record_number(other, "memory_bytes");
    wg_add_evidence(finding, 0, label, (wg_estimate){ratio, ratio, ratio}, true);
    wg_cite_fallback(finding, row);
    wg_cite_fallback(finding, other);
}

/* A naive kernel can take most of a pass, and the ratio would then be that kernel's. */
static void add_time_over(wg_finding *finding, size_t test, wg_label label, const wg_record *row,
                          const wg_record *other, bool counts) {
    const bool is_untuned = wg_ran_untuned(row) || wg_ran_untuned(other);
    wg_add_evidence(finding, test, label, wg_time_over(row, other), counts && !is_untuned);
    if (counts) {
        wg_cite_fallback(finding, row);
        wg_cite_fallback(finding, other);
    }
    if (counts && is_untuned) {
        finding->why_unmeasured = wg_format_label("Rows that ran on a naive kernel do not count.");
    }
}

static void gather_fp16(const wg_reported_run *run, wg_finding *finding) {
    static const char *const TYPES[WG_MAX_TESTS + 1] = {"fp32", "fp16", "int8"};
    const wg_grouping cases = {"model", "dtype", .where = {{"pass", "infer"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        for (size_t test = 0; test < WG_MAX_TESTS; test++) {
            const wg_record *wide = wg_member_with(&group, "dtype", TYPES[test]);
            const wg_record *narrow = wg_member_with(&group, "dtype", TYPES[test + 1]);
            if (wide && narrow) {
                add_time_over(finding, test, label_of(wide), wide, narrow,
                              wg_record_is(wide, "origin", "vendor"));
            }
        }
        const wg_record *tf32 = wg_member_with(&group, "dtype", "tf32");
        const wg_record *fp16 = wg_member_with(&group, "dtype", "fp16");
        if (tf32 && fp16 && wg_record_is(tf32, "origin", "vendor")) {
            add_time_over(finding, 0, wg_format_label("%s, against tf32", label_of(tf32).text),
                          tf32, fp16, false);
        }
    }
    wg_add_remark(finding, "Networks run layer by layer, so int8 pays for "
                           "steps that an inference engine may fuse.");
}

const wg_claim wg_claim_fp16 = {
    "fp16",
    "FP16 gives 2.2 to 2.5 times FP32, and INT8 more",
    "On a P100, ResNet-50 does 215, 483 and 612 images a second in FP32, FP16 and INT8",
    {{"The vendor's throughput in fp16, relative to fp32", "fp16 runs at # the throughput of fp32",
      .at_least = 2.2, .quoted = {2.2, 2.5}, .statement = "FP16 over FP32"},
     {"The vendor's throughput in int8, relative to fp16", "int8 runs at # that of fp16",
      .at_least = WG_ANY_GAIN, .quoted = {1.25, 1.4}, .statement = "INT8 over FP16"}},
    gather_fp16,
    "a network on the vendor's kernels in fp32, fp16 and int8",
    MODEL("networks,precision"),
    "model-precision",
    "Is FP16 2.2 to 2.5 times as fast as FP32, and INT8 faster still?",
    "The quoted figures are from a card without tensor cores. With them fp16 gains far more over "
    "plain fp32, and much less over tf32.",
    "Use fp16, bf16 or at least tf32. Measure int8 on your own network before you count on it.",
    "Measure your own network in each type before you convert it."};

/* Gains shrink as the batch grows, so their mean over several doublings only caps the last one's.
 */
static wg_estimate last_doubling(const wg_member *half, const wg_member *largest) {
    const wg_estimate gain = wg_cost_over(half->row, largest->row, "batch");
    const double root = 1 / log2(largest->value / half->value);
    const double low = pow(gain.low, root);
    const bool is_cap = largest->value >= SEVERAL_DOUBLINGS * half->value && low > 1;
    return (wg_estimate){pow(gain.median, root), is_cap ? 1 : low, pow(gain.high, root)};
}

static void gather_batch_knee(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"model", "batch", .where = {{"pass", "infer decode"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_member *largest = &group.members[group.count - 1];
        if (group.count < 3 || largest->value < LEAST_BATCH_SPAN * fmax(1, group.members->value)) {
            continue;
        }
        const wg_member *half = largest;
        while (2 * half->value > largest->value) {
            half--;
        }
        if (largest->value >= SEVERAL_DOUBLINGS * half->value && !*finding->remark) {
            wg_add_remark(finding,
                          "From %.0f to %.0f the batch more than doubles, so the last doubling "
                          "gained their mean or less. A row at batch %.0f would measure it.",
                          half->value, largest->value, floor(largest->value / 2));
        }
        wg_cite_fallback(finding, group.last);
        const wg_label sweep = wg_batch_sweep_label(group.first);
        wg_add_evidence(
            finding, 0,
            wg_format_label("%s, %.0f to %.0f", sweep.text, half->value, largest->value),
            last_doubling(half, largest), true);
        wg_add_evidence(
            finding, 1,
            wg_format_label("%s, %.0f to %.0f", sweep.text, group.members->value, largest->value),
            wg_time_over(group.last, group.first), true);
    }
}

const wg_claim wg_claim_batch_knee = {
    "batch-knee",
    "Throughput flattens as the batch grows, while latency climbs",
    "On a P100, ResNet-50 takes 4.65 ms at batch 1 (215 a second) and 62 ms at 64 (1029 a second)",
    {{"Gain in throughput from doubling the batch, at the sweep's end",
      "the last doubling gives # the throughput", .at_most = WG_CLEAR_GAIN,
      .statement = "throughput flattens"},
     {"Latency at the largest batch, relative to the smallest",
      "the largest batch has # the latency of the smallest", .at_least = 2,
      .statement = "latency climbs"}},
    gather_batch_knee,
    "a network at three or more batches that span a factor of 16",
    MODEL("networks,knee"),
    "model-throughput model-latency model-memory",
    "Does a larger batch stop paying at some point?",
    "Once every layer fills the SMs, time grows in proportion to the batch.",
    "Take the smallest batch near the best throughput: warpgauge-model advises one.",
    "Sweep further with warpgauge-model, under your latency limit."};

static void gather_amp_memory(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"model", "dtype", .where = {{TRAINING}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *mixed = wg_member_with(&group, "dtype", "fp16");
        const wg_record *full = wg_member_with(&group, "dtype", "fp32");
        mixed = mixed ? mixed : wg_member_with(&group, "dtype", "bf16");
        full = full ? full : wg_member_with(&group, "dtype", "tf32");
        if (mixed && full) {
            const wg_label label =
                wg_format_label("%s, %s against %s", label_of(mixed).text,
                                wg_record_text(mixed, "dtype"), wg_record_text(full, "dtype"));
            add_memory_over(finding, label, mixed, full);
        }
    }
    wg_add_remark(
        finding, "Footprints are counted exactly, and are a lower bound on a framework's. tf32 "
                 "takes 32 bits, as fp32 does, and the choice of kernel changes only a workspace.");
}

const wg_claim wg_claim_amp_memory = {
    "amp-memory",
    "Mixed precision saves about 40% of training memory",
    NULL,
    {{"A training step's footprint in 16 bits, relative to 32",
      "a step in 16 bits needs # the memory of one in 32", .at_most = 0.7, .quoted = {0.6, 0.6}}},
    gather_amp_memory,
    "a training step in both a 16-bit and a 32-bit type",
    MODEL("train"),
    NULL,
    "Does mixed precision save about 40% of training memory?",
    "Activations halve, while master weights and optimizer state stay in fp32.",
    "Train in mixed precision, and spend the room on the batch.",
    "Weights and optimizer state take most of the memory: shrink or shard those."};

/* Any of the others may truly be the best, so each end is the furthest that one of them puts it. */
static wg_estimate loss_of(const wg_record *pick, const wg_groups *fitting) {
    wg_estimate loss = {1, 1, 1};
    for (size_t i = 0; i < fitting->count; i++) {
        if (fitting->members[i].row != pick) {
            const wg_estimate ratio = wg_cost_over(pick, fitting->members[i].row, "batch");
            loss =
                (wg_estimate){fmax(loss.median, ratio.median), fmax(loss.low, ratio.low),
                              isnan(loss.high) || ratio.high < loss.high ? loss.high : ratio.high};
        }
    }
    return loss;
}

static void gather_round_down(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {.families = "model", .along = "batch"};
    wg_label worst = {""};
    double worst_ratio = WG_ANY_GAIN;
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        wg_geometric_mean mean = {0};
        for (wg_groups fitting = {.members = group.members, .count = 1};
             fitting.count <= group.count; fitting.count++) {
            const double largest = fitting.members[fitting.count - 1].value;
            const double rounded = largest - fmod(largest, WG_ROUND_SIZE);
            const wg_record *pick = rounded < largest ? wg_member_at(&fitting, rounded) : NULL;
            if (!pick) {
                continue;
            }
            const wg_member *best = wg_fastest_member(&fitting, true);
            const wg_estimate loss = loss_of(pick, &fitting);
            wg_add_to_mean(&mean, loss);
            if (loss.low > worst_ratio) {
                worst_ratio = loss.low;
                worst = wg_format_label(
                    " At worst, %.0f costs %.0f%% more per item than %.0f (%s).", rounded,
                    100 * (loss.median - 1), best->value, wg_batch_sweep_label(pick).text);
            }
        }
        if (mean.count > 0) {
            wg_add_evidence(finding, 0, wg_batch_sweep_label(group.first), wg_mean_ratio(&mean),
                            true);
            wg_cite_fallback(finding, group.last);
        }
    }
    wg_add_remark(
        finding,
        "Each measured batch that is no multiple of 8 stands in turn for the largest that fits.%s",
        worst.text);
}

const wg_claim wg_claim_round_down = {
    "round-down",
    "Take the largest batch that fits 90% of memory and round down to 8",
    "38 becomes 32, not 36",
    {{"Time per item at the rule's batch, relative to the best batch that fits",
      "that batch takes # the best one's time per item", .at_most = WG_ANY_GAIN}},
    gather_round_down,
    "a network at a multiple of 8 and at the batches just above it",
    MODEL("batch"),
    "model-batch",
    "Is the largest batch that fits, rounded down to 8, the best one?",
    "The best batch is the last before a new wave, which need not be a multiple of 8.",
    "The rule is good enough here.",
    "Let warpgauge-model --max-memory pick the batch."};

static void gather_accumulate(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"model", "accumulate", "batch", {{TRAINING}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_member *end = group.members + group.count;
        for (const wg_member *split = group.members; split < end; split++) {
            const double items = wg_record_value(split->row, "batch*accumulate");
            for (const wg_member *whole = group.members; split->value > 1 && whole->value <= 1;
                 whole++) {
                if (wg_record_number(whole->row, "batch") == items) {
                    add_time_over(
                        finding, 0,
                        wg_record_label(split->row, "{model}, {accumulate} x {batch}, {variant}"),
                        split->row, whole->row, true);
                }
            }
        }
    }
    wg_add_remark(finding, "A case is parts x batch, on our kernels (auto) or the vendor's. Parts "
                           "larger than these may cost less.");
}

const wg_claim wg_claim_accumulate = {
    "accumulate",
    "Gradient accumulation stands in for a large batch at little cost",
    NULL,
    {{"Time of a training step in parts, relative to the same items at once",
      "a step in micro-batches takes # the time of the whole batch", .at_most = WG_CLEAR_GAIN,
      .varies = "the micro-batch"}},
    gather_accumulate,
    "a training step of the same items, whole and in parts",
    MODEL("train,accumulate"),
    NULL,
    "Is gradient accumulation nearly free?",
    "Small micro-batches fill fewer SMs, and each one reads and writes all the gradients.",
    "Accumulate, with the largest micro-batch that fits.",
    "Use the largest micro-batch that fits, and as few as you can."};

static void gather_checkpoint(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"model", "recompute", .where = {{TRAINING}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *keeping = wg_member_at(&group, 0);
        const wg_record *recomputing = wg_member_at(&group, 1);
        if (keeping && recomputing) {
            add_memory_over(finding, label_of(keeping), recomputing, keeping);
            add_time_over(finding, 1, label_of(keeping), recomputing, keeping, true);
        }
    }
    wg_add_remark(finding, "A second forward pass should add about a third to a step.");
}

const wg_claim wg_claim_checkpoint = {
    "checkpoint",
    "Recomputing activations buys a larger batch cheaply",
    NULL,
    {{"A training step's footprint with recomputation, relative to none", "it needs # the memory",
      .at_most = 0.75, .statement = "it saves memory"},
     {"The step's time with recomputation, relative to none", "a step takes # the time",
      .at_most = 1.4, .statement = "it costs little time"}},
    gather_checkpoint,
    "a training step with and without recomputation",
    MODEL("train,recompute"),
    NULL,
    "Does activation checkpointing buy memory cheaply?",
    "Only some activations are kept, and the backward pass computes the rest again.",
    "Checkpoint when memory limits the batch, if the time is worth it to you.",
    "Try a smaller batch with accumulation instead."};
