/* What the files that turn layers into steps share.
 *
 * A fault is sticky: once `status` is set, tensors come back as WG_NO_TENSOR and steps are dropped,
 * so callers need not check. */
#ifndef WG_LOWERING_H
#define WG_LOWERING_H

#include "bench/network/pass.h"
#include "harness/base/words.h"

enum { WG_QKV = 3, WG_MAX_EPILOGUE_STAGES = 5 };

/* How much of a layer's epilogue is fused into its kernel. The parts come in this order. */
typedef enum { WG_UNFUSED, WG_WITH_AFFINE, WG_WITH_BEFORE, WG_WITH_ACT, WG_WITH_AFTER } wg_fusion;

/* Consecutive parts of an epilogue, which run as one step. */
typedef struct {
    wg_affine affine;
    wg_epilogue act;
    wg_residual residual;
    int x, added, moments; /* tensors */
} wg_epilogue_stage;

/* The tensors of a layer: what the next ones read, and what its backward pass will. */
typedef struct {
    int value;
    int converted; /* the value in another type, if one was needed */
    int gradient;  /* of the value, as far as it has been summed */
    int inputs[WG_QKV];
    int raw;   /* the operation's own result */
    int saved; /* what it saved besides: argmax indices, moments or log-sum-exps */
    int weights, gain, bias;
    wg_epilogue_stage stages[WG_MAX_EPILOGUE_STAGES];
    int stage_count;
} wg_tape_entry;

typedef struct {
    wg_pass *pass;
    wg_planner *planner;
    wg_tape_entry *tape;
    int index; /* of the layer at hand; these two are its own */
    const wg_layer *layer;
    wg_tape_entry *entry;
    wg_pass_phase phase;
    wg_dtype floats; /* the type of whatever is not int8 */
    /* In training all weights are parts of one tensor, and so are their gradients and masters. */
    int all_weights, all_gradients, all_masters;
    wg_status status;
    wg_reason why;
    wg_reason refusal; /* why a library first left a step to us */
} wg_lowering;

/* ---- steps.c ---- */

void wg_select_layer(wg_lowering *work, int index);

int wg_add_tensor(wg_lowering *work, wg_tensor tensor);
/* Scratch for a batch of this extent. */
int wg_new_scratch(wg_lowering *work, wg_dtype type, wg_extent extent);
/* Makes `*weight` unless it exists. */
int wg_weight(wg_lowering *work, int *weight, wg_tensor like);
wg_dtype wg_type_of(const wg_lowering *work, int tensor);
int wg_gradient_of(const wg_lowering *work, int weight);
/* Of the whole batch. */
int64_t wg_all_rows(const wg_lowering *work, wg_extent extent);

/* The flags are those of the family's case, less its --dtype. */
wg_step wg_new_step(const wg_family *family, const char *op, wg_dtype type, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Looks for a kernel of one side, and leaves the reason in `work->why` if there is none. */
bool wg_choose_step_kernel(wg_lowering *work, wg_step *step, wg_origin side);
/* Appends the step. If it has no kernel yet, it gets its side's or else ours. */
void wg_emit(wg_lowering *work, wg_step *step);
/* Adds to what the row says of the layer at hand, with its WG_FALLBACK_ bit or 0. */
void wg_note_layer(wg_lowering *work, unsigned fallback, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Remarks, in an int8 network, that an operation has only floating-point kernels. */
void wg_note_floats(wg_lowering *work, const char *op);
/* Remarks that a step went to our kernels, since a library refused it. */
void wg_note_fallback_to_ours(wg_lowering *work, const wg_step *step, const wg_reason *refusal);

/* ---- epilogue.c: bias, batch norm, residual and activation ---- */

/* The parts of the layer at hand after `from`, up to `to`. */
wg_epilogue_stage wg_stage_between(const wg_lowering *work, wg_fusion from, wg_fusion to);
int wg_layer_bias(wg_lowering *work, wg_dtype type);
int wg_layer_gain(wg_lowering *work, wg_dtype type);
/* Does the parts that follow `done`, and sets the layer's value, which has `type`. */
void wg_epilogue_forward(wg_lowering *work, wg_fusion done, wg_dtype type);
/* From the gradient of the value, gives that of `raw`. */
int wg_epilogue_backward(wg_lowering *work);

int wg_convert(wg_lowering *work, int tensor, wg_extent extent, wg_dtype type);
int wg_value_as(wg_lowering *work, int layer, wg_dtype type);
/* `sum` may be `a` or `b`. Without `b`, it is a copy. */
wg_step wg_add_step(const wg_lowering *work, int64_t rows, int64_t columns, int a, int b, int sum);
void wg_accumulate_gradient(wg_lowering *work, int layer, int gradient);

/* ---- concat_slice.c: edges ---- */

int wg_read_edge(wg_lowering *work, wg_edge edge, wg_dtype type);
/* The input of the layer at hand. */
int wg_gather_input(wg_lowering *work, wg_dtype type);
bool wg_wants_input_gradient(const wg_lowering *work);
/* Takes what the input's gradient is so far, for a kernel that can add to it. May give none. */
int wg_take_input_gradient(wg_lowering *work);
void wg_edge_backward(wg_lowering *work, wg_edge edge, int gradient);
void wg_scatter_gradient(wg_lowering *work, int gradient);
/* Puts the image at `top` and `left` among zeros. Negative ones, or a smaller extent, crop it. */
int wg_pad_image(wg_lowering *work, int tensor, wg_extent from, int64_t top, int64_t left,
                 wg_extent to);

/* ---- broadcast.c: operands that may have one row, or one channel ---- */

/* The residual of the layer at hand, with all its rows. */
int wg_read_residual(wg_lowering *work, wg_dtype type);
void wg_residual_backward(wg_lowering *work, int gradient);
/* One row of each item: `op` is "mean" or "total". */
int wg_reduce_rows(wg_lowering *work, const char *op, int tensor, wg_extent extent);

/* ---- matmuls.c, attention.c, broadcast.c, memory_bound.c: each sets `raw` and finishes the layer,
 * or returns the gradient of `raw` to the layer's inputs ---- */

void wg_matmul_forward(wg_lowering *work);
void wg_matmul_backward(wg_lowering *work, int gradient);
void wg_attention_forward(wg_lowering *work);
void wg_attention_backward(wg_lowering *work, int gradient);
void wg_mul_forward(wg_lowering *work);
void wg_mul_backward(wg_lowering *work, int gradient);
void wg_memory_bound_forward(wg_lowering *work);
void wg_memory_bound_backward(wg_lowering *work, int gradient);

/* Whether, in an int8 network, the layer's value is better kept in floating point. */
bool wg_is_read_as_floats(const wg_network *network, int layer);

/* The quantisation scale of int8 activations is 2^-WG_INT8_SHIFT. */
enum { WG_INT8_SHIFT = 5 };

/* Converting the current layer's values between two types divides them by 2 to this power. */
int wg_shift_between(const wg_lowering *work, wg_dtype from, wg_dtype to);

#endif
