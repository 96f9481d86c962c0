/* Each pass of a convolution as windows that slide over a source. */
#include "kernels/conv/dimension.h"
#include "kernels/conv/patch/patch.h"

/* A tap of FULL_CHANNELS fills a stage of implicit GEMM, which then wastes nothing. */
enum { FEW_FILTERS = 16, FEW_CHANNELS = 32, FULL_CHANNELS = 64 };
/* These keep a patch's offsets, and positions along a row, far from the end of an int. */
enum { MAX_REACH = 1 << 10, MAX_FILTERS = 1 << 12, MAX_WEIGHTS = 1 << 28 };

/* One window covers the taps of every phase. `weight_distance` is between the filter's taps. */
static wg_patch_axis axis_of(const wg_conv_dim *dim, int weight_distance) {
    int64_t first = INT32_MAX, last = INT32_MIN;
    for (int i = 0; i < dim->phases; i++) {
        const wg_stride_phase *phase = &dim->phase[i];
        if (phase->taps > 0) {
            first = wg_min(first, phase->offset);
            last = wg_max(last, phase->offset + (phase->taps - 1) * dim->dilation);
        }
    }
    return (wg_patch_axis){.source = dim->sources,
                           .windows = wg_phase_outputs(dim),
                           .result = dim->outputs,
                           .stride = dim->stride,
                           .pad = (int)-first,
                           .span = (int)(last - first + 1),
                           .tap_distance = dim->dilation,
                           .weight_distance = dim->tap_step * weight_distance,
                           .phases = dim->phases};
}

/* With an odd count of channels, pairs straddle pixels. They can still be read whole if taps are
 * neighbours, and if all windows begin on the same side of a pair. */
static wg_patch_gather choose_gather(const wg_patch_problem *problem) {
    const wg_patch_axis *dim_w = &problem->dim_w;
    if (problem->channels.value % WG_PATCH_VECTOR == 0) {
        return WG_BY_VECTORS;
    }
    const bool in_step =
        dim_w->tap_distance == 1 && dim_w->stride % 2 == 0 && dim_w->source % 2 == 0;
    return problem->channels.value % 2 == 0 || in_step ? WG_BY_PAIRS : WG_BY_ELEMENTS;
}

static void add_phase(wg_patch_problem *problem, int row, int column, wg_stride_phase dim_h,
                      wg_stride_phase dim_w, int first_weight) {
    const int row_elements = dim_w.taps * problem->channels.value;
    const int row_k_size = (int)wg_round_up(problem->k_pad + row_elements, problem->gather);
    const int k_size = dim_h.taps * row_k_size;
    const int steps = (int)wg_ceil_div(k_size, WG_PATCH_K_STEP);
    problem->phases[problem->phase_count++] =
        (wg_patch_phase){.top = dim_h.offset + problem->dim_h.pad,
                         .left = dim_w.offset + problem->dim_w.pad,
                         .first_weight = first_weight,
                         .k_size = k_size,
                         .row_elements = row_elements,
                         .row_k_size = wg_make_divisor((int)wg_max(1, row_k_size)),
                         .first_step = problem->steps,
                         .steps = steps,
                         .row = row,
                         .column = column};
    problem->steps += steps;
}

static bool has_few_channels(const wg_conv *conv) {
    const int64_t elements = wg_ceil_div(conv->c * (int64_t)wg_dtype_size(conv->type), 2);
    return elements <= FEW_CHANNELS || (elements < FULL_CHANNELS && conv->k <= FULL_CHANNELS);
}

/* In the gradients of a network's last layer it is dY that has few channels. At stride 1, wgrad can
 * slide dgrad's windows over dY and multiply them by X. */
static bool has_few_filters(const wg_conv *conv) {
    return conv->k <= FEW_FILTERS && conv->c > conv->k &&
           (conv->pass == WG_CONV_DGRAD ||
            (conv->pass == WG_CONV_WGRAD && conv->stride_h == 1 && conv->stride_w == 1));
}

static bool has_odd_bytes(const wg_conv *conv) {
    return conv->type == WG_INT8 && conv->c % 2 != 0;
}

static bool check_type(const wg_conv *conv, wg_reason *why) {
    if (wg_dtype_size(conv->type) != 2 &&
        (conv->type == WG_FP32 || conv->pass != WG_CONV_FWD || conv->k % WG_PATCH_VECTOR != 0)) {
        return wg_refuse(why, "patch takes fp16 and bf16, and fwd of tf32 and int8 with k in %ds",
                         WG_PATCH_VECTOR);
    }
    return !has_odd_bytes(conv) ||
           (conv->w % 2 == 0 && conv->stride_w % 2 == 0 && conv->dil_w == 1) ||
           wg_refuse(why,
                     "patch takes an odd c in int8 only with even w and stride_w, and dil_w 1");
}

/* The same windows over 16-bit elements. Where pixels are not whole elements, a row of the image
 * becomes one channel. */
static wg_conv in_elements(const wg_conv *conv) {
    wg_conv view = *conv;
    view.c = conv->c * (int)wg_dtype_size(conv->type) / 2;
    if (has_odd_bytes(conv)) {
        view.c = 1;
        view.w = conv->w / 2 * conv->c;
        view.stride_w = conv->stride_w / 2 * conv->c;
        view.pad_w = (conv->pad_w * conv->c + 1) / 2;
        view.s = (conv->pad_w % 2 + conv->s * conv->c + 1) / 2;
    }
    return view;
}

static bool check_kind(const wg_conv *conv, wg_reason *why) {
    if (conv->groups != 1) {
        return wg_refuse(why, "patch takes one group");
    }
    if (!has_few_channels(conv) && !has_few_filters(conv)) {
        const int size = (int)wg_dtype_size(conv->type);
        return wg_refuse(
            why, "patch takes c up to %d, or under %d with k up to %d, not c %d with k %d",
            2 * FEW_CHANNELS / size, 2 * FULL_CHANNELS / size, FULL_CHANNELS, conv->c, conv->k);
    }
    if (conv->r == 1 && conv->s == 1 &&
        wg_is_vector_spaced(conv->type, has_few_filters(conv) ? conv->k : conv->c, 0, 1)) {
        return wg_refuse(why, "patch leaves 1x1 filters over whole vectors to implicit GEMM");
    }
    if (conv->pass == WG_CONV_DGRAD && (int64_t)conv->stride_h * conv->stride_w > WG_PATCH_PHASES) {
        return wg_refuse(why, "patch takes dgrad with stride_h * stride_w up to %d, not %d * %d",
                         WG_PATCH_PHASES, conv->stride_h, conv->stride_w);
    }
    return true;
}

static bool check_sizes(const wg_conv *conv, wg_reason *why) {
    const int64_t reach =
        wg_max(wg_max((int64_t)conv->r * conv->dil_h, (int64_t)conv->s * conv->dil_w),
               wg_max(wg_max(conv->stride_h, conv->stride_w), wg_max(conv->pad_h, conv->pad_w)));
    if (reach > MAX_REACH) {
        return wg_refuse(why, "patch takes filters, strides and paddings of up to %d pixels",
                         MAX_REACH);
    }
    const int64_t weights = (int64_t)conv->r * conv->s * conv->c * conv->k;
    return (wg_max(conv->c, conv->k) <= MAX_FILTERS && weights <= MAX_WEIGHTS) ||
           wg_refuse(why,
                     "patch takes up to %d filters or channels, with up to 2^28 weights in all",
                     MAX_FILTERS);
}

bool wg_patch_describe(const wg_conv *layer, wg_patch_problem *problem, wg_reason *why) {
    if (!check_type(layer, why) || !check_kind(layer, why) || !check_sizes(layer, why) ||
        !wg_has_small_images(layer, why)) {
        return false;
    }
    const bool backward = layer->pass == WG_CONV_DGRAD || has_few_filters(layer);
    wg_conv windows = in_elements(layer);
    const wg_conv *conv = &windows;
    windows.pass = backward ? WG_CONV_DGRAD : WG_CONV_FWD;
    wg_conv_dim dim_h, dim_w;
    if (!wg_make_conv_dims(conv, &dim_h, &dim_w, why)) {
        return false;
    }
    const int filter_length = conv->r * conv->s * conv->c;
    *problem = (wg_patch_problem){.pass = layer->pass,
                                  .type = layer->type,
                                  .reads_dy = backward,
                                  .dim_h = axis_of(&dim_h, conv->s * conv->c),
                                  .dim_w = axis_of(&dim_w, conv->c),
                                  .images = conv->batch,
                                  .filters = backward ? conv->c : conv->k,
                                  .channels = wg_make_divisor(backward ? conv->k : conv->c),
                                  .channel_distance = backward ? filter_length : 1,
                                  .filter_distance = backward ? 1 : filter_length,
                                  .tap_row_bytes = has_odd_bytes(layer) ? layer->s * layer->c : 0,
                                  .lead_bytes = has_odd_bytes(layer) ? layer->pad_w % 2 : 0};
    problem->gather = choose_gather(problem);
    problem->k_pad =
        problem->gather == WG_BY_PAIRS ? problem->dim_w.pad & problem->channels.value & 1 : 0;
    for (int row = 0; row < problem->dim_h.phases; row++) {
        for (int column = 0; column < problem->dim_w.phases; column++) {
            const int tap = dim_h.phase[row].first_tap * conv->s + dim_w.phase[column].first_tap;
            add_phase(problem, row, column, dim_h.phase[row], dim_w.phase[column], tap * conv->c);
        }
    }
    return true;
}
