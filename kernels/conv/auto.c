/* Convolution's `auto`: the first variant that takes the layer on this card. Cost models cannot be
 * compared across variants, so where another often wins, the autotuner gets its best too. */
#include "kernels/common/ladder.h"
#include "kernels/conv/conv.h"

#if WG_CUDA

enum { STAGE_BYTES = 128, WIDE_TILE = 128, RIVAL_CONFIGS = 3 };

/* Elements of the im2col matrix. With fewer, halo's longer prologue costs more than it saves. */
static const double LARGE_IM2COL = 1.5e7;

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
    const bool is_padded = inputs * (int64_t)wg_dtype_size(conv->type) % STAGE_BYTES != 0;
    const int taps = conv->r * conv->s;
    return taps > 1 && conv->stride_h * conv->stride_w == 1 &&
           (outputs % WIDE_TILE != 0 || is_padded) &&
           (double)conv->batch * conv->p * conv->q * taps * inputs >= LARGE_IM2COL;
}

/* The variant to autotune beside `first`, or NULL. */
static const wg_variant *rival_of(const wg_variant *first, const wg_conv *conv) {
    if (first == &wg_conv_patch && conv->r <= conv->stride_h && conv->s <= conv->stride_w &&
        conv->r * conv->s > 1) {
        return &wg_conv_im2col; /* a patch gains nothing from windows that do not overlap */
    }
    if (first == &wg_conv_patch || first == &wg_conv_hopper) {
        return suits_halo(conv) ? &wg_conv_halo : NULL;
    }
    if (first == &wg_conv_halo) {
        return &wg_conv_hopper;
    }
    if (first == &wg_conv_mma) {
        return &wg_conv_halo;
    }
    return conv->type == WG_FP32 && (first == &wg_conv_winograd || first == &wg_conv_im2col)
               ? &wg_conv_tiled
               : NULL;
}

typedef struct {
    int64_t rung;
    wg_config items[WG_MAX_CONFIGS];
    size_t count;
} offer;

static bool ask(const wg_variant *variant, const wg_task *task, size_t limit, offer *own,
                wg_reason *why) {
    wg_configs list = {.items = own->items,
                       .limit = limit < WG_MAX_CONFIGS ? limit : WG_MAX_CONFIGS};
    const bool takes =
        task->device->capability >= variant->min_capability && variant->configs(task, &list, why);
    own->count = takes ? list.count : 0;
    return takes;
}

/* The last rung takes every layer. */
static bool list_configs(const wg_variant *const *rungs, const wg_task *task, wg_configs *list,
                         wg_reason *why) {
    offer first = {0};
    while ((rungs[first.rung] == &wg_conv_halo && !needs_halo(task->problem)) ||
           !ask(rungs[first.rung], task, list->limit, &first, why)) {
        first.rung++;
    }
    offer second = {0};
    const wg_variant *rival = rival_of(rungs[first.rung], task->problem);
    if (rival != NULL && ask(rival, task, RIVAL_CONFIGS, &second, why)) {
        while (rungs[second.rung] != rival) {
            second.rung++;
        }
    }
    for (size_t i = 0; i < first.count || i < second.count; i++) {
        if (i < first.count) {
            wg_add_rung_config(list, rungs, first.rung, &first.items[i]);
        }
        if (i < second.count) {
            wg_add_rung_config(list, rungs, second.rung, &second.items[i]);
        }
    }
    return true;
}

WG_DEFINE_AUTO_WITH(wg_conv_auto, list_configs, &wg_conv_depthwise, &wg_conv_grouped,
                    &wg_conv_patch, &wg_conv_im2col, &wg_conv_winograd, &wg_conv_halo,
                    &wg_conv_hopper, &wg_conv_mma, &wg_conv_tiled, &wg_conv_naive);

#endif
