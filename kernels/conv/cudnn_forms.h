/* Convolution as a cuDNN graph. */
#ifndef WG_CONV_CUDNN_FORMS_H
#define WG_CONV_CUDNN_FORMS_H

#include "kernels/conv/conv.h"
#include "kernels/vendor/cudnn_builder.h"

/* Describes a wg_conv's pass, then int8's scale and the epilogue as element-wise steps. */
bool wg_conv_compose(wg_cudnn_graph *graph, const void *problem);

/* The same with relu6, or a depthwise layer's relu, as a maximum and a minimum. Written as relu
 * they match a precompiled fusion, often with no engine but one that is tens of times too slow.
 * Returns false for other layers. */
bool wg_conv_clamp_by_bounds(wg_cudnn_graph *graph, const void *problem);

/* int8 as the precompiled engines take it, with the scale inside the convolution. Returns false
 * for other types, or if there is an epilogue. */
bool wg_conv_scale_by_alpha(wg_cudnn_graph *graph, const void *problem);

#endif
