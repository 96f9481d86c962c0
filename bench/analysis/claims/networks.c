/* Claims about whole networks, from the model table. */
#include "bench/analysis/batch_memory.h"
#include "bench/analysis/claims/claims.h"

#include <math.h>
#include <string.h>

#define MODEL(sweeps) "warpgauge-model --suite standard --sweep " sweeps
#define TRAINING "pass", "train"

enum { LEAST_BATCH_SPAN = 16 }; /* from a sweep's smallest batch to its largest, to show a knee */
static const double MEMORY_SHARE = 0.9; /* that the rule of thumb fills */

static wg_label label_of(const wg_record *row) {
    return wg_record_label(row, "{model} {pass}, batch {batch}, {variant}");
}

/* Footprints are counted, not timed, so they have no error. */
static wg_estimate figure_over(const wg_record *row, const wg_record *other, const char *column) {
    const double ratio = wg_record_number(row, column) / wg_record_number(other, column);
    return (wg_estimate){ratio, ratio, ratio};
}

static void add_memory_over(wg_finding *finding, wg_label label, const wg_record *row,
                            const wg_record *other) {
    wg_add_evidence(finding, 0, label, figure_over(row, other, "memory_bytes"), true);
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

enum { OVER_FP32, OVER_TF32, INT8_NETWORK, INT8_LAYERS }; /* the parts of fp16 */

static bool is_step_of(const wg_table *layers, size_t step, const wg_record *row) {
    return wg_series_key(layers, step, "") == wg_series_key(row->table, row->index, "") &&
           wg_table_number(layers, step, "batch") == wg_record_number(row, "batch");
}

static bool share_cell(const wg_table *table, size_t row, size_t other, const char *column) {
    return strcmp(wg_table_text(table, row, column), wg_table_text(table, other, column)) == 0;
}

/* A first convolution has too few channels for int8, and inference engines leave it in fp16. */
static bool is_int8_matmul(const wg_table *layers, size_t step) {
    const wg_record row = {.table = layers, .index = step};
    return wg_record_is(&row, "type", "int8") &&
           (wg_record_is(&row, "op", "gemm") ||
            (wg_record_is(&row, "op", "conv") && wg_record_number(&row, "step") > 1));
}

/* Steps have no intervals of their own, so the ratio gets that of the whole passes. */
static wg_estimate gain_of_int8_layers(const wg_table *layers, const wg_record *fp16,
                                       const wg_record *int8) {
    const size_t count = layers ? wg_table_rows(layers) : 0;
    double fp16_us = 0, int8_us = 0;
    for (size_t step = 0; step < count; step++) {
        if (!is_int8_matmul(layers, step) || !is_step_of(layers, step, int8)) {
            continue;
        }
        for (size_t other = 0; other < count; other++) {
            if (share_cell(layers, step, other, "layer") && share_cell(layers, step, other, "op") &&
                is_step_of(layers, other, fp16)) {
                int8_us += wg_table_number(layers, step, "time_us");
                fp16_us += wg_table_number(layers, other, "time_us");
                break;
            }
        }
    }
    const wg_estimate whole = wg_time_over(fp16, int8);
    return wg_scaled(whole, int8_us > 0 ? fp16_us / int8_us / whole.median : (double)NAN);
}

static void gather_fp16(const wg_reported_run *run, wg_finding *finding) {
    static const char *const PAIRS[][2] = {[OVER_FP32] = {"fp32", "fp16"},
                                           [OVER_TF32] = {"tf32", "fp16"},
                                           [INT8_NETWORK] = {"fp16", "int8"}};
    const wg_grouping cases = {"model", "dtype", .where = {{"pass", "infer"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const bool is_vendor = wg_record_is(group.first, "origin", "vendor");
        for (size_t part = 0; part < WG_COUNT(PAIRS); part++) {
            const wg_record *wide = wg_member_with(&group, "dtype", PAIRS[part][0]);
            const wg_record *narrow = wg_member_with(&group, "dtype", PAIRS[part][1]);
            if (wide && narrow) {
                add_time_over(finding, part, label_of(wide), wide, narrow, is_vendor);
            }
            if (wide && narrow && part == INT8_NETWORK) {
                wg_add_evidence(
                    finding, INT8_LAYERS, label_of(wide),
                    gain_of_int8_layers(wg_results_table(&run->results, "layers"), wide, narrow),
                    is_vendor);
            }
        }
    }
    wg_add_remark(finding, "Networks run layer by layer, so whole ones pay in int8 for their first "
                           "convolution, and for conversions that an inference engine may fuse.");
    if (strcmp(wg_run_fact(run, "compute_capability"), "6.0") == 0) {
        wg_add_remark(finding, " This card doubles its rate only for fp16 that accumulates in "
                               "fp16, and these kernels accumulate in fp32.");
    }
}

const wg_claim wg_claim_fp16 = {
    .id = "fp16",
    .statement = "FP16 gives 2.2 to 2.5 times FP32, and INT8 more",
    .quoted = "On a P100, ResNet-50 does 215, 483 and 612 images a second in FP32, FP16 and INT8",
    .tests =
        {[OVER_FP32] = {"The vendor's throughput in fp16, relative to fp32",
                        "fp16 runs at # the throughput of fp32", .at_least = 2.2,
                        .quoted = {2.2, 2.5}, .statement = "FP16 over FP32",
                        .beyond_quoted = "tensor cores, which plain fp32 does not use",
                        .advice_if_false = "Expect less from fp16 than is quoted, and measure your "
                                           "own network in each type."},
         [OVER_TF32] = {"The vendor's throughput in fp16, relative to tf32",
                        "fp16 gives # over tf32", .statement = "FP16 over TF32",
                        .role = WG_CONTEXT},
         [INT8_NETWORK] = {"The vendor's throughput in int8, relative to fp16",
                           "int8 gives # over fp16", .at_least = WG_ANY_GAIN, .quoted = {1.25, 1.4},
                           .statement = "INT8 over FP16", .beyond_quoted = "the network",
                           .role = WG_REQUIRED_TO_HOLD},
         [INT8_LAYERS] = {"The same for the GEMMs and convolutions alone, but a first convolution",
                          ", and # on the layers that run in it", .statement = "INT8 layers",
                          .role = WG_CONTEXT}},
    .gather = gather_fp16,
    .needs = "a network on the vendor's kernels in fp32, fp16 and int8",
    .commands = MODEL("networks,precision"),
    .chart = "model-precision",
    .question = "Is FP16 2.2 to 2.5 times as fast as FP32, and INT8 faster still?",
    .mechanism = "The quoted figures are from a card without tensor cores. With them fp16 gains "
                 "far more over "
                 "plain fp32, and much less over tf32.",
    .advice = "Use 16 bits, or at least tf32 on a card that has it. Measure int8 on your own "
              "network before you count on it.",
    .advice_if_false = "Measure your own network in each type before you convert it.",
    .parts_differ_in = "the type",
    .concept = "The roofline",
};

/* Only a sweep that ends in a doubling can show what the last one gains. */
static void gather_batch_knee(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"model", "batch", .where = {{"pass", "infer decode"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const double least = group.members->value, most = group.members[group.count - 1].value;
        const wg_record *half = wg_member_at(&group, floor(most / 2));
        if (!half || most < LEAST_BATCH_SPAN * fmax(1, least)) {
            continue;
        }
        wg_cite_fallback(finding, group.last);
        const wg_label sweep = wg_batch_sweep_label(group.first);
        wg_add_evidence(finding, 0,
                        wg_format_label("%s, %.0f to %.0f", sweep.text, floor(most / 2), most),
                        wg_cost_over(half, group.last, "batch"), true);
        wg_add_evidence(finding, 1, wg_format_label("%s, %.0f to %.0f", sweep.text, least, most),
                        wg_time_over(group.last, group.first), true);
        finding->tests->detail = finding->tests->count > 1
                                     ? (wg_label){""}
                                     : wg_format_label("%.0f to %.0f", floor(most / 2), most);
    }
}

const wg_claim wg_claim_batch_knee = {
    .id = "batch-knee",
    .statement = "Throughput flattens as the batch grows, while latency climbs",
    .quoted = "On a P100, ResNet-50 takes 4.65 ms at batch 1 (215 a second) and 62 ms at 64 (1029 "
              "a second)",
    .tests = {{"Gain in throughput from doubling the batch, at the sweep's end",
               "the last doubling gives # the throughput", .at_most = WG_CLEAR_GAIN,
               .statement = "throughput flattens"},
              {"Latency at the largest batch, relative to the smallest",
               "the largest batch has # the latency of the smallest", .at_least = 2,
               .statement = "latency climbs"}},
    .falls_with_any_part = true,
    .gather = gather_batch_knee,
    .needs = "a network at batches that span a factor of 16, and end in a doubling",
    .commands = MODEL("networks,knee"),
    .chart = "model-throughput",
    .question = "Does a larger batch stop paying at some point?",
    .mechanism = "Once every layer fills the SMs, time grows in proportion to the batch.",
    .advice = "Take the smallest batch near the best throughput: warpgauge-model advises one.",
    .advice_if_false = "Sweep further with warpgauge-model, under your latency limit.",
    .concept = "Waves",
};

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
            wg_add_evidence(finding, 1, label, figure_over(mixed, full, "framework_bytes"), true);
        }
    }
    wg_add_remark(
        finding, "Footprints are counted exactly, and are a lower bound on a framework's. tf32 "
                 "takes 32 bits, as fp32 does, and the choice of kernel changes only a workspace.");
}

const wg_claim wg_claim_amp_memory = {
    .id = "amp-memory",
    .statement = "Mixed precision saves about 40% of training memory",
    .tests = {{"A training step's footprint in 16 bits, relative to 32",
               "a step in 16 bits needs # the memory of one in 32", .at_most = 0.7,
               .quoted = {0.6, 0.6}, .statement = "16-bit memory", .beyond_quoted = "the network"},
              {"The same, in our estimate of what eager PyTorch reserves",
               ", or an estimated # in eager PyTorch", .statement = "in eager PyTorch",
               .role = WG_CONTEXT}},
    .gather = gather_amp_memory,
    .needs = "a training step in both a 16-bit and a 32-bit type",
    .commands = MODEL("train"),
    .chart = "model-training",
    .question = "Does mixed precision save about 40% of training memory?",
    .mechanism = "Activations halve, while master weights and optimizer state stay in fp32.",
    .advice = "Train in mixed precision, and spend the room on the batch.",
    .advice_if_false =
        "Weights and optimizer state take most of the memory: shrink or shard those.",
};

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

static double process_bytes(const wg_member *member) {
    return wg_record_number(member->row, "framework_bytes") + WG_CONTEXT_MIB * 0x1p20;
}

/* NULL unless the sweep shows which batch the rule takes, where the last of these just fits. */
static const wg_record *pick_of_rule(const wg_groups *fitting) {
    const wg_member *largest = &fitting->members[fitting->count - 1];
    const double limit = MEMORY_SHARE * process_bytes(largest);
    while (largest > fitting->members && !(process_bytes(largest) <= limit)) {
        largest--;
    }
    if (!(process_bytes(largest) <= limit)) {
        return NULL;
    }
    const double rounded = largest->value - fmod(largest->value, WG_ROUND_SIZE);
    return largest[1].value <= rounded + WG_ROUND_SIZE ? wg_member_at(fitting, rounded) : NULL;
}

static void gather_round_down(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"model", "batch", .where = {{TRAINING}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        for (wg_groups fitting = {.members = group.members, .count = 2};
             fitting.count <= group.count; fitting.count++) {
            const wg_record *pick = pick_of_rule(&fitting);
            if (!pick) {
                continue;
            }
            const wg_member *largest = &fitting.members[fitting.count - 1];
            wg_add_evidence(
                finding, 0,
                wg_format_label("%s in %.1f GiB: %.0f fits, the rule takes %.0f, the best is %.0f",
                                wg_record_label(pick, "{model}, {variant},").text,
                                process_bytes(largest) * 0x1p-30, largest->value,
                                wg_record_number(pick, "batch"),
                                wg_fastest_member(&fitting, true)->value),
                loss_of(pick, &fitting), true);
            wg_cite_fallback(finding, pick);
        }
    }
    wg_add_remark(finding, "Each case is a card on which one of the measured batches just fits, by "
                           "our estimate of eager PyTorch's memory.");
}

const wg_claim wg_claim_round_down = {
    .id = "round-down",
    .statement = "Take the largest batch that fits 90% of memory and round down to 8",
    .quoted = "38 becomes 32, not 36",
    .tests = {{"Time per item at the rule's batch, relative to the best batch that fits",
               "the rule's batch takes # the time per item of the best that fits",
               .at_most = WG_CLEAR_GAIN}},
    .gather = gather_round_down,
    .needs = "a training sweep from a multiple of 8 to batches that need a ninth more memory",
    .commands = MODEL("batch"),
    .chart = "model-batch",
    .question = "Does \"fill 90% of memory, then round down to 8\" find the best batch?",
    .mechanism = "Time per item falls as the batch grows, but for a jump at each new wave. The "
                 "best batch is the last before a jump, which need not be a multiple of 8.",
    .advice = "The rule is good enough here. For the rest, use warpgauge-model --max-memory.",
    .yes = "Nearly",
    .advice_if_false = "Let warpgauge-model --max-memory pick the batch.",
    .concept = "Waves",
};

static void gather_accumulate(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"model", "accumulate", "batch", .where = {{TRAINING}}};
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
    .id = "accumulate",
    .statement = "Gradient accumulation stands in for a large batch at little cost",
    .tests = {{"Time of a training step in parts, relative to the same items at once",
               "a step in micro-batches takes # the time of the whole batch",
               .at_most = WG_CLEAR_GAIN, .varies = "the micro-batch"}},
    .gather = gather_accumulate,
    .needs = "a training step of the same items, whole and in parts",
    .commands = MODEL("train,accumulate"),
    .chart = "model-training",
    .question = "Is gradient accumulation nearly free?",
    .mechanism =
        "Small micro-batches fill fewer SMs, and each one reads and writes all the gradients.",
    .advice = "Accumulate, with the largest micro-batch that fits.",
    .advice_if_false = "Use the largest micro-batch that fits, and as few as you can.",
    .concept = "Waves",
};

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
    .id = "checkpoint",
    .statement = "Recomputing activations buys a larger batch cheaply",
    .tests = {{"A training step's footprint with recomputation, relative to none",
               "a step needs # the memory", .at_most = 0.75, .statement = "it saves memory"},
              {"The step's time with recomputation, relative to none", ", and # the time",
               .at_most = 1.4, .statement = "it costs little time"}},
    .falls_with_any_part = true,
    .gather = gather_checkpoint,
    .needs = "a training step with and without recomputation",
    .commands = MODEL("train,recompute"),
    .chart = "model-training",
    .question = "Does activation checkpointing buy memory cheaply?",
    .mechanism = "Only some activations are kept, and the backward pass computes the rest again.",
    .advice = "Checkpoint when memory limits the batch, if the time is worth it to you.",
    .advice_if_false = "Try a smaller batch with accumulation instead.",
};
