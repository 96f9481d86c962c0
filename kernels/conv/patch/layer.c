/* Each pass of a convolution as windows that slide over a source. */
#include "kernels/conv/patch/patch.h"
#include "kernels/conv/slide.h"

/* A tap of FULL_CHANNELS fills a stage of implicit GEMM, which then wastes nothing. */
enum { FEW_CHANNELS = 32, FULL_CHANNELS = 64 };
/* These keep a patch's offsets, and positions along a row, far from the end of an int. */
enum { MOST_REACH = 1 << 10, MOST_FILTERS = 1 << 12, MOST_WEIGHTS = 1 << 28 };

/* One window covers the taps of every phase. `weight_distance` is between the filter's taps. */
static wg_patch_axis axis_of(const wg_slide *slide, int weight_distance) {
    int64_t first = INT32_MAX, last = INT32_MIN;
    for (int i = 0; i < slide->phases; i++) {
        const wg_stride_phase *phase = &slide->phase[i];
        if (phase->taps > 0) {
            first = wg_min(first, phase->offset);
            last = wg_max(last, phase->offset + (phase->taps - 1) * slide->dilation);
        }
    }
    return (wg_patch_axis){.source = slide->sources,
                           .windows = wg_phase_outputs(slide),
                           .result = slide->outputs,
                           .stride = slide->stride,
                           .pad = (int)-first,
                           .span = (int)(last - first + 1),
                           .tap_distance = slide->dilation,
                           .weight_distance = slide->tap_step * weight_distance,
                           .phases = slide->phases};
}

/* With an odd count of channels, pairs straddle pixels. They can still be read whole if taps are
 * neighbours, and if all windows begin on the same side of a pair. */
static wg_patch_gather choose_gather(const wg_patch_layer *layer) {
    const wg_patch_axis *across = &layer->across;
    if (layer->channels.value % WG_PATCH_VECTOR == 0) {
        return WG_BY_VECTORS;
    }
    const bool in_step =
        across->tap_distance == 1 && across->stride % 2 == 0 && across->source % 2 == 0;
    return layer->channels.value % 2 == 0 || in_step ? WG_BY_PAIRS : WG_BY_ELEMENTS;
}

static void add_phase(wg_patch_layer *layer, int row, int column, wg_stride_phase down,
                      wg_stride_phase across, int first_weight) {
    const int row_terms = across.taps * layer->channels.value;
    const int row_slots = (int)wg_round_up(layer->lead + row_terms, layer->gather);
    const int slots = down.taps * row_slots;
    const int steps = (int)wg_ceil_div(slots, WG_PATCH_STEP);
    layer->phases[layer->phase_count++] =
        (wg_patch_phase){.top = down.offset + layer->down.pad,
                         .left = across.offset + layer->across.pad,
                         .first_weight = first_weight,
                         .slots = slots,
                         .row_terms = row_terms,
                         .row_slots = wg_make_divisor((int)wg_max(1, row_slots)),
                         .first_step = layer->steps,
                         .steps = steps,
                         .row = row,
                         .column = column};
    layer->steps += steps;
}

static bool check_kind(const wg_conv *conv, wg_reason *why) {
    if (conv->type != WG_FP16 && conv->type != WG_BF16) {
        return wg_refuse(why, "patch takes fp16 and bf16");
    }
    if (conv->groups != 1) {
        return wg_refuse(why, "patch takes one group");
    }
    if (conv->c > FEW_CHANNELS && (conv->c >= FULL_CHANNELS || conv->k > FULL_CHANNELS)) {
        return wg_refuse(why,
                         "patch takes c up to %d, or under %d with k up to %d, not c %d with k %d",
                         FEW_CHANNELS, FULL_CHANNELS, FULL_CHANNELS, conv->c, conv->k);
    }
    if (conv->r == 1 && conv->s == 1 && conv->c % WG_PATCH_VECTOR == 0) {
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
    if (reach > MOST_REACH) {
        return wg_refuse(why, "patch takes filters, strides and paddings of up to %d pixels",
                         MOST_REACH);
    }
    const int64_t weights = (int64_t)conv->r * conv->s * conv->c * conv->k;
    return (conv->k <= MOST_FILTERS && weights <= MOST_WEIGHTS) ||
           wg_refuse(why, "patch takes up to %d filters, with up to 2^28 weights in all",
                     MOST_FILTERS);
}

bool wg_patch_describe(const wg_conv *conv, wg_patch_layer *layer, wg_reason *why) {
    wg_slide down, across;
    if (!check_kind(conv, why) || !check_sizes(conv, why) ||
        !wg_make_slides(conv, &down, &across, why)) {
        return false;
    }
    const bool backward = conv->pass == WG_CONV_DGRAD;
    const int filter_length = conv->r * conv->s * conv->c;
    *layer = (wg_patch_layer){.pass = conv->pass,
                              .down = axis_of(&down, conv->s * conv->c),
                              .across = axis_of(&across, conv->c),
                              .images = conv->batch,
                              .filters = backward ? conv->c : conv->k,
                              .channels = wg_make_divisor(backward ? conv->k : conv->c),
                              .channel_distance = backward ? filter_length : 1,
                              .filter_distance = backward ? 1 : filter_length};
    layer->gather = choose_gather(layer);
    layer->lead = layer->gather == WG_BY_PAIRS ? layer->across.pad & layer->channels.value & 1 : 0;
    for (int row = 0; row < layer->down.phases; row++) {
        for (int column = 0; column < layer->across.phases; column++) {
            const int tap = down.phase[row].first_tap * conv->s + across.phase[column].first_tap;
            add_phase(layer, row, column, down.phase[row], across.phase[column], tap * conv->c);
        }
    }
    return true;
}
