/* The memory-bound layers that lie between a network's GEMMs and convolutions, and their gradients.
 *
 * Each is a family with the variants `auto` and `cpu`, so that the harness verifies it as it does
 * any kernel. Arrays are packed, with the channels last; arithmetic is in fp32.
 */
#ifndef WG_LAYERS_H
#define WG_LAYERS_H

#include "kernels/common/epilogue.h"
#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/common/host_reference.h"

#define WG_NORM_EPSILON 1e-5F

typedef struct wg_reader wg_reader;
typedef wg_sum wg_definition(const void *problem, wg_reader *from, int operand, int64_t index);

/* The first member of every layer's problem; see definition.h. */
typedef struct {
    wg_definition *define;
    void (*finish_on_host)(const void *problem, void *const *arrays); /* may be NULL */
    wg_operand operands[WG_MAX_OPERANDS];
    double bytes;
} wg_elementwise_reference;

/* ---- map: an element at a time, and sums down columns ----
 *
 *     apply      OUT = act(z) + residual after,  z = affine(X / 2^shift) + residual before
 *     moments    MOMENTS = each column's mean, then each one's reciprocal standard deviation
 *     sums       DBIAS = the sum of dz = DY act'(z), and DGAIN that of dz times the normalised X
 *     gradient   OUT = the gradient of X, and DRESIDUAL = dz where that differs from it
 *
 * swiglu pairs columns as in epilogue.h, and goes with nothing else. */

enum {
    WG_MAP_X,
    WG_MAP_OUT,
    WG_MAP_BIAS,
    WG_MAP_RESIDUAL,
    WG_MAP_GAIN,
    WG_MAP_MOMENTS,
    WG_MAP_DY,
    WG_MAP_DRESIDUAL,
    WG_MAP_DGAIN,
    WG_MAP_DBIAS
};

typedef enum { WG_OP_APPLY, WG_OP_MOMENTS, WG_OP_SUMS, WG_OP_GRADIENT } wg_map_op;

/* `layer` and `rms` have their moments by row, and serve only `sums`. */
typedef enum {
    WG_AFFINE_NONE,
    WG_AFFINE_BIAS,
    WG_AFFINE_BATCH,
    WG_AFFINE_LAYER,
    WG_AFFINE_RMS
} wg_affine;

extern const char *const wg_affine_choices[];

typedef struct {
    wg_elementwise_reference defined;
    wg_map_op op;
    int rows, columns; /* of X */
    wg_dtype type;
    wg_dtype x_type; /* `apply` converts between fp16 and int8, and from int32 to either */
    wg_affine affine;
    wg_epilogue act; /* adds no bias of its own */
    wg_residual residual;
    float factor; /* 2^-shift */
} wg_map;

/* ---- norm: along rows ----
 *
 *     apply      OUT = (X - mean) / deviation * GAIN + BIAS; rms has neither mean nor bias
 *     keep       the same, and MOMENTS = each row's mean, then each one's rstd (1 / deviation)
 *     gradient   OUT = the gradient of X, plus RESIDUAL
 *     loss       MOMENTS = each row's cross entropy against a made-up label, and OUT = the gradient
 *                of their sum times `loss_scale` */

enum {
    WG_NORM_X,
    WG_NORM_OUT,
    WG_NORM_GAIN,
    WG_NORM_BIAS,
    WG_NORM_MOMENTS,
    WG_NORM_DY,
    WG_NORM_RESIDUAL
};

typedef enum { WG_ROWS_APPLY, WG_ROWS_TRAIN, WG_ROWS_GRADIENT, WG_ROWS_LOSS } wg_norm_op;

enum { WG_LABEL_STEP = 7919 }; /* row r has the label r * WG_LABEL_STEP modulo the columns */

typedef struct {
    wg_elementwise_reference defined;
    wg_norm_op op;
    int rows, columns;
    wg_dtype type;
    bool centred; /* layer norm; otherwise rms */
    bool adds;
    float loss_scale;
} wg_norm;

/* ---- group_norm: over groups of an item's channels ----
 *
 *     moments    MOMENTS = the mean of each group of each item, then each one's rstd
 *     apply      OUT = (X - mean) * rstd * GAIN + BIAS
 *     sums       DBIAS and DGAIN; SUMS = each group's sum of DY GAIN, then of that times the
 *                normalised X
 *     gradient   OUT = the gradient of X
 *     mean       OUT = the mean of each column of each item: a global average pool
 *     total      OUT = its sum: the gradient of a row that was broadcast */

enum {
    WG_GROUP_X,
    WG_GROUP_OUT,
    WG_GROUP_GAIN,
    WG_GROUP_BIAS,
    WG_GROUP_MOMENTS,
    WG_GROUP_DY,
    WG_GROUP_SUMS,
    WG_GROUP_DGAIN,
    WG_GROUP_DBIAS
};

typedef enum {
    WG_GROUP_OP_APPLY,
    WG_GROUP_OP_MOMENTS,
    WG_GROUP_OP_SUMS,
    WG_GROUP_OP_GRADIENT,
    WG_GROUP_OP_MEAN,
    WG_GROUP_OP_TOTAL
} wg_group_norm_op;

typedef struct {
    wg_elementwise_reference defined;
    wg_group_norm_op op;
    int batch, rows, columns, groups; /* rows of an item */
    wg_dtype type;
    float factor; /* of `mean` and `total` */
} wg_group_norm;

/* ---- gate: the product of two activations ----
 *
 * Forward, OUT = X G, or X sigmoid(G). G is broadcast if it has one row an item, or one column.
 * Backward, OUT is the gradient of X, and DG that of G after broadcasting: its caller sums it. */

enum { WG_GATE_X, WG_GATE_G, WG_GATE_OUT, WG_GATE_DY, WG_GATE_DG };

typedef struct {
    wg_elementwise_reference defined;
    int batch, rows, columns, gate_rows, gate_columns; /* rows of an item */
    bool has_sigmoid, backward;
    wg_dtype type;
} wg_gate;

/* ---- permute: a copy with the dimensions in another order ----
 *
 * Each row of OUT is a packed block of `sizes`, which the same row of X holds at `strides`. */

enum { WG_PERMUTE_X, WG_PERMUTE_OUT };
enum { WG_PERMUTE_RANK = 6 };

typedef struct {
    int sizes[WG_PERMUTE_RANK], strides[WG_PERMUTE_RANK];
    int columns; /* the product of the sizes */
} wg_permute_shape;

typedef struct {
    wg_elementwise_reference defined;
    wg_permute_shape shape;
    int rows;
    wg_dtype type;
} wg_permute;

/* ---- pool: windows of an image ----
 *
 * Forward, windows of IMAGE give POOLED; `indexed` also writes the argmax into ARGMAX. Backward,
 * each pixel of IMAGE gathers POOLED from the windows that cover it. Padding counts towards a mean.
 * The backward pass of `sum` is nearest upsampling. */

enum { WG_POOL_IMAGE, WG_POOL_POOLED, WG_POOL_ARGMAX };

typedef enum { WG_POOL_MAX, WG_POOL_INDEXED, WG_POOL_MEAN, WG_POOL_SUM } wg_pool_kind;

typedef struct {
    int batch, c, h, w, r, s, stride_h, stride_w, pad_h, pad_w; /* above and on the left */
    int p, q;
    wg_pool_kind kind;
    float factor;
} wg_pool_shape;

typedef struct {
    wg_elementwise_reference defined;
    wg_pool_shape shape;
    bool backward;
    wg_dtype type;
} wg_pool;

/* ---- join: concatenation, slices, padding, and their gradients ----
 *
 * The pieces stand side by side, with zeros all round. OUT is the window of that which begins at
 * column `offset` and at each item's row `first_row`, plus RESIDUAL. */

enum { WG_JOIN_PIECES = 4 };
enum { WG_JOIN_OUT = WG_JOIN_PIECES, WG_JOIN_RESIDUAL }; /* the pieces come first */

typedef struct {
    wg_elementwise_reference defined;
    int batch, rows, out_rows; /* rows of an item */
    int widths[WG_JOIN_PIECES];
    int first_row, offset, columns;
    bool adds;
    wg_dtype type;
} wg_join;

/* ---- append: a decoded token on its way to attention ----
 *
 * Copies each sequence's queries, and makes its keys and values the last of each head in caches of
 * [batch, kv_heads, tokens, head_dim]. If `fused`, all three lie side by side in the first row. */

enum { WG_APPEND_PARTS = 3 };
enum { WG_APPEND_ROWS, WG_APPEND_HEADS = WG_APPEND_PARTS }; /* each has Q, K and V in turn */

typedef struct {
    wg_elementwise_reference defined;
    int batch, heads, kv_heads, head_dim, tokens;
    bool fused;
    wg_dtype type;
} wg_kv_append;

/* ---- adam: one step on fp32 master weights ----
 *
 * The second moment is kept as its root. A gradient that has overflowed counts as zero. WEIGHTS,
 * the rounded copy, exists for 16-bit types. Each NEW array may be the old one. */

enum {
    WG_ADAM_GRADIENT,
    WG_ADAM_MASTER,
    WG_ADAM_M,
    WG_ADAM_SQRT_V,
    WG_ADAM_WEIGHTS,
    WG_ADAM_NEW_MASTER,
    WG_ADAM_NEW_M,
    WG_ADAM_NEW_SQRT_V
};

enum { WG_ADAM_COLUMNS = 256 };

#define WG_ADAM_BETA1 0.9F
#define WG_ADAM_BETA2 0.999F
#define WG_ADAM_EPSILON 1e-8F

typedef struct {
    wg_elementwise_reference defined;
    int rows;
    wg_dtype type;
    float rate;
} wg_adam;

extern const wg_family wg_map_family, wg_norm_family, wg_pool_family, wg_join_family;
extern const wg_family wg_append_family, wg_adam_family;
extern const wg_family wg_group_norm_family, wg_gate_family, wg_permute_family;

extern const wg_variant wg_map_auto, wg_norm_auto, wg_pool_auto, wg_join_auto;
extern const wg_variant wg_append_auto, wg_adam_auto;
extern const wg_variant wg_group_norm_auto, wg_gate_auto, wg_permute_auto;

#ifdef __cplusplus
}
#endif

#endif
