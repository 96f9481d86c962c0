#include "kernels/conv/implicit/lowering.h"

#include "kernels/conv/dimension.h"

/* Each group is a launch, which a narrower one could not keep busy. */
enum { MIN_GROUP = 32 };

wg_im2col wg_window_over_x(const wg_conv *conv) {
    return (wg_im2col){.images = conv->batch,
                       .h = conv->h,
                       .w = conv->w,
                       .channels = conv->c / conv->groups,
                       .r = conv->r,
                       .s = conv->s,
                       .stride_h = conv->stride_h,
                       .stride_w = conv->stride_w,
                       .pad_h = conv->pad_h,
                       .pad_w = conv->pad_w,
                       .dil_h = conv->dil_h,
                       .dil_w = conv->dil_w,
                       .p = wg_make_divisor(conv->p),
                       .q = wg_make_divisor(conv->q)};
}

static int filter_length(const wg_conv *conv) {
    return conv->r * conv->s * (conv->c / conv->groups);
}

static void lower_forward(const wg_conv *conv, void *const *operands, wg_matmuls *matmuls) {
    const int channels = conv->c / conv->groups;
    const int filters = conv->k / conv->groups;
    matmuls->parts[matmuls->count++] = (wg_matmul){
        .k = filter_length(conv),
        .matrices = 1,
        .type = conv->type,
        .form = wg_is_pointwise(conv) ? WG_MATRICES : WG_IM2COL_A,
        .a = {operands[WG_CONV_X], conv->c, .k_major = true},
        .b = {operands[WG_CONV_W], filter_length(conv), channels, .k_major = true},
        .window = wg_window_over_x(conv),
        .taps = {.count = conv->r * conv->s, .down = conv->s, .across = 1},
        .out = {.data = operands[WG_CONV_Y],
                .bias = operands[WG_CONV_BIAS],
                .residual = operands[WG_CONV_RESIDUAL],
                .pitch = conv->k,
                .rows = conv->batch * conv->p * conv->q,
                .columns = filters,
                .type = conv->type,
                .epilogue = conv->epilogue,
                .residual_mode = conv->residual,
                .scale = conv->scale},
    };
    matmuls->a_step = channels;
    matmuls->b_step = (int64_t)filters * filter_length(conv);
    matmuls->out_step = filters;
    matmuls->names = (wg_matmul_names){"", "k", "c", "the images", "the filters"};
}

static void lower_weight_gradient(const wg_conv *conv, void *const *operands, wg_matmuls *matmuls) {
    const int filters = conv->k / conv->groups;
    matmuls->parts[matmuls->count++] = (wg_matmul){
        .k = conv->batch * conv->p * conv->q,
        .matrices = 1,
        .type = conv->type,
        .form = wg_is_pointwise(conv) ? WG_MATRICES : WG_IM2COL_B,
        .a = {operands[WG_CONV_Y], conv->k, .k_major = false},
        .b = {operands[WG_CONV_X], conv->c, .k_major = false},
        .window = wg_window_over_x(conv),
        .out = {.data = operands[WG_CONV_W],
                .pitch = filter_length(conv),
                .rows = filters,
                .columns = filter_length(conv),
                .type = conv->type},
    };
    matmuls->a_step = filters;
    matmuls->b_step = conv->c / conv->groups;
    matmuls->out_step = (int64_t)filters * filter_length(conv);
    matmuls->names = (wg_matmul_names){"k", "c", "", "the gradients", "the images"};
}

/* One phase of a data gradient, along the height or the width. */
typedef struct {
    const wg_conv_dim *dim;
    int index;
    wg_stride_phase phase;
    int pixels;
} direction;

static direction direction_at(const wg_conv_dim *dim, int index) {
    return (direction){dim, index, dim->phase[index],
                       (int)wg_ceil_div(dim->outputs - index, dim->phases)};
}

static wg_matmul lower_phase(const wg_conv *conv, void *const *operands, direction dim_h,
                             direction dim_w) {
    const int filters = conv->k / conv->groups;
    const int64_t line = (int64_t)conv->w * conv->c;
    const int64_t first = dim_h.index * line + (int64_t)dim_w.index * conv->c;
    const wg_divisor p = wg_make_divisor(dim_h.pixels);
    const wg_divisor q = wg_make_divisor(dim_w.pixels);
    char *const x = operands[WG_CONV_X];
    return (wg_matmul){
        .k = dim_h.phase.taps * dim_w.phase.taps * filters,
        .matrices = 1,
        .type = conv->type,
        .form = wg_is_pointwise(conv) ? WG_MATRICES : WG_IM2COL_A,
        .a = {operands[WG_CONV_Y], conv->k, .k_major = true},
        .b = {operands[WG_CONV_W], filter_length(conv), conv->c / conv->groups, .k_major = false},
        .window = {.images = conv->batch,
                   .h = conv->p,
                   .w = conv->q,
                   .channels = filters,
                   .r = dim_h.phase.taps,
                   .s = dim_w.phase.taps,
                   .stride_h = 1,
                   .stride_w = 1,
                   .pad_h = -dim_h.phase.offset,
                   .pad_w = -dim_w.phase.offset,
                   .dil_h = dim_h.dim->dilation,
                   .dil_w = dim_w.dim->dilation,
                   .p = p,
                   .q = q},
        .taps = {.count = conv->r * conv->s,
                 .first = dim_h.phase.first_tap * conv->s + dim_w.phase.first_tap,
                 .down = dim_h.dim->tap_step * conv->s,
                 .across = dim_w.dim->tap_step},
        .out = {.data = x == NULL ? NULL : x + first * (int64_t)wg_dtype_size(conv->type),
                .pitch = (int64_t)conv->stride_w * conv->c,
                .rows = conv->batch * dim_h.pixels * dim_w.pixels,
                .columns = conv->c / conv->groups,
                .type = conv->type,
                .scattered = conv->stride_h > 1 || conv->stride_w > 1,
                .scatter = {p, q, conv->h * line, conv->stride_h * line}},
    };
}

/* A GEMM for each stride phase that some tap reaches. */
static bool lower_data_gradient(const wg_conv *conv, void *const *operands, wg_matmuls *matmuls,
                                wg_reason *why) {
    wg_conv_dim height;
    wg_conv_dim width;
    if (!wg_make_conv_dims(conv, &height, &width, why)) {
        return false;
    }
    const int phases_w = (int)wg_min(width.phases, conv->w);
    const int phases = (int)wg_min(height.phases, conv->h) * phases_w;
    if (phases > WG_MAX_PARTS) {
        return wg_refuse(why, "implicit GEMM takes a dgrad whose strides multiply to at most %d",
                         WG_MAX_PARTS);
    }
    for (int i = 0; i < phases; i++) {
        const direction dim_h = direction_at(&height, i / phases_w);
        const direction dim_w = direction_at(&width, i % phases_w);
        if (dim_h.phase.taps > 0 && dim_w.phase.taps > 0) {
            matmuls->parts[matmuls->count++] = lower_phase(conv, operands, dim_h, dim_w);
        }
    }
    if (matmuls->count < phases) {
        matmuls->cleared = operands[WG_CONV_X];
        matmuls->cleared_bytes =
            (int64_t)conv->batch * conv->h * conv->w * conv->c * (int64_t)wg_dtype_size(conv->type);
    }
    matmuls->a_step = conv->k / conv->groups;
    matmuls->b_step = matmuls->a_step * filter_length(conv);
    matmuls->out_step = conv->c / conv->groups;
    matmuls->names = (wg_matmul_names){"", "c", "k", "the gradients", "the filters"};
    return matmuls->count > 0 || wg_refuse(why, "its filters meet nothing but padding");
}

static bool has_wide_groups(const wg_conv *conv) {
    const int channels = conv->c / conv->groups;
    const int filters = conv->k / conv->groups;
    return wg_min(channels, filters) >= MIN_GROUP &&
           wg_is_vector_spaced(conv->type, channels, filters, conv->groups);
}

bool wg_lower_conv(const wg_conv *conv, const wg_buffers *buffers, wg_matmuls *matmuls,
                   wg_reason *why) {
    if (conv->type != WG_FP16 && conv->type != WG_BF16 && conv->type != WG_TF32 &&
        conv->type != WG_INT8) {
        return wg_refuse(why, "implicit GEMM takes fp16, bf16, tf32 and int8");
    }
    if (conv->groups > 1 && !has_wide_groups(conv)) {
        return wg_refuse(why, "implicit GEMM takes groups of %d channels or more, in whole vectors",
                         MIN_GROUP);
    }
    /* Channels may be padded to a vector, and a patch's length must still fit an int. */
    if ((int64_t)conv->r * conv->s * wg_max(conv->c, conv->k) > INT32_MAX / WG_VECTOR_BYTES) {
        return wg_refuse(why, "its filters are too long");
    }
    *matmuls = (wg_matmuls){.groups = conv->groups};
    if (conv->pass == WG_CONV_DGRAD) {
        return lower_data_gradient(conv, buffers->operands, matmuls, why);
    }
    (conv->pass == WG_CONV_FWD ? lower_forward : lower_weight_gradient)(conv, buffers->operands,
                                                                        matmuls);
    return true;
}
