#include "kernels/conv/cudnn_forms.h"

enum { SPATIAL_DIMS = 2, MAX_STEPS = 5 };

static const float ZERO = 0;
static const float ONE = 1;

static const wg_cudnn_step activations[] = {
    [WG_EPILOGUE_RELU] = {.mode = CUDNN_POINTWISE_RELU_FWD},
    [WG_EPILOGUE_RELU6] = {.mode = CUDNN_POINTWISE_RELU_FWD, .ceiling = 6},
    [WG_EPILOGUE_LEAKY] = {.mode = CUDNN_POINTWISE_RELU_FWD, .slope = 0.1},
    [WG_EPILOGUE_SILU] = {.mode = CUDNN_POINTWISE_SWISH_FWD},
    [WG_EPILOGUE_GELU] = {.mode = CUDNN_POINTWISE_GELU_APPROX_TANH_FWD},
};

/* cuDNN always lists dimensions as NCHW, and reads the layout from the strides. */
static wg_cudnn_shape laid_out(const wg_conv *conv, int n, int c, int h, int w) {
    return conv->layout == WG_NHWC ? wg_cudnn_channels_last(n, c, h, w)
                                   : wg_cudnn_packed(n, c, h, w);
}

/* What every pass has in common. */
typedef struct {
    wg_cudnn_tensor x, w, y;
    wg_cudnn_descriptor convolution;
} descriptors;

static cudnnDataType_t accumulator_type(const wg_conv *conv) {
    return conv->type == WG_INT8 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT;
}

static wg_cudnn_descriptor add_convolution(wg_cudnn_graph *graph, const wg_conv *conv) {
    const cudnnDataType_t acc = accumulator_type(conv);
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const int64_t dims = SPATIAL_DIMS;
    const int64_t padding[] = {conv->pad_h, conv->pad_w};
    const int64_t dilation[] = {conv->dil_h, conv->dil_w};
    const int64_t stride[] = {conv->stride_h, conv->stride_w};
    const wg_cudnn_attribute attributes[] = {
        WG_CUDNN_VALUE(CONVOLUTION_COMP_TYPE, DATA_TYPE, acc),
        WG_CUDNN_VALUE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, mode),
        WG_CUDNN_VALUE(CONVOLUTION_SPATIAL_DIMS, INT64, dims),
        WG_CUDNN_ARRAY(CONVOLUTION_PRE_PADDINGS, INT64, dims, padding),
        WG_CUDNN_ARRAY(CONVOLUTION_POST_PADDINGS, INT64, dims, padding),
        WG_CUDNN_ARRAY(CONVOLUTION_DILATIONS, INT64, dims, dilation),
        WG_CUDNN_ARRAY(CONVOLUTION_FILTER_STRIDES, INT64, dims, stride),
    };
    return wg_cudnn_add(graph, WG_CUDNN_SPEC(CONVOLUTION, attributes));
}

/* The number of groups is implied by the filters' depth. */
static descriptors add_layer(wg_cudnn_graph *graph, const wg_conv *conv) {
    descriptors added;
    added.x = wg_cudnn_operand(graph, WG_CONV_X, conv->type,
                               laid_out(conv, conv->batch, conv->c, conv->h, conv->w));
    added.w = wg_cudnn_operand(graph, WG_CONV_W, conv->type,
                               laid_out(conv, conv->k, conv->c / conv->groups, conv->r, conv->s));
    added.y = wg_cudnn_operand(graph, WG_CONV_Y, conv->type,
                               laid_out(conv, conv->batch, conv->k, conv->p, conv->q));
    added.convolution = add_convolution(graph, conv);
    return added;
}

/* Y = alpha (X * W) */
static void add_forward(wg_cudnn_graph *graph, const descriptors *layer, float alpha,
                        wg_cudnn_tensor acc) {
    const wg_cudnn_attribute attributes[] = {
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_FORWARD_X, layer->x.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_FORWARD_W, layer->w.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_FORWARD_Y, acc.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, layer->convolution),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, alpha),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, ZERO),
    };
    wg_cudnn_add_operation(graph, WG_CUDNN_SPEC(OPERATION_CONVOLUTION_FORWARD, attributes));
}

static void add_data_gradient(wg_cudnn_graph *graph, const descriptors *layer) {
    const wg_cudnn_attribute attributes[] = {
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_DATA_DX, layer->x.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_DATA_W, layer->w.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_DATA_DY, layer->y.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, layer->convolution),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_BWD_DATA_ALPHA, FLOAT, ONE),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_BWD_DATA_BETA, FLOAT, ZERO),
    };
    wg_cudnn_add_operation(graph, WG_CUDNN_SPEC(OPERATION_CONVOLUTION_BACKWARD_DATA, attributes));
}

static void add_weight_gradient(wg_cudnn_graph *graph, const descriptors *layer) {
    const wg_cudnn_attribute attributes[] = {
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_FILTER_X, layer->x.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_FILTER_DW, layer->w.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_FILTER_DY, layer->y.descriptor),
        WG_CUDNN_LINK(OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, layer->convolution),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, FLOAT, ONE),
        WG_CUDNN_VALUE(OPERATION_CONVOLUTION_BWD_FILTER_BETA, FLOAT, ZERO),
    };
    wg_cudnn_add_operation(graph, WG_CUDNN_SPEC(OPERATION_CONVOLUTION_BACKWARD_FILTER, attributes));
}

static wg_cudnn_step adding(wg_cudnn_graph *graph, int operand, wg_dtype type,
                            wg_cudnn_shape shape) {
    return (wg_cudnn_step){.mode = CUDNN_POINTWISE_ADD,
                           .second = wg_cudnn_operand(graph, operand, type, shape)};
}

static wg_cudnn_step bounding(wg_cudnn_graph *graph, cudnnPointwiseMode_t mode, double bound) {
    return (wg_cudnn_step){.mode = mode, .second = wg_cudnn_float(graph, (float)bound)};
}

/* Residual, bias, activation is the order that cuDNN's precompiled fusions match. */
static size_t list_steps(wg_cudnn_graph *graph, const wg_conv *conv, wg_cudnn_shape out,
                         bool by_bounds, wg_cudnn_step steps[MAX_STEPS]) {
    const bool activates = conv->epilogue > WG_EPILOGUE_BIAS;
    const bool residual_last = activates && conv->residual == WG_RESIDUAL_AFTER;
    size_t count = 0;
    if (conv->type == WG_INT8) {
        steps[count++] = (wg_cudnn_step){.mode = CUDNN_POINTWISE_MUL,
                                         .second = wg_cudnn_float(graph, conv->scale)};
    }
    if (conv->residual != WG_RESIDUAL_NONE && !residual_last) {
        steps[count++] = adding(graph, WG_CONV_RESIDUAL, conv->type, out);
    }
    if (conv->epilogue != WG_EPILOGUE_NONE) {
        steps[count++] = adding(graph, WG_CONV_BIAS, conv->type, laid_out(conv, 1, conv->k, 1, 1));
    }
    if (by_bounds) {
        steps[count++] = bounding(graph, CUDNN_POINTWISE_MAX, 0);
        if (conv->epilogue == WG_EPILOGUE_RELU6) {
            steps[count++] =
                bounding(graph, CUDNN_POINTWISE_MIN, activations[conv->epilogue].ceiling);
        }
    } else if (activates) {
        steps[count++] = activations[conv->epilogue];
    }
    if (residual_last) {
        steps[count++] = adding(graph, WG_CONV_RESIDUAL, conv->type, out);
    }
    return count;
}

static void add_fused_forward(wg_cudnn_graph *graph, const wg_conv *conv, const descriptors *layer,
                              bool by_bounds) {
    wg_cudnn_step steps[MAX_STEPS];
    const size_t count = list_steps(graph, conv, layer->y.shape, by_bounds, steps);
    if (count == 0) {
        add_forward(graph, layer, ONE, layer->y);
        return;
    }
    wg_cudnn_tensor value = wg_cudnn_virtual(graph, accumulator_type(conv), layer->y.shape);
    add_forward(graph, layer, ONE, value);
    for (size_t i = 0; i + 1 < count; i++) {
        value = wg_cudnn_map(graph, value, &steps[i], CUDNN_DATA_FLOAT);
    }
    wg_cudnn_pointwise(graph, value, &steps[count - 1], layer->y);
}

bool wg_conv_compose(wg_cudnn_graph *graph, const void *problem) {
    const wg_conv *conv = problem;
    if (conv->epilogue >= WG_COUNT(activations)) {
        return false;
    }
    const descriptors layer = add_layer(graph, conv);
    if (conv->pass == WG_CONV_DGRAD) {
        add_data_gradient(graph, &layer);
    } else if (conv->pass == WG_CONV_WGRAD) {
        add_weight_gradient(graph, &layer);
    } else {
        add_fused_forward(graph, conv, &layer, false);
    }
    return true;
}

bool wg_conv_clamp_by_bounds(wg_cudnn_graph *graph, const void *problem) {
    const wg_conv *conv = problem;
    const bool is_depthwise = conv->groups > 1 && conv->groups == conv->c;
    if (conv->epilogue != WG_EPILOGUE_RELU6 &&
        (conv->epilogue != WG_EPILOGUE_RELU || !is_depthwise)) {
        return false;
    }
    const descriptors layer = add_layer(graph, conv);
    add_fused_forward(graph, conv, &layer, true);
    return true;
}

bool wg_conv_scale_by_alpha(wg_cudnn_graph *graph, const void *problem) {
    const wg_conv *conv = problem;
    if (conv->type != WG_INT8 || conv->epilogue != WG_EPILOGUE_NONE ||
        conv->residual != WG_RESIDUAL_NONE) {
        return false;
    }
    const descriptors layer = add_layer(graph, conv);
    add_forward(graph, &layer, conv->scale, layer.y);
    return true;
}
