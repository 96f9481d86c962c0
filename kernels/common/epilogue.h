/* The fused epilogue of GEMM and convolution:
 *
 *     out = activation(accumulator + bias + residual before) + residual after
 *
 * The bias has one value a column. It and the residual have the output's type.
 */
#ifndef WG_EPILOGUE_H
#define WG_EPILOGUE_H

/* All but the first add the bias. */
typedef enum {
    WG_EPILOGUE_NONE,
    WG_EPILOGUE_BIAS,
    WG_EPILOGUE_RELU,
    WG_EPILOGUE_RELU6,
    WG_EPILOGUE_LEAKY, /* slope 0.1, as in YOLO */
    WG_EPILOGUE_SILU,
    WG_EPILOGUE_GELU,  /* the tanh form */
    WG_EPILOGUE_SWIGLU /* column j is silu(column 2j) * column 2j + 1; takes no residual before */
} wg_epilogue;

typedef enum { WG_RESIDUAL_NONE, WG_RESIDUAL_BEFORE, WG_RESIDUAL_AFTER } wg_residual;

#endif
