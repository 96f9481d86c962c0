/* The cases that every GEMM variant is put through. */
#include <stdio.h>

#include "kernels/gemm/gemm.h"
#include "tests/gemm/coverage.h"
#include "tests/gemm/epilogues.h"
#include "tests/gemm/examples.h"
#include "tests/gemm/opt_in.h"
#include "tests/gemm/scales.h"
#include "tests/gemm/unaligned.h"
#include "tests/support/families.h"

static const wg_kernel_test EDGES[] = {
    {.flags = "--m 128 --n 256 --k 64"},
    {.flags = "--m 136 --n 264 --k 200 --dtype fp16 --epilogue gelu"},
    {.flags = "--m 1 --n 1 --k 1"},
    {.flags = "--m 129 --n 257 --k 65", .data = WG_INTEGERS},
    {.flags = "--m 200 --n 144 --k 400 --dtype fp8"},
    {.flags = "--m 200 --n 144 --k 400 --dtype int8"},
    {.flags = "--m 1 --n 1 --k 1 --dtype fp32 --layout tn"},
    {.flags = "--m 1 --n 8 --k 8"},
    {.flags = "--m 1 --n 264 --k 1032", .data = WG_INTEGERS},
    {.flags = "--m 257 --n 1 --k 128 --dtype fp16"},
    {.flags = "--m 65 --n 63 --k 1 --layout nn"},
    {.flags = "--m 127 --n 255 --k 64 --epilogue bias --residual after"},
    {.flags = "--m 5 --batch 7 --n 24 --k 40 --matrices 3 --layout tt"},
    {.flags = "--m 72 --n 2 --k 72 --epilogue swiglu"},
    {.flags = "--m 130 --n 272 --k 136 --epilogue swiglu --residual after"},
    {.flags = "--m 70 --n 134 --k 48 --dtype fp32 --epilogue swiglu"},
    /* Some results pass fp16's range. */
    {.flags = "--m 16 --n 32 --k 64 --dtype fp16 --epilogue swiglu", .gain = 8},
    {.flags = "--m 64 --n 64 --k 64 --epilogue silu", .gain = 16},
    {.flags = "--m 64 --n 64 --k 64 --dtype fp16 --epilogue relu6", .gain = 0.25},
    {.flags = "--m 129 --n 260 --k 8 --dtype fp32", .data = WG_INTEGERS},
    {.flags = "--m 132 --n 260 --k 72 --dtype fp32 --layout tn --matrices 2"},
    {.flags = "--m 67 --n 130 --k 96 --dtype fp32 --epilogue relu", .data = WG_INTEGERS},
    {.flags = "--m 68 --n 132 --k 32 --dtype fp32 --layout tn"},
    {.flags = "--m 65 --n 136 --k 1040 --dtype fp8", .data = WG_INTEGERS},
    {.flags = "--m 65 --n 136 --k 144 --dtype int8 --epilogue relu --residual before"},
    {.flags = "--m 64 --n 72 --k 4104", .data = WG_INTEGERS},
    /* Interleaved, with each distance from a vector. */
    {.flags = "--m 127 --n 16 --k 1048 --layout tn", .data = WG_INTEGERS},
    {.flags = "--m 58 --n 8 --k 520 --layout tn --dtype fp16"},
    /* Parallel split-K, with an unaligned output; and swapped, with a bias that runs down the tile.
     */
    {.flags = "--m 40 --n 35 --k 2056 --dtype tf32"},
    {.flags = "--m 203 --n 72 --k 64 --matrices 2 --epilogue leaky"},
    {.flags = "--m 72 --n 136 --k 72 --epilogue leaky --residual before"},
    /* Stored from registers, swapped or not, and with K split within a cluster. */
    {.flags = "--m 203 --n 140 --k 72 --matrices 2 --dtype tf32", .data = WG_INTEGERS},
    {.flags = "--m 21 --n 204 --k 1028 --dtype tf32", .data = WG_INTEGERS},
    /* Stored by TMA after swiglu, and over a residual that TMA loaded. */
    {.flags = "--m 130 --n 272 --k 136 --dtype fp16 --epilogue swiglu"},
    {.flags = "--m 200 --n 264 --k 520 --epilogue relu --residual before", .data = WG_INTEGERS},
    {.flags = "--m 77 --n 40 --k 72 --matrices 2 --dtype fp16 --epilogue silu --residual after"},
    /* Long enough for the largest tiles to trade a slot of the store buffer for a stage. */
    {.flags = "--m 264 --n 328 --k 2056 --epilogue bias", .data = WG_INTEGERS},
    /* More of `mma`'s persistent tiles than the emulator has SMs. */
    {.flags = "--m 392 --n 264 --k 392 --dtype fp16 --epilogue bias --residual after",
     .data = WG_INTEGERS},
    /* Split-K in every form, under an epilogue and over several matrices. */
    {.flags = "--m 136 --n 72 --k 1544 --matrices 2 --epilogue relu --residual after",
     .data = WG_INTEGERS},
    {.flags =
         "--m 33 --n 46 --k 1100 --matrices 2 --dtype fp32 --epilogue swiglu --residual after"},
    {.flags = "--m 36 --n 44 --k 1004 --dtype fp32 --layout nn --epilogue gelu --residual before"},
    {.flags = "--m 48 --n 49 --k 701 --dtype fp64 --layout tn --epilogue bias",
     .data = WG_INTEGERS},
    {.flags = "--m 70 --n 40 --k 2064 --dtype int8 --epilogue bias"},
    /* 32-bit results, by TMA or in vectors, and with the generic epilogue where they do not fit. */
    {.flags = "--m 132 --n 264 --k 40 --matrices 2 --dtype tf32 --epilogue gelu --residual after"},
    {.flags = "--m 133 --n 260 --k 40 --matrices 2 --dtype fp32 --epilogue silu --residual after"},
    {.flags = "--m 270 --n 360 --k 72 --dtype tf32 --epilogue relu --residual before",
     .data = WG_INTEGERS},
    {.flags = "--m 150 --n 56 --k 233 --dtype tf32 --epilogue leaky --residual after"},
    /* The generic epilogue: unaligned 16-bit rows with a residual or swiglu. */
    {.flags = "--m 261 --n 355 --k 72 --dtype fp16 --epilogue relu6 --residual before"},
    {.flags = "--m 261 --n 358 --k 72 --epilogue swiglu --residual after"},
    /* tf32 that `mma` loads in MN-major vectors, and fp32 that `tiled` repacks. */
    {.flags = "--m 132 --n 68 --k 301 --dtype tf32 --layout tn", .data = WG_INTEGERS},
    {.flags = "--m 131 --n 136 --k 100 --dtype tf32 --layout nn --matrices 2"},
    {.flags = "--m 132 --n 67 --k 101 --dtype fp32 --layout nn", .data = WG_INTEGERS},
    /* 4-bit weights: stored by TMA, and through the transposing epilogue. */
    {.flags = "--m 21 --n 264 --k 1152 --weights int4 --epilogue relu --residual before"},
    {.flags = "--m 1 --n 1 --k 128 --weights int4"},
    {.flags =
         "--m 203 --n 141 --k 256 --weights int4 --dtype fp16 --epilogue bias --residual after"},
    {.flags = "--m 75 --n 144 --k 384 --weights int4 --epilogue swiglu"},
    {.flags =
         "--m 210 --n 136 --k 256 --weights int4 --experts 9 --routing skewed --epilogue bias"},
    {.flags = "--m 40 --n 35 --k 128 --weights int4 --experts 5 --dtype fp16 --residual after"},
    /* GEMV: each type, with the wide operand K-major and not, and with the thin one as A and as B.
     */
    {.flags = "--m 1 --n 300 --k 4100 --dtype fp32", .data = WG_INTEGERS},
    {.flags = "--m 300 --n 6 --k 523 --dtype fp32 --layout tn --epilogue swiglu"},
    {.flags = "--m 70 --n 3 --k 1028 --dtype tf32 --epilogue silu --residual before"},
    {.flags = "--m 3 --n 70 --k 90 --dtype tf32 --layout nn --epilogue relu6 --residual after"},
    {.flags = "--m 2 --n 100 --k 2001 --dtype fp16 --layout tn", .data = WG_INTEGERS},
    {.flags = "--m 11 --n 37 --k 300 --matrices 2 --layout nn --epilogue gelu --residual after"},
    {.flags = "--m 5 --n 41 --k 2101 --dtype fp64 --layout tt --residual before"},
    {.flags = "--m 44 --n 4 --k 200 --dtype fp64 --layout tt --epilogue leaky --residual before"},
    /* Contiguous vectors, which are read as one row. */
    {.flags = "--m 1 --n 72 --k 1001 --dtype fp16 --layout tn", .data = WG_INTEGERS},
    {.flags = "--m 72 --n 1 --k 136 --matrices 3 --layout nn --epilogue bias"},
    {.flags = "--m 136 --n 72 --k 1 --matrices 2 --dtype fp16", .data = WG_INTEGERS},
    {.flags = "--m 37 --n 44 --k 1 --dtype tf32 --epilogue relu"},
    {.flags = "--m 48 --n 1 --k 1 --dtype int8 --layout nn"},
    /* Batches of small matrices, in the smallest tiles. */
    {.flags = "--m 27 --n 27 --k 136 --matrices 9 --dtype fp16", .data = WG_INTEGERS},
    {.flags = "--m 49 --n 24 --k 32 --matrices 5 --epilogue gelu --residual after"},
    {.flags = "--m 27 --n 30 --k 28 --matrices 5 --dtype tf32 --epilogue bias"},
    /* Unaligned fp32 that is read in place, into an aligned output. */
    {.flags = "--m 133 --n 136 --k 79 --dtype fp32 --epilogue relu", .data = WG_INTEGERS},
    /* Experts: from several tiles each to none, in both layouts and with every kind of store. */
    {.flags = "--m 700 --n 264 --k 136 --experts 37 --routing skewed", .data = WG_INTEGERS},
    {.flags = "--m 21 --n 136 --k 72 --experts 70 --dtype fp16 --layout nn --epilogue gelu "
              "--residual after"},
    {.flags = "--m 150 --n 272 --k 72 --experts 5 --routing skewed --epilogue swiglu"},
    {.flags = "--m 90 --n 67 --k 33 --experts 4 --layout nn", .data = WG_INTEGERS},
    {.flags = "--m 90 --n 68 --k 40 --experts 3 --dtype tf32 --epilogue relu --residual before"},
    {.flags = "--m 170 --n 68 --k 20 --experts 7 --routing skewed --dtype fp32",
     .data = WG_INTEGERS},
    /* So few tiles that clusters split K, and so many that the last are claimed. */
    {.flags = "--m 40 --n 56 --k 1100 --experts 2 --epilogue bias", .data = WG_INTEGERS},
    {.flags = "--m 30 --n 72 --k 1040 --experts 2 --dtype fp8 --scales block"},
    {.flags = "--m 90 --n 264 --k 1032 --experts 20 --routing skewed", .data = WG_INTEGERS},
    {.flags = "--m 430 --n 264 --k 272 --experts 9 --routing skewed --dtype fp8 --scales block"},
    {.flags = "--m 230 --n 136 --k 144 --experts 6 --routing skewed --dtype fp8 --scales row "
              "--epilogue bias"},
};

static const wg_kernel_test LARGE[] = {
    /* Several waves of tiles. */
    {.flags = "--m 4360 --n 2056 --k 328", .data = WG_INTEGERS},
    {.flags = "--m 2177 --n 2431 --k 191 --dtype fp16 --layout nn --epilogue gelu"},
    {.flags = "--m 264 --n 200 --k 136 --matrices 150 --layout tn", .data = WG_INTEGERS},
    {.flags = "--m 2308 --n 2052 --k 264 --dtype fp32", .data = WG_INTEGERS},
    {.flags = "--m 4360 --n 2056 --k 456 --epilogue relu --residual after", .data = WG_INTEGERS},
    {.flags = "--m 2177 --n 4112 --k 72 --dtype fp16 --epilogue swiglu"},
    /* Large K. */
    {.flags = "--m 136 --n 264 --k 65544", .data = WG_INTEGERS},
    {.flags = "--m 300 --n 520 --k 8208 --dtype fp8"},
    {.flags = "--m 64 --n 32 --k 25088 --dtype fp32", .data = WG_INTEGERS},
    {.flags = "--m 283 --n 1280 --k 6912 --epilogue bias --residual before", .data = WG_INTEGERS},
    /* Long enough for the residual to be added during the main loop, in each of two waves. */
    {.flags = "--m 2200 --n 3080 --k 1800 --epilogue relu --residual before", .data = WG_INTEGERS},
    {.flags = "--m 1100 --n 1032 --k 2056 --dtype fp16 --residual before"},
    /* Enough tiles for the widest to rank. */
    {.flags = "--m 1823 --n 2316 --k 516 --dtype tf32", .data = WG_INTEGERS},
    {.flags = "--m 451 --n 8196 --k 1028 --dtype tf32"},
    {.flags = "--m 499 --n 8444 --k 516 --dtype tf32"},
    {.flags = "--m 219 --n 2316 --k 2052 --dtype tf32"},
    {.flags = "--m 2239 --n 4604 --k 1028 --dtype tf32"},
    {.flags = "--m 2056 --n 2312 --k 516 --dtype tf32 --epilogue bias"},
    {.flags = "--m 2056 --n 2312 --k 528 --dtype fp8 --epilogue relu --residual before"},
    {.flags = "--m 2056 --n 2312 --k 528 --dtype int8"},
    {.flags = "--m 4360 --n 3080 --k 1032 --layout nn", .data = WG_INTEGERS},
    {.flags = "--m 4360 --n 3080 --k 1032 --dtype fp16 --epilogue gelu"},
    /* 4-bit weights, over several waves and in every kind of split-K. */
    {.flags = "--m 1100 --n 4360 --k 128 --weights int4"},
    {.flags =
         "--m 1100 --n 4360 --k 896 --weights int4 --dtype fp16 --epilogue gelu --residual after"},
    {.flags = "--m 9 --n 1000 --k 8320 --weights int4 --dtype fp16 --epilogue bias"},
    {.flags = "--m 300 --n 2058 --k 2176 --weights int4 --epilogue swiglu --residual after"},
    {.flags = "--m 3000 --n 1160 --k 640 --weights int4 --experts 90 --routing skewed"},
    /* Experts, over several waves and at every width of wgmma. */
    {.flags = "--m 9000 --n 1160 --k 328 --experts 200 --routing skewed", .data = WG_INTEGERS},
    {.flags = "--m 9000 --n 648 --k 136 --experts 40 --routing skewed --dtype fp16 --layout nn "
              "--epilogue bias --residual after",
     .data = WG_INTEGERS},
    {.flags = "--m 2100 --n 2568 --k 72 --experts 7", .data = WG_INTEGERS},
    {.flags = "--m 3000 --n 72 --k 64 --experts 4096", .data = WG_INTEGERS},
    {.flags = "--m 5001 --n 1160 --k 784 --experts 60 --routing skewed --dtype fp8 --scales block"},
    /* A has more than 2^31 elements. */
    {.flags = "--m 4194432 --n 8 --k 512", .data = WG_INTEGERS},
};

static const wg_refusal INVALID[] = {
    {"--m 65536 --batch 32768", "batch * m is 2147483648"},
    {"--m 1G --n 1G --k 1G --matrices 1G", "A has 1073741824 x 1073741824 x 1073741824"},
    {"--n 7 --epilogue swiglu", "n must be even, not 7"},
    {"--epilogue swiglu --residual before", "not before"},
    {"--dtype int8 --epilogue gelu", "not gelu"},
    {"--scales row", "scales row and block need dtype fp8, not bf16"},
    {"--dtype fp8 --scales block --layout nn",
     "scales row and block need matrices 1 and layout nt"},
    {"--weights int4 --dtype fp8", "weights int4 needs dtype fp16 or bf16, not fp8"},
    {"--weights int4 --k 192", "k to be a multiple of 128, not 192"},
    {"--weights int4 --matrices 2", "weights int4 needs matrices 1"},
    {"--routing skewed", "routing skewed needs experts above 1"},
    {"--experts 8 --matrices 2", "experts above 1 needs matrices 1"},
    {"--experts 8 --layout tn", "layout nt or nn"},
};

static const wg_dtype TYPES[] = {WG_BF16, WG_FP16, WG_FP32, WG_BF16, WG_TF32, WG_FP8,
                                 WG_FP16, WG_INT8, WG_BF16, WG_FP64, WG_FP32};
static const char *const LAYOUTS[] = {"nt", "nn", "tn", "tt"};
/* The first four keep integers exact, and only the last cannot take a residual before it. */
static const char *const EPILOGUES[] = {"none",  "none", "bias", "relu",  "relu6",
                                        "leaky", "silu", "gelu", "swiglu"};
static const char *const RESIDUALS[] = {"none", "none", "after", "before"};
enum { EXACT_EPILOGUES = 4, MOST = 272, MOST_K = 400 };

/* The count of TYPES is odd, so these draws meet each in every layout, with rows aligned and not.
 */
enum { DRAWS = WG_COUNT(TYPES) * WG_COUNT(LAYOUTS) * 2 };

static void draw(int index, uint64_t *random, wg_kernel_test *trial) {
    const wg_dtype type = TYPES[(size_t)index % WG_COUNT(TYPES)];
    const char *layout = LAYOUTS[(size_t)index / 2 % WG_COUNT(LAYOUTS)];
    const int aligned_unit = wg_dtype_size(type) == 1 ? 16 : 8;
    const int unit = index % 2 == 0 ? aligned_unit : 1;
    const int m = wg_draw_multiple(random, layout[0] == 't' ? unit : 1, MOST);
    const int n = wg_draw_multiple(random, unit, MOST);
    const int k = wg_draw_multiple(random, unit, MOST_K);
    const int matrices = wg_random_below(random, 4) == 0 ? 3 : 1;

    const bool exact = wg_random_below(random, 3) == 0;
    const bool plain = wg_random_below(random, 4) == 0;
    const int64_t epilogues =
        exact || type == WG_INT8 ? EXACT_EPILOGUES : (int64_t)WG_COUNT(EPILOGUES);
    const size_t epilogue = plain ? 0 : (size_t)wg_random_below(random, epilogues);
    const bool gated = epilogue == WG_COUNT(EPILOGUES) - 1;
    const int64_t residual =
        plain ? 0 : wg_random_below(random, (int64_t)WG_COUNT(RESIDUALS) - gated);
    trial->data = exact ? WG_INTEGERS : WG_RANDOM;
    snprintf(
        trial->flags, sizeof trial->flags,
        "--m %d --n %d --k %d --matrices %d --dtype %s --layout %s --epilogue %s --residual %s", m,
        gated ? n + n % 2 : n, k, matrices, wg_dtype_name(type), layout, EPILOGUES[epilogue],
        RESIDUALS[residual]);
}

static bool vendor_may_refuse(const wg_variant *variant, const wg_gemm *gemm) {
    const bool is_fused = gemm->epilogue != WG_EPILOGUE_NONE || gemm->residual != WG_RESIDUAL_NONE;
    const bool is_nt = !gemm->a_transposed && gemm->b_transposed;
    if (gemm->weights != WG_WEIGHTS_SAME || (variant != &wg_gemm_cublas && gemm->experts > 0)) {
        return true;
    }
    if (variant == &wg_gemm_cublas && (is_fused || gemm->type == WG_FP8)) {
        return true;
    }
    if (wg_dtype_size(gemm->type) == 1) { /* fp8 also depends on the card */
        return gemm->type == WG_FP8 || is_fused || !is_nt || gemm->n % 4 != 0 || gemm->k % 4 != 0;
    }
    const bool is_activated = gemm->epilogue > WG_EPILOGUE_BIAS;
    const bool has_activation = gemm->epilogue == WG_EPILOGUE_RELU ||
                                (gemm->epilogue == WG_EPILOGUE_GELU && gemm->type != WG_FP64);
    return is_activated && (!has_activation || gemm->residual == WG_RESIDUAL_AFTER);
}

static bool may_refuse(const wg_variant *variant, const void *problem) {
    const wg_gemm *gemm = problem;
    if (variant->origin == WG_VENDOR) {
        return vendor_may_refuse(variant, gemm);
    }
    if ((gemm->weights != WG_WEIGHTS_SAME || gemm->scales != WG_SCALES_TENSOR) &&
        variant == &wg_gemm_tiled) {
        return true;
    }
    return (gemm->type == WG_FP32 && variant != &wg_gemm_tiled) ||
           (gemm->type == WG_FP64 && variant == &wg_gemm_hopper);
}

Suite *wg_test_suite(void) {
    static const wg_family_tests tests = {
        .family = &wg_gemm_family,
        .may_refuse = may_refuse,
        .edges = EDGES,
        .edge_count = WG_COUNT(EDGES),
        .vendor_edges = WG_COUNT(EDGES),
        .draw = draw,
        .draws = DRAWS,
        .vendor_draws = DRAWS / 2,
        .large = LARGE,
        .large_count = WG_COUNT(LARGE),
        .invalid = INVALID,
        .invalid_count = WG_COUNT(INVALID),
    };
    Suite *suite = wg_family_suite(&tests);
    suite_add_tcase(suite, wg_gemm_examples());
    wg_add_unaligned_tests(suite);
    wg_add_epilogue_tests(suite);
    wg_add_opt_in_tests(suite);
    wg_add_scale_tests(suite);
#if WG_CUDA
    wg_add_coverage_tests(suite, &tests);
#endif
    return suite;
}
