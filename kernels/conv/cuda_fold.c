#include "kernels/conv/fold.h"

#include "kernels/gemm/split_k.h"

/* To the GEMM's reduction, the weights are one long row. */
bool wg_fold_parts(const wg_conv *conv, int parts, const wg_buffers *buffers, wg_reason *why) {
    const int weights = (int)wg_conv_weights(conv);
    const wg_matmul matmul = {.matrices = 1,
                              .out = {.data = buffers->operands[WG_CONV_W],
                                      .rows = 1,
                                      .columns = weights,
                                      .type = conv->type}};
    const wg_output partials = {
        .data = buffers->workspace, .stride = weights, .columns = weights, .type = WG_FP32};
    return wg_launch_split_k_reduce(&matmul, &partials, parts, buffers, why);
}
