#include "kernels/conv/split_k.h"

#include "kernels/gemm/split_k.h"

#if WG_CUDA

/* To GEMM's reduction, an image is a row for each pixel, and the weights are one long row. */
bool wg_reduce_splits(const wg_conv *conv, int splits, const wg_buffers *buffers, wg_reason *why) {
    const int output = wg_conv_output(conv);
    const int elements = (int)wg_conv_outputs(conv);
    const int columns = output == WG_CONV_W ? elements : wg_conv_tensor_of(conv, output).channels;
    const wg_matmul matmul = {.matrices = 1,
                              .out = {.data = buffers->operands[output],
                                      .bias = buffers->operands[WG_CONV_BIAS],
                                      .residual = buffers->operands[WG_CONV_RESIDUAL],
                                      .pitch = columns,
                                      .rows = elements / columns,
                                      .columns = columns,
                                      .type = conv->type,
                                      .epilogue = conv->epilogue,
                                      .residual_mode = conv->residual}};
    const wg_output partials = {.data = buffers->workspace,
                                .pitch = columns,
                                .stride = elements,
                                .columns = columns,
                                .type = WG_FP32};
    return wg_launch_split_k_reduce(&matmul, &partials, splits, buffers, why);
}

#endif
