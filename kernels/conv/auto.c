/* Convolution's `auto`: the first variant that takes the layer on this card. Cost models cannot be
 * compared across variants, so where others often win, the autotuner gets their best too. */
#include "kernels/common/ladder.h"
#include "kernels/common/matmul.h"
#include "kernels/conv/geometry.h"

#if WG_CUDA

enum { STAGE_BYTES = 128, WIDE_TILE = 128, NARROW_TILE = 32 };
/* The most weights at which pointwise can win, on aligned channels and on others. */
enum { ALIGNED_WEIGHTS = 4096, UNALIGNED_WEIGHTS = 20000 };
enum { MAX_VARIANTS = 3, SHARED_CONFIGS = 6 };
/* The most output channels a group, and terms a sum, at which direct can win. */
enum { FEW_OUTPUTS = 16, FEW_TERMS = 160 };
/* The most terms a sum at which planar can win on a filter of several taps. */
enum { GATHERED_TERMS = 300 };

/* Elements of the im2col matrix. With fewer, halo's longer prologue costs more than it saves. */
static const double LARGE_IM2COL = 6e6;

/* Where GEMM's pipelines need a launch for each group or stride phase, or a transposed copy. */
static bool needs_halo(const wg_conv *conv) {
    return conv->groups > 1 ||
           (conv->pass == WG_CONV_DGRAD && conv->stride_h * conv->stride_w > 1) ||
           (conv->pass == WG_CONV_WGRAD && conv->type == WG_TF32);
}

/* Where they load much for each MMA, or pad each tap to a whole stage. */
static bool suits_halo(const wg_conv *conv) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const int inputs = is_dgrad ? conv->k : conv->c;
    const int outputs = is_dgrad ? conv->c : conv->k;
    const int64_t bytes = inputs * (int64_t)wg_dtype_size(conv->type);
    const int taps = conv->r * conv->s;
    if ((double)conv->batch * conv->p * conv->q * taps * inputs < LARGE_IM2COL) {
        return false;
    }
    if (taps == 1) {
        return outputs <= NARROW_TILE;
    }
    if (conv->stride_h * conv->stride_w > 1) {
        return conv->pass == WG_CONV_FWD && outputs < WIDE_TILE && bytes >= STAGE_BYTES / 2;
    }
    return outputs % WIDE_TILE != 0 || bytes % STAGE_BYTES != 0 || conv->type == WG_INT8;
}

/* Where tiles would be mostly empty, or transposes would take longer than the sums. */
static bool suits_direct(const wg_conv *conv) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const int inputs = (is_dgrad ? conv->k : conv->c) / conv->groups;
    const int outputs = (is_dgrad ? conv->c : conv->k) / conv->groups;
    if (conv->layout == WG_NHWC) {
        return conv->type == WG_FP32 && outputs <= FEW_OUTPUTS && inputs * (int64_t)outputs > 1;
    }
    if (conv->type == WG_FP32) {
        return outputs <= FEW_OUTPUTS || conv->r * conv->s * inputs <= FEW_TERMS;
    }
    return outputs <= FEW_OUTPUTS / 2;
}

/* These save a transpose or fill a tile, at a price. So each is autotuned beside the first variant
 * that takes the layer, and never instead of it. */
static bool is_shortcut(const wg_variant *variant, const wg_conv *conv) {
    if (variant == &wg_conv_direct) {
        return suits_direct(conv);
    }
    if (variant == &wg_conv_planar) {
        return conv->r * conv->s == 1 || conv->r * conv->s * conv->c <= GATHERED_TERMS;
    }
    if (variant == &wg_conv_bundled) {
        return conv->c > conv->groups || conv->k > conv->groups;
    }
    return variant == &wg_conv_batched;
}

static bool may_come_first(const wg_variant *variant, const wg_conv *conv) {
    if (variant == &wg_conv_pointwise) { /* elsewhere GEMM's pipelines need no padded copy */
        return !wg_is_vector_spaced(conv->type, conv->c | conv->k, 0, 1) &&
               (int64_t)conv->c * conv->k <= UNALIGNED_WEIGHTS;
    }
    return variant != &wg_conv_halo || needs_halo(conv);
}

/* Whether to autotune `other` beside `first`. */
static bool is_alternative(const wg_variant *other, const wg_variant *first, const wg_conv *conv) {
    if (other == &wg_conv_pointwise) {
        return (first == &wg_conv_hopper || first == &wg_conv_mma) &&
               (int64_t)conv->c * conv->k <= ALIGNED_WEIGHTS;
    }
    if (other == &wg_conv_patch) {
        return first == &wg_conv_pointwise && wg_min(conv->c, conv->k) < NARROW_TILE / 2;
    }
    if (other == &wg_conv_im2col) { /* a patch gains nothing from windows that do not overlap */
        return first == &wg_conv_patch && conv->r <= conv->stride_h && conv->s <= conv->stride_w &&
               conv->r * conv->s > 1;
    }
    if (other == &wg_conv_halo) {
        return first == &wg_conv_mma ||
               (first == &wg_conv_grouped && conv->k / conv->groups >= NARROW_TILE) ||
               ((first == &wg_conv_patch || first == &wg_conv_hopper) && suits_halo(conv));
    }
    if (other == &wg_conv_hopper) {
        return first == &wg_conv_halo || first == &wg_conv_pointwise ||
               (first == &wg_conv_patch && conv->c > NARROW_TILE);
    }
    return other == &wg_conv_tiled && conv->type == WG_FP32 &&
           (first == &wg_conv_winograd || first == &wg_conv_im2col);
}

typedef struct {
    int64_t rung;
    wg_config items[WG_MAX_CONFIGS];
    size_t count;
} candidates;

static bool list_rung(const wg_variant *const *rungs, int64_t rung, const wg_task *task,
                      size_t limit, candidates *own, wg_reason *why) {
    wg_configs list = {.items = own->items,
                       .limit = limit < WG_MAX_CONFIGS ? limit : WG_MAX_CONFIGS};
    const bool takes = task->device->capability >= rungs[rung]->min_capability &&
                       rungs[rung]->configs(task, &list, why);
    own->rung = rung;
    own->count = list.count;
    return takes;
}

enum { SHORTCUTS = 4 }; /* they begin the rungs */

/* The last rung takes every layer. The variants' configurations alternate. */
static bool list_configs(const wg_variant *const *rungs, const wg_task *task, wg_configs *list,
                         wg_reason *why) {
    candidates lists[MAX_VARIANTS];
    int64_t first = SHORTCUTS;
    while (!may_come_first(rungs[first], task->problem) ||
           !list_rung(rungs, first, task, list->limit, lists, why)) {
        first++;
    }
    size_t variants = 1;
    for (int64_t rung = 0; rung < SHORTCUTS && variants < MAX_VARIANTS; rung++) {
        variants += is_shortcut(rungs[rung], task->problem) &&
                    list_rung(rungs, rung, task, list->limit, &lists[variants], why);
    }
    const candidates *const alternatives = &lists[variants];
    for (int64_t rung = SHORTCUTS; rungs[rung] != NULL && variants < MAX_VARIANTS; rung++) {
        variants += is_alternative(rungs[rung], rungs[first], task->problem) &&
                    list_rung(rungs, rung, task, SHARED_CONFIGS, &lists[variants], why);
    }
    for (size_t i = 0; i < WG_MAX_CONFIGS; i++) {
        for (const candidates *own = lists; own < lists + variants; own++) {
            if (i < own->count && (own < alternatives || i < SHARED_CONFIGS / variants)) {
                wg_add_rung_config(list, rungs, own->rung, &own->items[i]);
            }
        }
    }
    return true;
}

WG_DEFINE_AUTO(wg_conv_auto, NULL, list_configs, &wg_conv_batched, &wg_conv_planar,
               &wg_conv_bundled, &wg_conv_direct, &wg_conv_depthwise, &wg_conv_grouped,
               &wg_conv_pointwise, &wg_conv_patch, &wg_conv_im2col, &wg_conv_winograd,
               &wg_conv_halo, &wg_conv_hopper, &wg_conv_mma, &wg_conv_tiled, &wg_conv_naive);

#endif
