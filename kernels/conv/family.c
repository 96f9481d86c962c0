/* Convolution's axes, what a case costs, and the table of its variants. */
#include <inttypes.h>
#include <math.h>

#include "kernels/common/host_family.h"
#include "kernels/conv/conv.h"
#include "kernels/conv/reference.h"

enum {
    BATCH,
    C,
    H,
    W,
    K,
    R,
    S,
    STRIDE_H,
    STRIDE_W,
    PAD_H,
    PAD_W,
    DIL_H,
    DIL_W,
    GROUPS,
    PASS,
    DTYPE,
    LAYOUT,
    EPILOGUE,
    RESIDUAL
};

static const char *const PASSES[] = {"fwd", "dgrad", "wgrad", NULL};
static const char *const LAYOUTS[] = {"nhwc", "nchw", NULL};

#define POSITIVE .min = 1, .max = INT32_MAX

static const wg_axis AXES[] = {
    [BATCH] = {"batch", "images", POSITIVE, .initial = 1},
    [C] = {"c", "input channels", POSITIVE, .initial = 64},
    [H] = {"h", "the input's height", POSITIVE, .initial = 56},
    [W] = {"w", "the input's width", POSITIVE, .follows = "h"},
    [K] = {"k", "filters, or output channels", POSITIVE, .initial = 64},
    [R] = {"r", "the filter's height", POSITIVE, .initial = 3},
    [S] = {"s", "the filter's width", POSITIVE, .follows = "r"},
    [STRIDE_H] = {"stride_h", "rows between windows", POSITIVE, .initial = 1,
                  .shorthand = "stride"},
    [STRIDE_W] = {"stride_w", "columns between windows", POSITIVE, .initial = 1,
                  .shorthand = "stride"},
    [PAD_H] = {"pad_h", "rows of zeros above and below", .max = INT32_MAX, .shorthand = "pad"},
    [PAD_W] = {"pad_w", "columns of zeros on each side", .max = INT32_MAX, .shorthand = "pad"},
    [DIL_H] = {"dil_h", "rows between a filter's taps", POSITIVE, .initial = 1, .shorthand = "dil"},
    [DIL_W] = {"dil_w", "columns between a filter's taps", POSITIVE, .initial = 1,
               .shorthand = "dil"},
    [GROUPS] = {"groups", "independent slices of the channels", POSITIVE, .initial = 1},
    [PASS] = {"pass", "forward, or the gradient of the data or the weights", .choices = PASSES},
    [DTYPE] = {"dtype", "the type of every operand; int8 only forward", .choices = wg_dtype_choices,
               .initial = WG_FP16},
    [LAYOUT] = {"layout", "channels last, or second", .choices = LAYOUTS},
    [EPILOGUE] = {"epilogue", "a bias, then an activation", .choices = wg_epilogue_choices},
    [RESIDUAL] = {"residual", "an array added before or after the activation",
                  .choices = wg_residual_choices},
};

/* The height or the width of a case. */
typedef struct {
    const char *size_name, *taps_name;
    int64_t size, taps, stride, pad, dilation;
} direction;

static direction vertical(const wg_conv *conv) {
    return (direction){"h", "r", conv->h, conv->r, conv->stride_h, conv->pad_h, conv->dil_h};
}

static direction horizontal(const wg_conv *conv) {
    return (direction){"w", "s", conv->w, conv->s, conv->stride_w, conv->pad_w, conv->dil_w};
}

static bool count_windows(direction along, int *windows, wg_reason *why) {
    const int64_t padded = along.size + 2 * along.pad;
    const int64_t span = (along.taps - 1) * along.dilation + 1;
    if (padded > INT32_MAX) {
        return wg_refuse(why, "%s + 2 * pad_%s is %" PRId64 ", and must be below 2^31",
                         along.size_name, along.size_name, padded);
    }
    if (span > padded) {
        return wg_refuse(why,
                         "the filter is larger than the padded image: %s %" PRId64
                         " with dil_%s %" PRId64 " spans %" PRId64 ", but %s %" PRId64
                         " with pad_%s %" PRId64 " gives %" PRId64,
                         along.taps_name, along.taps, along.size_name, along.dilation, span,
                         along.size_name, along.size, along.size_name, along.pad, padded);
    }
    *windows = (int)((padded - span) / along.stride + 1);
    return true;
}

/* How many of the input's rows or columns are read: a strided 1x1 filter passes over most. */
static double touched(direction along, int64_t windows) {
    const int64_t taps = windows * along.taps;
    return (double)(taps < along.size ? taps : along.size);
}

static bool check_choices(const wg_conv *conv, wg_reason *why) {
    if (conv->type == WG_FP64 || conv->type == WG_FP8) {
        return wg_refuse(why, "convolution takes dtype fp32, tf32, fp16, bf16 or int8, not %s",
                         wg_dtype_name(conv->type));
    }
    if (conv->epilogue == WG_EPILOGUE_SWIGLU) {
        return wg_refuse(why, "epilogue swiglu is for GEMM only");
    }
    if (conv->pass != WG_CONV_FWD &&
        (conv->epilogue != WG_EPILOGUE_NONE || conv->residual != WG_RESIDUAL_NONE)) {
        return wg_refuse(
            why, "pass %s takes no epilogue or residual, but has epilogue %s and residual %s",
            PASSES[conv->pass], wg_epilogue_choices[conv->epilogue],
            wg_residual_choices[conv->residual]);
    }
    if (conv->pass != WG_CONV_FWD && conv->type == WG_INT8) {
        return wg_refuse(why, "dtype int8 has only pass fwd, not %s", PASSES[conv->pass]);
    }
    if (conv->c % conv->groups != 0 || conv->k % conv->groups != 0) {
        return wg_refuse(why, "groups %d must divide both c %d and k %d", conv->groups, conv->c,
                         conv->k);
    }
    return true;
}

/* `items` arrays of `pixels` x `channels`, shaped as they lie in memory. */
static wg_operand tensor(const char *name, const wg_conv *conv, int64_t items, int64_t pixels,
                         int64_t channels) {
    const bool channels_last = conv->layout == WG_NHWC;
    return (wg_operand){.name = name,
                        .role = WG_INPUT,
                        .type = conv->type,
                        .planes = channels_last ? 1 : items,
                        .rows = channels_last ? items * pixels : channels,
                        .columns = channels_last ? channels : pixels};
}

/* An int8 must be the nearest to the exact value, give or take what fp32 loses on the way. */
static double tolerance(const wg_conv *conv, int64_t terms) {
    if (conv->type == WG_INT8) {
        return 0.5 / WG_CONV_INT8_RANGE + wg_matmul_tolerance(WG_FP32, WG_FP32, 1, conv->epilogue);
    }
    return wg_matmul_tolerance(conv->type, conv->type, terms, conv->epilogue);
}

/* The power of two that brings the accumulators of uniform int8 inputs to a standard deviation of
 * 21 to 43, as calibrating a network would: the range is used, and few results saturate. */
static float int8_scale(int terms) {
    return (float)(exp2(-ceil(log2(terms) / 2)) / WG_CONV_INT8_RANGE);
}

static void list_operands(const wg_conv *conv, wg_operand *operands) {
    const int64_t taps = (int64_t)conv->r * conv->s;
    const int64_t pixels = (int64_t)conv->p * conv->q;
    operands[WG_CONV_X] = tensor("X", conv, conv->batch, (int64_t)conv->h * conv->w, conv->c);
    operands[WG_CONV_W] = tensor("W", conv, conv->k, taps, conv->c / conv->groups);
    operands[WG_CONV_Y] = tensor("Y", conv, conv->batch, pixels, conv->k);

    const struct {
        int operand;
        int64_t terms;
    } outputs[] = {[WG_CONV_FWD] = {WG_CONV_Y, taps * (conv->c / conv->groups)},
                   [WG_CONV_DGRAD] = {WG_CONV_X, taps * (conv->k / conv->groups)},
                   [WG_CONV_WGRAD] = {WG_CONV_W, conv->batch * pixels}};
    wg_operand *output = &operands[outputs[conv->pass].operand];
    output->role = WG_OUTPUT;
    output->tolerance = tolerance(conv, outputs[conv->pass].terms);
    wg_add_epilogue_operands(conv->epilogue, conv->residual, conv->k, output,
                             &operands[WG_CONV_BIAS], &operands[WG_CONV_RESIDUAL]);
}

static double unread_bytes(const wg_conv *conv) {
    if (conv->pass == WG_CONV_DGRAD) {
        return 0;
    }
    const double read = touched(vertical(conv), conv->p) * touched(horizontal(conv), conv->q);
    return ((double)conv->h * conv->w - read) * conv->batch * conv->c *
           (double)wg_dtype_size(conv->type);
}

static wg_conv read_case(const int64_t *value) {
    return (wg_conv){.batch = (int)value[BATCH],
                     .c = (int)value[C],
                     .h = (int)value[H],
                     .w = (int)value[W],
                     .k = (int)value[K],
                     .r = (int)value[R],
                     .s = (int)value[S],
                     .stride_h = (int)value[STRIDE_H],
                     .stride_w = (int)value[STRIDE_W],
                     .pad_h = (int)value[PAD_H],
                     .pad_w = (int)value[PAD_W],
                     .dil_h = (int)value[DIL_H],
                     .dil_w = (int)value[DIL_W],
                     .groups = (int)value[GROUPS],
                     .pass = (wg_conv_pass)value[PASS],
                     .type = (wg_dtype)value[DTYPE],
                     .layout = (wg_conv_layout)value[LAYOUT],
                     .epilogue = (wg_epilogue)value[EPILOGUE],
                     .residual = (wg_residual)value[RESIDUAL]};
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    wg_conv *conv = problem;
    *conv = read_case(point->value);
    if (!check_choices(conv, why) || !count_windows(vertical(conv), &conv->p, why) ||
        !count_windows(horizontal(conv), &conv->q, why) ||
        !wg_fits_index("batch * h * w", conv->batch, conv->h, conv->w, why) ||
        !wg_fits_index("batch * the output's height * its width", conv->batch, conv->p, conv->q,
                       why) ||
        !wg_fits_index("r * s * c", conv->r, conv->s, conv->c, why) ||
        !wg_fits_index("r * s * k", conv->r, conv->s, conv->k, why)) {
        return false;
    }
    list_operands(conv, work->operands);
    if (!wg_count_bytes(work, why)) {
        return false;
    }
    const int terms = conv->r * conv->s * (conv->c / conv->groups);
    conv->scale = conv->type == WG_INT8 ? int8_scale(terms) : 1;
    work->bytes -= unread_bytes(conv);
    work->flops = 2.0 * conv->batch * conv->p * conv->q * conv->k * terms;
    work->math = conv->type;
    work->items = conv->batch;
    return true;
}

#if !WG_CUDA
const wg_variant wg_conv_naive = {WG_STAND_IN("naive", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_tiled = {WG_STAND_IN("tiled", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_mma = {WG_STAND_IN("mma", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_hopper = {WG_STAND_IN("hopper", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_halo = {WG_STAND_IN("halo", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_im2col = {WG_STAND_IN("im2col", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_winograd = {WG_STAND_IN("winograd", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_pointwise = {WG_STAND_IN("pointwise", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_patch = {WG_STAND_IN("patch", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_depthwise = {WG_STAND_IN("depthwise", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_grouped = {WG_STAND_IN("grouped", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_bundled = {WG_STAND_IN("bundled", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_direct = {WG_STAND_IN("direct", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_planar = {WG_STAND_IN("planar", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_batched = {WG_STAND_IN("batched", WG_OURS, WG_WITHOUT_CUDA)};
const wg_variant wg_conv_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA), .is_default = true};
#endif
#if !WG_CUDA || !WG_CUDNN
const wg_variant wg_conv_cudnn = {WG_STAND_IN("cudnn", WG_VENDOR, WG_WITHOUT_CUDNN),
                                  .is_default = true, .is_baseline = true};
const wg_variant wg_conv_cudnn_first = {WG_STAND_IN("cudnn-first", WG_VENDOR, WG_WITHOUT_CUDNN)};
#endif

static const wg_variant *const VARIANTS[] = {
    &wg_conv_naive,   &wg_conv_tiled,    &wg_conv_mma,         &wg_conv_hopper, &wg_conv_halo,
    &wg_conv_im2col,  &wg_conv_winograd, &wg_conv_pointwise,   &wg_conv_patch,  &wg_conv_depthwise,
    &wg_conv_grouped, &wg_conv_bundled,  &wg_conv_direct,      &wg_conv_planar, &wg_conv_batched,
    &wg_conv_auto,    &wg_conv_cudnn,    &wg_conv_cudnn_first, &wg_conv_cpu,
};

static const wg_synonym SYNONYMS[] = {
    {"n,batch_size,minibatch", .axes = "batch"},
    {"in_channels,input_channels,c_in,in_c,ic,channels", .axes = "c"},
    {"out_channels,output_channels,c_out,out_c,oc,filters,num_filters", .axes = "k"},
    {"height,input_height,in_h,h_in,ih", .axes = "h"},
    {"width,input_width,in_w,w_in,iw", .axes = "w"},
    {"input_size,image_size", .axes = "h,w"},
    {"kernel_size,kernel_shape,kernel,filter_size,filter", .axes = "r,s"},
    {"kernel_h,kernel_height,filter_h,filter_height,kh", .axes = "r"},
    {"kernel_w,kernel_width,filter_w,filter_width,kw", .axes = "s"},
    {"strides", .axes = "stride_h,stride_w"},
    {"vertical_stride,stride_height,stride_y,h_stride", .axes = "stride_h"},
    {"horizontal_stride,stride_width,stride_x,w_stride", .axes = "stride_w"},
    {"padding,pads", .axes = "pad_h,pad_w"},
    {"vertical_padding,padding_h,pad_y", .axes = "pad_h"},
    {"horizontal_padding,padding_w,pad_x", .axes = "pad_w"},
    {"dilation,dilations,dilation_rate", .axes = "dil_h,dil_w"},
    {"vertical_dilation,dilation_h,dilation_y", .axes = "dil_h"},
    {"horizontal_dilation,dilation_w,dilation_x", .axes = "dil_w"},
    {"group,group_count,num_groups,feature_group_count", .axes = "groups"},
    {"direction", .axes = "pass"},
    {"precision,data_type,input_dtype", .axes = "dtype"},
    {"data_format,memory_format", .axes = "layout"},
    {"channels_last", .axes = "layout", .off = "nchw", .on = "nhwc"},
    {"bias,use_bias,has_bias", .axes = "epilogue", .off = "none", .on = "bias"},
    {"activation,act", .only = "none,identity,linear"},
    {"padding_mode", .only = "zeros"},
    {"transposed", .only = "false,no,0"},
};

const wg_family wg_conv_family = {
    .name = "conv",
    .summary = "2-D convolution of `batch` images of c x h x w with k filters of r x s",
    .axes = AXES,
    .axis_count = WG_COUNT(AXES),
    .problem_size = sizeof(wg_conv),
    .describe = describe,
    .reference = wg_conv_reference,
    .variants = VARIANTS,
    .variant_count = WG_COUNT(VARIANTS),
    .synonyms = SYNONYMS,
    .synonym_count = WG_COUNT(SYNONYMS),
};
