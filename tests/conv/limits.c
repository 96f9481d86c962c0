/* What docs/convolution.md lets each variant refuse, among the small layers that the tests draw. */
#include "kernels/conv/geometry.h"
#include "tests/conv/examples.h"

static bool is_16_bit(const wg_conv *conv) {
    return wg_dtype_size(conv->type) == 2;
}

static bool is_vector_multiple(const wg_conv *conv, int channels) {
    return channels * (int)wg_dtype_size(conv->type) % 16 == 0;
}

static bool mma_takes(const wg_conv *conv) {
    const int c = conv->c / conv->groups;
    const int k = conv->k / conv->groups;
    const bool wide =
        c >= 32 && k >= 32 && is_vector_multiple(conv, c) && is_vector_multiple(conv, k);
    /* dgrad is a GEMM for each of up to 16 stride phases, of which a tap must reach one. */
    const bool has_phases =
        conv->pass != WG_CONV_DGRAD || (conv->h >= conv->stride_h && conv->w >= conv->stride_w &&
                                        conv->stride_h * conv->stride_w <= 16);
    return conv->type != WG_FP32 && (conv->groups == 1 || wide) && has_phases;
}

static bool hopper_takes(const wg_conv *conv) {
    const int channels = (conv->pass == WG_CONV_DGRAD ? conv->k : conv->c) / conv->groups;
    return mma_takes(conv) && channels * (int)wg_dtype_size(conv->type) >= 64 &&
           (conv->pass != WG_CONV_WGRAD || is_16_bit(conv)) && conv->stride_h <= 8 &&
           conv->stride_w <= 8 && conv->pad_h <= 127 && conv->pad_w <= 127;
}

static bool halo_takes(const wg_conv *conv) {
    return conv->type != WG_FP32 && is_vector_multiple(conv, conv->c / conv->groups) &&
           is_vector_multiple(conv, conv->k / conv->groups) && conv->stride_h <= 8 &&
           conv->stride_w <= 8 && (conv->s - 1) * conv->dil_w < 256;
}

static bool im2col_takes(const wg_conv *conv) {
    return conv->pass != WG_CONV_DGRAD && conv->groups == 1 && conv->dil_w == 1 && conv->c < 8;
}

static bool winograd_takes(const wg_conv *conv) {
    return conv->type == WG_FP32 && conv->pass != WG_CONV_WGRAD && conv->groups == 1 &&
           conv->r == 3 && conv->s == 3 &&
           conv->stride_h * conv->stride_w * conv->dil_h * conv->dil_w == 1 && conv->c % 8 == 0 &&
           conv->k % 8 == 0;
}

static bool pointwise_takes(const wg_conv *conv) {
    return wg_is_pointwise(conv) && is_16_bit(conv) && conv->groups == 1 &&
           conv->pass != WG_CONV_WGRAD && conv->c % 2 == 0 &&
           (conv->pass == WG_CONV_FWD || conv->k % 2 == 0) && conv->c <= 140 && conv->k <= 140;
}

static bool patch_takes(const wg_conv *conv) {
    return is_16_bit(conv) && conv->groups == 1 && conv->c <= 32 &&
           (conv->r * conv->s > 1 || (conv->c % 8 != 0 && conv->k % 8 != 0)) &&
           conv->stride_h * conv->stride_w <= 4;
}

static bool grouped_takes(const wg_conv *conv) {
    const int c = conv->c / conv->groups;
    const int k = conv->k / conv->groups;
    return is_16_bit(conv) && conv->groups > 1 && conv->c % 8 == 0 && conv->k % 8 == 0 && c == k &&
           32 % c == 0;
}

static bool planar_takes(const wg_conv *conv) {
    if (conv->layout != WG_NCHW || conv->groups > 1) {
        return false;
    }
    if (conv->type == WG_TF32) {
        return conv->pass != WG_CONV_DGRAD || wg_is_pointwise(conv);
    }
    return is_16_bit(conv) && wg_is_pointwise(conv) && conv->c % 8 == 0 &&
           conv->h * conv->w % 4 == 0;
}

static bool batched_takes(const wg_conv *conv) {
    return conv->layout == WG_NCHW && conv->groups == 1 && wg_is_pointwise(conv) &&
           conv->h * conv->w > 1 && conv->type != WG_INT8 && conv->epilogue == WG_EPILOGUE_NONE;
}

static bool direct_takes(const wg_conv *conv) {
    const bool is_dgrad = conv->pass == WG_CONV_DGRAD;
    const int inputs = (is_dgrad ? conv->k : conv->c) / conv->groups;
    const int outputs = (is_dgrad ? conv->c : conv->k) / conv->groups;
    if (conv->pass == WG_CONV_WGRAD || conv->type == WG_INT8) {
        return false;
    }
    if (conv->layout == WG_NCHW && inputs * outputs == 1) {
        return conv->r == conv->s && (conv->r == 3 || conv->r == 5 || conv->r == 7) &&
               conv->stride_h * conv->stride_w * conv->dil_h * conv->dil_w == 1;
    }
    return !is_16_bit(conv) && outputs <= 128 &&
           wg_round_up(inputs, 32) * conv->r * conv->s <= 1536;
}

static bool bundled_takes(const wg_conv *conv) {
    return conv->type == WG_TF32 && conv->groups % 4 == 0 &&
           wg_max(conv->c, conv->k) / conv->groups <= 8;
}

bool wg_conv_may_refuse(const wg_variant *variant, const void *problem) {
    const wg_conv *conv = problem;
    if (variant->origin == WG_VENDOR) { /* cuDNN documents no list of what its engines take */
        return !is_16_bit(conv) || conv->c % 8 != 0 || conv->k % 8 != 0 || conv->groups > 1 ||
               conv->epilogue != WG_EPILOGUE_NONE || conv->residual != WG_RESIDUAL_NONE ||
               conv->dil_h * conv->dil_w > 1 || conv->pad_h >= conv->r || conv->pad_w >= conv->s;
    }
    const bool is_depthwise = conv->groups == conv->c && conv->groups == conv->k;
    return (variant == &wg_conv_halo && !halo_takes(conv)) ||
           (variant == &wg_conv_im2col && !im2col_takes(conv)) ||
           (variant == &wg_conv_winograd && !winograd_takes(conv)) ||
           (variant == &wg_conv_pointwise && !pointwise_takes(conv)) ||
           (variant == &wg_conv_planar && !planar_takes(conv)) ||
           (variant == &wg_conv_batched && !batched_takes(conv)) ||
           (variant == &wg_conv_direct && !direct_takes(conv)) ||
           (variant == &wg_conv_bundled && !bundled_takes(conv)) ||
           (variant == &wg_conv_mma && !mma_takes(conv)) ||
           (variant == &wg_conv_hopper && !hopper_takes(conv)) ||
           (variant == &wg_conv_patch && !patch_takes(conv)) ||
           (variant == &wg_conv_grouped && !grouped_takes(conv)) ||
           (variant == &wg_conv_depthwise && !is_depthwise);
}
