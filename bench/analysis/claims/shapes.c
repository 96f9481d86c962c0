/* Claims about the sizes of GEMMs and the kernels chosen for them. */
#include "bench/analysis/allocate.h"
#include "bench/analysis/claims/claims.h"
#include "harness/cliffs/batch8.h"

#include <math.h>
#include <stdlib.h>

#define MAIN_VARIANTS "variant", "auto cublaslt cudnn vendor"

typedef struct {
    size_t all, at_waves, at_full_tiles, past_multiples;
} cliff_tally;

/* Only a sweep that knows its waves can set the two explanations against each other. */
static void count_cliffs(const wg_sweep_point *points, size_t count, cliff_tally *tally) {
    wg_cliffs cliffs;
    wg_or_exit(wg_find_cliffs(points, count, &cliffs) ? tally : NULL);
    for (size_t i = 0; i < cliffs.count; i++) {
        tally->all++;
        tally->at_waves += cliffs.items[i].cause == WG_CLIFF_WAVE;
        tally->at_full_tiles += wg_leaves_full_tiles(&cliffs.items[i]);
        tally->past_multiples += cliffs.items[i].before->value % WG_ROUND_SIZE == 0;
    }
    free(cliffs.items);
}

/* The figures that people quote are for one network's training step. */
static void remark_on_yolov5(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {
        "model", "batch",
        .where = {{"model", "yolov5s"}, {"pass", "train"}, {"variant", "vendor"}}};
    bool is_run = false;
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *below = wg_member_at(&group, 31), *multiple = wg_member_at(&group, 32),
                        *above = wg_member_at(&group, 34);
        if (below && multiple && above) {
            wg_add_remark(
                finding,
                "Training YOLOv5s, the time per image changes by %+.1f%% from batch 31 to "
                "32 (quoted: -9%%), and by %+.1f%% from 32 to 34 (quoted: +7%%). ",
                100 * (wg_cost_over(multiple, below, "batch").median - 1),
                100 * (wg_cost_over(above, multiple, "batch").median - 1));
            is_run = true;
        }
    }
    if (!is_run) {
        wg_add_remark(finding, "YOLOv5 training itself was not run: the last command does that. ");
    }
}

static void gather_batch_8(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"gemm conv attention model", "batch", .where = {{MAIN_VARIANTS}}};
    cliff_tally tally = {0};
    remark_on_yolov5(run, finding);
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        wg_sweep_point *points = wg_group_as_sweep(&group);
        const wg_batch8 test = wg_test_batch8(points, group.count);
        wg_add_evidence(finding, 0,
                        wg_format_label("%s%s", wg_batch_sweep_label(group.first).text,
                                        test.knows_waves ? "" : ", waves unknown"),
                        (wg_estimate){1 + test.effect, 1 + test.low, 1 + test.high}, true);
        if (test.multiples >= WG_MIN_MULTIPLES && test.knows_waves) {
            count_cliffs(points, group.count, &tally);
        }
        free(points);
    }
    if (tally.all > 0) {
        wg_add_remark(
            finding,
            "In the sweeps that report their waves, the time per item clearly rises at %zu "
            "steps. Wave quantization explains %zu of them, and at %zu more the last wave was "
            "full and other tiles took over. Of all the steps, %zu come just after a "
            "multiple of 8, where chance would put %.1f.",
            tally.all, tally.at_waves, tally.at_full_tiles, tally.past_multiples,
            (double)tally.all / WG_ROUND_SIZE);
    }
}

const wg_claim wg_claim_batch_8 = {
    "batch-8",
    "A batch that is a multiple of 8 costs less per item",
    "In YOLOv5 training, 32 to 34 costs 7% (RTX 3080) and 31 to 32 gains 9% (V100)",
    {{"Time per item at multiples of 8, relative to their neighbours' trend and away from wave "
      "boundaries",
      "multiples of 8 take # their neighbours' time per item", .at_most = WG_ANY_SAVING,
      .quoted = {0.92, 0.93}, .has_independent_errors = true}},
    gather_batch_8,
    "a sweep of the batch with three multiples of 8, each between its neighbours and clear of a "
    "wave boundary",
    "warpgauge-gemm --suite standard --sweep batch\n"
    "warpgauge-conv --suite standard --sweep batch\n"
    "warpgauge-attention --suite standard --sweep batch\n"
    "warpgauge-model --model yolov5s --pass train --batch 30:41 --variant vendor",
    "gemm-batch conv-batch attention-batch",
    "Is a batch that is a multiple of 8 faster per item?",
    "The batch sets the number of tiles, not the alignment of any row. Time jumps where the tiles "
    "need one more wave of SMs (wave quantization).",
    "Use a multiple of 8, and confirm it with a sweep of your own layers.",
    "Sweep the batches around yours, and take the last one before a jump."};

static wg_estimate unaligned_over_aligned(const wg_groups *group) {
    wg_geometric_mean mean = {0};
    for (size_t i = 1; i < group->count; i++) {
        const wg_member *below = &group->members[i - 1];
        const wg_member *above = below + 1;
        if (above->value != below->value + 1) {
            continue;
        }
        if (fmod(below->value, WG_ROUND_SIZE) == 0) {
            wg_add_to_mean(&mean, wg_cost_over(above->row, below->row, "flops"));
        } else if (fmod(above->value, WG_ROUND_SIZE) == 0) {
            wg_add_to_mean(&mean, wg_cost_over(below->row, above->row, "flops"));
        }
    }
    return wg_mean_ratio(&mean);
}

static void gather_dim_8(const wg_reported_run *run, wg_finding *finding) {
    static const struct {
        const char *family, *axis, *label;
    } SIZES[] = {{"gemm", "m", "GEMM m, at n {n} and k {k}, {dtype}, {variant}"},
                 {"gemm", "n", "GEMM n, at m {m} and k {k}, {dtype}, {variant}"},
                 {"gemm", "k", "GEMM k, at m {m} and n {n}, {dtype}, {variant}"},
                 {"conv", "c", "conv {pass}, channels in, at {h}x{w}, {dtype}, {variant}"},
                 {"conv", "k", "conv {pass}, channels out, at {h}x{w}, {dtype}, {variant}"}};
    for (size_t i = 0; i < WG_COUNT(SIZES); i++) {
        const wg_grouping sweeps = {SIZES[i].family, SIZES[i].axis, .where = {{MAIN_VARIANTS}}};
        for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
            wg_add_evidence(finding, 0, wg_record_label(group.first, SIZES[i].label),
                            unaligned_over_aligned(&group),
                            wg_record_is(group.first, "origin", "vendor"));
        }
    }
    wg_add_remark(finding, "Only the vendor's kernels count, since frameworks run those.");
}

const wg_claim wg_claim_dim_8 = {
    "dim-8",
    "Matrix sizes and channel counts should be multiples of 8",
    NULL,
    {{"Time per FLOP one step off a multiple of 8, relative to the multiple",
      "one step off a multiple of 8, the vendor takes # the time per FLOP", .at_least = WG_ANY_GAIN,
      .varies = "which size it is"}},
    gather_dim_8,
    "the vendor's times at a size that is a multiple of 8, and one beside it",
    "warpgauge-gemm --suite standard --sweep step-m,step-n,step-k\n"
    "warpgauge-conv --suite standard --sweep step-k",
    "gemm-steps conv-channels gemm-shapes",
    "Do matrix sizes and channel counts need to be multiples of 8?",
    "Tensor-core kernels load 16-byte vectors. A size that sets a row's length in memory breaks "
    "their alignment, and the library falls back to narrower loads.",
    "Pad each size that sets a row's length, such as channels, hidden size and vocabulary, to a "
    "multiple of 8.",
    "Leave the sizes as they are."};

static void gather_autotune(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"gemm conv attention", "variant", .where = {{"origin", "vendor"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const char *library = wg_record_is(group.first, "family", "gemm") ? "cublaslt" : "cudnn";
        const wg_record *best = wg_member_with(&group, "variant", library);
        const wg_record *first =
            wg_member_with(&group, "variant", wg_format_label("%s-first", library).text);
        if (best && first) {
            wg_add_evidence(finding, 0, wg_record_label(best, "{family} {name}"),
                            wg_time_over(first, best), true);
        }
    }
}

const wg_claim wg_claim_autotune = {
    "autotune",
    "Choosing kernels by timing gains about 15%",
    NULL,
    {{"Time of the vendor's first suggestion, relative to its best",
      "the vendor's first choice takes # the time of its best", .at_least = WG_CLEAR_GAIN,
      .quoted = {1.15, 1.15}, .varies = "the shape"}},
    gather_autotune,
    "a case timed with both the vendor's first suggestion and its best",
    "warpgauge-gemm --suite standard --sweep autotune\n"
    "warpgauge-conv --suite standard --sweep autotune",
    NULL,
    "Does autotuning (cudnn.benchmark) gain about 15%?",
    "The libraries' heuristics rank kernels without timing them.",
    "Autotune wherever shapes repeat.",
    "Expect little on shapes like these, and check unusual ones of your own."};
