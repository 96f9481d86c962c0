/* Claims about the sizes of GEMMs and the kernels chosen for them. */
#include "bench/analysis/allocate.h"
#include "bench/analysis/claims/claims.h"
#include "harness/cliffs/batch8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAIN_VARIANTS "variant", "auto cublaslt cudnn vendor"
#define YOLO_TRAINING .where = {{"model", "yolov5s"}, {"pass", "train"}, {"variant", "vendor"}}

enum { MULTIPLES, TO_32, TO_34, PADDED_HEAD }; /* the parts of batch-8 */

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

/* Whether each multiple of 8 with both neighbours is clearly faster per item than they are. */
static bool favours_multiples(const wg_groups *sweep) {
    for (size_t i = 1; i + 1 < sweep->count; i++) {
        const wg_member *at = &sweep->members[i], *below = at - 1, *above = at + 1;
        if (fmod(at->value, WG_ROUND_SIZE) == 0 && above->value - below->value == 2 &&
            wg_cost_over(at->row, below->row, "batch").median *
                    wg_cost_over(at->row, above->row, "batch").median >
                WG_ANY_SAVING * WG_ANY_SAVING) {
            return false;
        }
    }
    return true;
}

/* The figures that people quote are for this network's training step, with its head as it is. */
static void add_yolov5_steps(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"model", "batch", YOLO_TRAINING};
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        const wg_record *below = wg_member_at(&group, 31), *multiple = wg_member_at(&group, 32),
                        *above = wg_member_at(&group, 34);
        if (!below || !multiple || !above || wg_record_is(multiple, "pad", "1")) {
            continue;
        }
        const wg_label label = wg_batch_sweep_label(multiple);
        wg_add_evidence(finding, TO_32, label, wg_cost_over(multiple, below, "batch"), true);
        wg_add_evidence(finding, TO_34, label, wg_cost_over(above, multiple, "batch"), true);
        if (!favours_multiples(&group)) {
            finding->tests[TO_32].other_cause = finding->tests[TO_34].other_cause =
                "the kernels that each batch gets, not on multiples of 8";
        }
        const wg_member *best = wg_fastest_member(&group, true);
        wg_add_remark(
            finding,
            "Of YOLOv5s's batches from %.0f to %.0f, the best is %.0f, at %s the time per "
            "image of 32. ",
            group.members->value, wg_record_number(group.last, "batch"), best->value,
            wg_ratio_text(wg_cost_over(best->row, multiple, "batch").median).text);
    }
    if (finding->tests[TO_34].count == 0) {
        wg_add_remark(finding, "YOLOv5 training itself was not run: the last command does that, on "
                               "a card with room for it. ");
    }
}

static void add_padded_head(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"model", "pad", YOLO_TRAINING};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *plain = wg_member_at(&group, 0), *padded = wg_member_at(&group, 1);
        if (plain && padded && wg_record_is(plain, "classes", "0")) {
            wg_add_evidence(finding, PADDED_HEAD, wg_record_label(plain, "{dtype}, batch {batch}"),
                            wg_time_over(plain, padded), true);
        }
    }
}

static void gather_batch_8(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping sweeps = {"gemm conv attention model", "batch", .where = {{MAIN_VARIANTS}}};
    cliff_tally tally = {0};
    add_yolov5_steps(run, finding);
    add_padded_head(run, finding);
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        wg_sweep_point *points = wg_group_as_sweep(&group);
        const wg_batch8 test = wg_test_batch8(points, group.count);
        wg_add_evidence(finding, MULTIPLES,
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
    .id = "batch-8",
    .statement = "A batch that is a multiple of 8 costs less per item",
    .quoted = "In YOLOv5 training, 32 to 34 costs 7% (RTX 3080) and 31 to 32 gains 9% (V100)",
    .tests = {[MULTIPLES] = {"Time per item at multiples of 8, relative to their neighbours' trend "
                             "and away from wave boundaries",
                             "multiples of 8 take # their neighbours' time per item",
                             .at_most = WG_ANY_SAVING, .quoted = {0.92, 0.93},
                             .has_independent_errors = true, .role = WG_OPTIONAL,
                             .statement = "multiples of 8", .beyond_quoted = "the layer"},
              [TO_32] = {"YOLOv5s's training time per image at batch 32, relative to 31",
                         "in YOLOv5s training, batch 32 takes # the time per image of 31",
                         .at_most = WG_ANY_SAVING, .quoted = {0.92, 0.92},
                         .statement = "YOLOv5, 31 to 32", .beyond_quoted = "the card",
                         .role = WG_OPTIONAL},
              [TO_34] = {"Its time per image at batch 34, relative to 32",
                         ", and 34 takes # that of 32", .at_least = WG_ANY_GAIN,
                         .quoted = {1.07, 1.07}, .statement = "YOLOv5, 32 to 34",
                         .beyond_quoted = "the card", .role = WG_OPTIONAL},
              [PADDED_HEAD] = {"YOLOv5s's training throughput with its head padded from 255 "
                               "channels to 256, relative to unpadded",
                               "padding its 255-channel head to 256 gives # the throughput",
                               .statement = "YOLOv5's padded head", .role = WG_CONTEXT}},
    .gather = gather_batch_8,
    .needs = "a sweep of the batch with three multiples of 8, each between its neighbours and "
             "clear of a "
             "wave boundary",
    .commands = "warpgauge-gemm --suite standard --sweep batch\n"
                "warpgauge-conv --suite standard --sweep batch\n"
                "warpgauge-attention --suite standard --sweep batch\n"
                "warpgauge-model --suite standard --sweep batch",
    .chart = "model-batch",
    .question = "Is a batch that is a multiple of 8 faster per item?",
    .mechanism = "The batch sets the number of tiles, not the alignment of any row. Time jumps "
                 "where the tiles "
                 "need one more wave of SMs (wave quantization).",
    .advice =
        "Sweep the batches around yours, multiples of 8 among them. Pad the channel counts first.",
    .advice_if_false = "Sweep the batches around yours, and take the last one before a jump. Keep "
                       "multiples of 8 for channel counts.",
    .concept = "Waves",
    .parts_differ_in = "the workload",
};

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

/* The time of each unaligned size, once it is padded to the next multiple. */
static void add_padding_costs(const wg_groups *group, wg_estimate *range) {
    for (size_t i = 0; i < group->count; i++) {
        const wg_member *size = &group->members[i];
        const wg_record *padded =
            wg_member_at(group, WG_ROUND_SIZE * ceil(size->value / WG_ROUND_SIZE));
        if (padded && padded != size->row) {
            const double ratio = wg_time_over(padded, size->row).median;
            range->low = fmin(range->low, ratio);
            range->high = fmax(range->high, ratio);
        }
    }
}

static void gather_dim_8(const wg_reported_run *run, wg_finding *finding) {
    static const struct {
        size_t part;
        const char *family, *axis, *label;
    } SIZES[] = {{0, "gemm", "n", "m {m}, k {k}, {layout}, {dtype}, {variant}"},
                 {1, "gemm", "k", "m {m}, n {n}, {layout}, {dtype}, {variant}"},
                 {2, "gemm", "m", "n {n}, k {k}, {layout}, {dtype}, {variant}"},
                 {3, "conv", "c", "{pass}, channels in, at {h}x{w}, {dtype}, {variant}"},
                 {3, "conv", "k", "{pass}, channels out, at {h}x{w}, {dtype}, {variant}"}};
    wg_add_remark(finding, "Only the vendor's kernels count, since frameworks run those.");
    finding->lacks_rows = true; /* m alone says nothing of the length of a row */
    const char *opening = " Padding to the next multiple multiplies the time by";
    for (size_t i = 0; i < WG_COUNT(SIZES); i++) {
        const wg_grouping sweeps = {SIZES[i].family, SIZES[i].axis, .where = {{MAIN_VARIANTS}}};
        wg_estimate padding = {.low = HUGE_VAL};
        for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
            /* That sweep steps only across whole tiles, which is another effect. */
            if (wg_record_is(group.first, "sweep", "tokens")) {
                continue;
            }
            const bool is_vendor = wg_record_is(group.first, "origin", "vendor");
            const wg_estimate ratio = unaligned_over_aligned(&group);
            wg_add_evidence(finding, SIZES[i].part, wg_record_label(group.first, SIZES[i].label),
                            ratio, is_vendor);
            if (is_vendor && ratio.median > 0) {
                finding->lacks_rows &= strcmp(SIZES[i].axis, "m") == 0;
                add_padding_costs(&group, &padding);
            }
        }
        if (padding.high > 0) {
            wg_add_remark(finding, "%s %s to %s for %s %s", opening,
                          wg_figure_text(padding.low).text, wg_figure_text(padding.high).text,
                          SIZES[i].family, SIZES[i].axis);
            opening = ",";
        }
    }
    wg_add_remark(finding, "%s", *opening == ',' ? "." : "");
}

#define SIZE_PART(size)                                                                            \
    {                                                                                              \
        "Time per FLOP with " size " one step off a multiple of 8, relative to the multiple",      \
            "# for " size, .at_least = WG_CLEAR_GAIN, .statement = (size), .role = WG_OPTIONAL     \
    }

const wg_claim wg_claim_dim_8 = {
    .id = "dim-8",
    .statement = "Matrix sizes and channel counts should be multiples of 8",
    .tests = {SIZE_PART("n"), SIZE_PART("k"), SIZE_PART("m"), SIZE_PART("channels")},
    .gather = gather_dim_8,
    .needs =
        "the vendor's times at an n, k or channel count that is a multiple of 8, and one beside it",
    .commands = "warpgauge-gemm --suite standard --sweep step-m,step-n,step-k\n"
                "warpgauge-conv --suite standard --sweep step-k",
    .chart = "gemm-steps",
    .question = "Do matrix sizes and channel counts need to be multiples of 8?",
    .mechanism = "The fastest kernels load 16-byte vectors. A size that sets a row's length in "
                 "memory breaks "
                 "their alignment, and the library falls back to narrower loads.",
    .advice = "Pad each size that sets a row's length, such as channels, hidden size and "
              "vocabulary, to a "
              "multiple of 8.",
    .advice_if_false = "Leave the sizes as they are.",
    .lead = "one step off a multiple of 8, the vendor's time per FLOP is ",
    .parts_differ_in = "which size it is",
    .concept = "Tiles",
};

/* A network gains about its layers' mean, so one bad choice is named but decides nothing. */
static void gather_autotune(const wg_reported_run *run, wg_finding *finding) {
    double worst[2] = {0, 0};
    const wg_grouping cases = {"gemm conv attention", "variant", .where = {{"origin", "vendor"}}};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const bool is_gemm = wg_record_is(group.first, "family", "gemm");
        const char *library = is_gemm ? "cublaslt" : "cudnn";
        const wg_record *best = wg_member_with(&group, "variant", library);
        const wg_record *first =
            wg_member_with(&group, "variant", wg_format_label("%s-first", library).text);
        if (!best || !first) {
            continue;
        }
        const wg_estimate ratio = wg_time_over(first, best);
        wg_add_evidence(finding, is_gemm, wg_record_label(best, "{name}{pass? #}"), ratio, true);
        if (ratio.median > worst[is_gemm]) {
            worst[is_gemm] = ratio.median;
            finding->tests[is_gemm].detail =
                wg_format_label("%s in the worst layer", wg_ratio_text(ratio.median).text);
        }
    }
}

const wg_claim wg_claim_autotune = {
    .id = "autotune",
    .statement = "Choosing kernels by timing gains about 15%",
    .tests = {{"Time of cuDNN's first suggestion, relative to its best",
               "cuDNN's first choice takes # the time of its best", .at_least = WG_CLEAR_GAIN,
               .quoted = {1.15, 1.15}, .statement = "autotuning cuDNN",
               .beyond_quoted = "the layer", .role = WG_OPTIONAL},
              {"Time of cuBLASLt's first suggestion, relative to its best",
               "cuBLASLt's first choice takes # the time of its best", .at_least = WG_CLEAR_GAIN,
               .quoted = {1.15, 1.15}, .statement = "autotuning cuBLASLt",
               .beyond_quoted = "the layer", .role = WG_OPTIONAL}},
    .gather = gather_autotune,
    .needs = "a case timed with both the vendor's first suggestion and its best",
    .commands = "warpgauge-gemm --suite standard --sweep autotune\n"
                "warpgauge-conv --suite standard --sweep autotune",
    .chart = "autotune",
    .question = "Does autotuning (cudnn.benchmark) gain about 15%?",
    .mechanism = "The libraries' heuristics rank kernels without timing them.",
    .advice = "Autotune wherever shapes repeat.",
    .advice_if_false = "Expect little on shapes like these, and check unusual ones of your own.",
    .parts_differ_in = "the library",
};

static void gather_burst(const wg_reported_run *run, wg_finding *finding) {
    const wg_grouping cases = {"gemm conv attention", "mode", .where = {{MAIN_VARIANTS}}};
    double best_tflops = 0;
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *burst = wg_member_with(&group, "mode", "burst");
        const wg_record *sustained = wg_member_with(&group, "mode", "sustained");
        if (!burst || !sustained) {
            continue;
        }
        const wg_label label = wg_record_label(burst, "{family} {name}, {variant}");
        wg_add_evidence(finding, 0, label, wg_time_over(burst, sustained), true);
        const double watts = wg_record_number(sustained, "watts");
        if (watts > 0) {
            wg_add_remark(finding,
                          "Sustained, %s draws %.0f W at %.0f MHz, against %.0f MHz in a burst. ",
                          label.text, watts, wg_record_number(sustained, "sm_mhz"),
                          wg_record_number(burst, "sm_mhz"));
        }
        if (wg_record_number(burst, "tflops") > best_tflops) {
            best_tflops = wg_record_number(burst, "tflops");
            finding->tests->detail =
                wg_format_label("%s: %s against %s TFLOP/s", burst->variant,
                                wg_figure_text(wg_record_number(sustained, "tflops")).text,
                                wg_figure_text(best_tflops).text);
        }
    }
}

const wg_claim wg_claim_burst = {
    .id = "burst",
    .statement = "A short benchmark overstates what a long run sustains",
    .tests = {{"Throughput once the clock has settled, relative to that in short bursts",
               "a long run sustains # the rate of a burst", .at_most = WG_ANY_SAVING}},
    .gather = gather_burst,
    .needs = "one kernel timed in both burst and sustained mode",
    .commands = "warpgauge-gemm --suite standard --sweep ladder,sustained",
    .chart = "gemm-sustained",
    .question = "Does a short benchmark overstate a long run's speed?",
    .mechanism = "Dense arithmetic can reach the power limit within a second, and the card "
                 "then lowers its clock.",
    .advice = "Plan capacity from --mode sustained, and compare only figures of one mode.",
    .advice_if_false = "Short timings will do on this card.",
    .concept = "The roofline",
};
