/* Claims about serving language models: 4-bit weights, experts and mixed lengths. */
#include "bench/analysis/claims/claims.h"

enum { FEW_TOKENS = 16, MANY_TOKENS = 512 };
enum { DECODING, PREFILL, CROSSOVER }; /* the parts of int4 */

/* A card may have only a naive kernel for a case, and a ratio would then be that kernel's. */
static bool is_tuned(wg_finding *finding, const wg_record *row) {
    wg_span config = wg_span_of(row->config);
    const bool is_naive = wg_skip_prefix(&config, "naive-");
    if (is_naive) {
        finding->why_skipped = wg_format_label("This card has only a naive kernel for them.");
    }
    return !is_naive;
}

/* The fastest variant's row with such weights, at so many tokens. */
static const wg_member *fastest_with(const wg_groups *group, const char *weights, double tokens) {
    const wg_member *best = NULL;
    for (const wg_member *member = group->members; member < group->members + group->count;
         member++) {
        if (member->value == tokens && wg_record_is(member->row, "weights", weights) &&
            (!best || member->row->time_us < best->row->time_us)) {
            best = member;
        }
    }
    return best;
}

static void add_weight_matrix(const wg_groups *group, wg_finding *finding) {
    double last_gain = 0;
    double first_miss = 0;
    for (size_t i = 0; i < group->count; i++) {
        const wg_record *row = group->members[i].row;
        const double m = group->members[i].value;
        const wg_member *wide = fastest_with(group, "same", m);
        if (fastest_with(group, "int4", m) != &group->members[i] || !wide ||
            !is_tuned(finding, row)) {
            continue;
        }
        const double tokens = m * wg_record_number(row, "batch");
        const wg_estimate gain = wg_time_over(wide->row, row);
        wg_add_evidence(finding, tokens < MANY_TOKENS ? DECODING : PREFILL,
                        wg_record_label(row, "m {m}, n {n}, k {k}, {dtype}"), gain,
                        tokens <= FEW_TOKENS || tokens >= MANY_TOKENS);
        if (first_miss == 0) {
            *(gain.median >= WG_CLEAR_GAIN ? &last_gain : &first_miss) = tokens;
        }
    }
    if (last_gain > 0) {
        wg_add_evidence(finding, CROSSOVER, wg_record_label(group->first, "n {n}, k {k}, {dtype}"),
                        (wg_estimate){last_gain, last_gain, last_gain}, true);
        const wg_label weights = wg_record_label(group->first, "on weights of {n} x {k}");
        finding->tests[CROSSOVER].detail =
            first_miss > 0 ? wg_format_label("not at %.0f, %s", first_miss, weights.text)
                           : wg_format_label("the most measured, %s", weights.text);
    }
}

static void gather_int4(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"gemm", "m", .ignoring = "weights", .mixes_variants = true,
                                .where = {{"variant", "auto cublaslt cublas"}}};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        add_weight_matrix(&group, finding);
    }
    wg_add_remark(finding,
                  "Our 4-bit kernel is set against the fastest 16-bit one, ours or the vendor's.");
}

const wg_claim wg_claim_int4 = {
    .id = "int4",
    .statement = "4-bit weights make a layer faster",
    .quoted = "In PyTorch, 2.3 times as fast as bf16 at one token, and 6 times as slow at 64",
    .tests = {[DECODING] = {"Speed with 4-bit weights at up to 16 tokens, relative to 16-bit ones",
                            "4-bit weights run at # the speed of 16-bit ones up to 16 tokens",
                            .at_least = WG_CLEAR_GAIN, .quoted = {2.3, 2.3},
                            .statement = "4-bit weights, few tokens", .beyond_quoted = "the kernel",
                            .advice_if_false = "Expect no speed from them in decoding.",
                            .role = WG_OPTIONAL},
              [PREFILL] = {"The same from 512 tokens on", "they run at # from 512 tokens on",
                           .at_least = WG_CLEAR_GAIN, .statement = "4-bit weights, many tokens",
                           .role = WG_OPTIONAL},
              [CROSSOVER] = {"The most tokens up to which they always gain 10%",
                             "they gain 10% or more up to #", .statement = "where they stop paying",
                             .unit = "tokens", .is_count = true, .role = WG_CONTEXT}},
    .gather = gather_int4,
    .needs = "one GEMM on a GPU with 4-bit and with 16-bit weights, at up to 16 tokens or from 512",
    .commands = "warpgauge-gemm --suite standard --sweep int4",
    .chart = "gemm-int4",
    .question = "Up to how many tokens do 4-bit weights pay?",
    .mechanism =
        "With few tokens a GEMM waits for its weights, which 4 bits cut to a quarter. With many "
        "it waits for the tensor cores, which still multiply in 16 bits, after dequantisation.",
    .advice = "Use them to decode with large layers, and check your own kernel: some lose far "
              "sooner. Beyond that count, they save memory and little or no time.",
    .advice_if_false = "Use them to save memory, and expect no speed.",
    .parts_differ_in = "the number of tokens",
    .yes = "At every count measured",
    .no = "At no count measured",
    .concept = "The roofline",
};

static void gather_routing(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"gemm", "routing", .where = {{"variant", "auto cublaslt cublas"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *even = wg_member_with(&group, "routing", "even");
        const wg_record *skewed = wg_member_with(&group, "routing", "skewed");
        if (even && skewed && is_tuned(finding, even)) {
            wg_add_evidence(finding, wg_record_is(even, "origin", "vendor"),
                            wg_record_label(even, "{m} rows on {experts} experts, {variant}"),
                            wg_time_over(skewed, even),
                            wg_record_number(skewed, "bytes") == wg_record_number(even, "bytes"));
        }
    }
    wg_add_remark(
        finding,
        "Cases in which skew leaves experts without rows do not count: their weights go unread.");
}

const wg_claim wg_claim_routing = {
    .id = "routing",
    .statement = "Uneven routing slows a layer of experts",
    .quoted = "In PyTorch, by up to 60%",
    .tests = {{"Our time with skewed routing, relative to even",
               "skewed routing takes # the time of even routing in our kernel",
               .at_least = WG_CLEAR_GAIN, .varies = "the rows that each expert gets",
               .statement = "skewed routing, ours", .role = WG_OPTIONAL},
              {"The same for the vendor's", "in the vendor's it takes #", .at_least = WG_CLEAR_GAIN,
               .varies = "the rows that each expert gets",
               .statement = "skewed routing, the vendor's", .role = WG_OPTIONAL}},
    .gather = gather_routing,
    .needs = "one grouped GEMM on a GPU, with even and with skewed routing",
    .commands = "warpgauge-gemm --suite standard --sweep routing",
    .chart = "gemm-routing",
    .question = "Does uneven routing slow a layer of experts?",
    .mechanism = "Each expert's last tile is partly empty, and no one tile size suits them all. "
                 "Busy experts wait for the tensor cores and quiet ones for their weights, so the "
                 "two times add up "
                 "unless they overlap.",
    .advice = "Benchmark with skewed routing too, since even counts flatter the layer.",
    .advice_if_false = "Balance the router for the model's sake, not for this layer's speed.",
    .parts_differ_in = "the kernel",
    .concept = "Tiles",
};

static void gather_longest_sequence(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"attention", "min_seq", .where = {{"variant", "auto cudnn"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *padded = wg_member_at(&group, 0);
        for (size_t i = 0; padded && i < group.count; i++) {
            const wg_record *packed = group.members[i].row;
            const wg_label label =
                wg_record_label(packed, "{min_seq} to {kv_seq} tokens, {variant}");
            /* Where there is nothing to pad, the ratio is only what the offsets cost. */
            if (wg_record_number(packed, "flops") < wg_record_number(padded, "flops") &&
                is_tuned(finding, packed)) {
                wg_add_evidence(finding, 0, label, wg_time_over(padded, packed), true);
                const double work =
                    wg_record_number(padded, "flops") / wg_record_number(packed, "flops");
                wg_add_evidence(finding, 1, label, (wg_estimate){work, work, work}, true);
            }
        }
    }
}

const wg_claim wg_claim_longest_sequence = {
    .id = "longest-sequence",
    .statement = "Padding a batch to its longest sequence wastes time in attention",
    .tests = {{"Attention's time on a batch padded to its longest sequence, relative to packed",
               "a padded batch takes # the time of a packed one", .at_least = WG_CLEAR_GAIN,
               .varies = "how much the lengths differ", .statement = "padded sequences"},
              {"Its FLOPs, relative to packed", ", for # the FLOPs", .statement = "their FLOPs",
               .role = WG_CONTEXT}},
    .gather = gather_longest_sequence,
    .needs = "attention on sequences of mixed lengths, and on as many of the longest",
    .commands = "warpgauge-attention --suite standard --sweep min-seq",
    .chart = "attention-padding",
    .question = "Does padding a batch to its longest sequence cost much?",
    .mechanism =
        "Attention's work goes as the square of the length, so a sequence padded to twice its "
        "length costs four times as much. A packed batch pays only for each sequence's partly "
        "filled tiles.",
    .advice = "Pack the sequences and call a variable-length kernel, or batch those of like length "
              "together.",
    .advice_if_false = "Padding will do at these lengths.",
    .concept = "Tiles",
};
