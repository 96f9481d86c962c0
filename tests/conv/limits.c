/* What docs/convolution.md lets each variant refuse, among the small layers that the tests draw. */
#include "kernels/conv/conv.h"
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
    /* A dgrad whose windows may all lie in the padding has no GEMM to run. */
    const bool reaches_image =
        conv->pass != WG_CONV_DGRAD || (conv->h >= conv->stride_h && conv->w >= conv->stride_w);
    return conv->type != WG_FP32 && (conv->groups == 1 || wide) && reaches_image;
}

static bool hopper_takes(const wg_conv *conv) {
    const int channels = (conv->pass == WG_CONV_DGRAD ? conv->k : conv->c) / conv->groups;
    return mma_takes(conv) && channels * (int)wg_dtype_size(conv->type) >= 64 &&
           (conv->pass != WG_CONV_WGRAD || is_16_bit(conv)) && conv->stride_h <= 8 &&
           conv->stride_w <= 8 && conv->pad_h <= 127 && conv->pad_w <= 127;
}

static bool patch_takes(const wg_conv *conv) {
    return is_16_bit(conv) && conv->groups == 1 && conv->c <= 32 &&
           (conv->r * conv->s > 1 || conv->c % 8 != 0);
}

static bool grouped_takes(const wg_conv *conv) {
    const int c = conv->c / conv->groups;
    const int k = conv->k / conv->groups;
    return is_16_bit(conv) && conv->groups > 1 && conv->c % 8 == 0 && conv->k % 8 == 0 && c == k &&
           32 % c == 0;
}

bool wg_conv_may_refuse(const wg_variant *variant, const void *problem) {
    const wg_conv *conv = problem;
    if (variant->origin == WG_VENDOR) { /* cuDNN documents no list of what its engines take */
        return !is_16_bit(conv) || conv->c % 8 != 0 || conv->k % 8 != 0 || conv->groups > 1 ||
               conv->epilogue != WG_EPILOGUE_NONE || conv->residual != WG_RESIDUAL_NONE ||
               conv->dil_h * conv->dil_w > 1 || conv->pad_h >= conv->r || conv->pad_w >= conv->s;
    }
    const bool is_depthwise = conv->groups == conv->c && conv->groups == conv->k;
    return (variant == &wg_conv_tiled && conv->type == WG_INT8) ||
           (variant == &wg_conv_mma && !mma_takes(conv)) ||
           (variant == &wg_conv_hopper && !hopper_takes(conv)) ||
           (variant == &wg_conv_patch && !patch_takes(conv)) ||
           (variant == &wg_conv_grouped && !grouped_takes(conv)) ||
           (variant == &wg_conv_depthwise && !is_depthwise);
}
