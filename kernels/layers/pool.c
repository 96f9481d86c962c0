/* The `pool` family: its cases, and the definitions of its outputs. */
#include <math.h>

#include "kernels/layers/definition.h"

enum {
    KIND,
    BACKWARD,
    BATCH,
    C,
    H,
    W,
    R,
    S,
    STRIDE_H,
    STRIDE_W,
    PAD_H,
    PAD_W,
    PAD_BOTTOM,
    PAD_RIGHT,
    DTYPE
};
enum { BYTE_VALUES = 256, LONGEST_SIDE = 1 << 28 };

static const char *const KINDS[] = {"max", "indexed", "mean", "sum", NULL};

#define SIDE .min = 1, .max = LONGEST_SIDE, .initial = 1

static const wg_axis AXES[] = {
    [KIND] = {"kind", "what a window gives", .choices = KINDS},
    [BACKWARD] = {"backward", "1 gives the image's gradient", .max = 1},
    [BATCH] = {"batch", "images", WG_SIZE_AXIS},
    [C] = {"c", "channels", WG_SIZE_AXIS},
    [H] = {"h", "the image's height", SIDE},
    [W] = {"w", "the image's width", SIDE},
    [R] = {"r", "the window's height", SIDE},
    [S] = {"s", "the window's width", SIDE},
    [STRIDE_H] = {"stride_h", "rows between windows", SIDE},
    [STRIDE_W] = {"stride_w", "columns between windows", SIDE},
    [PAD_H] = {"pad_h", "rows of padding above", .max = LONGEST_SIDE},
    [PAD_W] = {"pad_w", "columns of padding on the left", .max = LONGEST_SIDE},
    [PAD_BOTTOM] = {"pad_bottom", "rows of padding below", .max = LONGEST_SIDE, .follows = "pad_h"},
    [PAD_RIGHT] = {"pad_right", "columns of padding on the right", .max = LONGEST_SIDE,
                   .follows = "pad_w"},
    [DTYPE] = {"dtype", "the type of both images", WG_TYPE_AXIS},
};

typedef struct {
    int64_t item, y, x, channel;
} place;

static place place_of(int64_t index, int64_t height, int64_t width, int64_t channels) {
    const int64_t pixel = index / channels;
    return (place){pixel / width / height, pixel / width % height, pixel % width, index % channels};
}

/* -1 outside the image. */
static int64_t index_of(place at, int64_t height, int64_t width, int64_t channels) {
    const bool is_inside = at.y >= 0 && at.y < height && at.x >= 0 && at.x < width;
    return is_inside ? ((at.item * height + at.y) * width + at.x) * channels + at.channel : -1;
}

static wg_sum forward(const wg_pool_shape *pool, const wg_reader *from, int operand,
                      int64_t index) {
    const place window = place_of(index, pool->p, pool->q, pool->c);
    wg_sum sum = {0};
    double largest = -HUGE_VAL;
    int64_t winner = 0;
    for (int64_t tap = 0; tap < (int64_t)pool->r * pool->s; tap++) {
        const place pixel = {window.item, window.y * pool->stride_h - pool->pad_h + tap / pool->s,
                             window.x * pool->stride_w - pool->pad_w + tap % pool->s,
                             window.channel};
        const int64_t at = index_of(pixel, pool->h, pool->w, pool->c);
        if (at >= 0) {
            const double x = wg_read(from, WG_POOL_IMAGE, at);
            sum = wg_plus(sum, wg_term(x));
            winner = x > largest ? tap : winner;
            largest = fmax(largest, x);
        }
    }
    if (operand == WG_POOL_ARGMAX) {
        return wg_term((double)(winner > INT8_MAX ? winner - BYTE_VALUES : winner));
    }
    return pool->kind >= WG_POOL_MEAN ? wg_times(sum, (double)pool->factor) : wg_term(largest);
}

/* Along one direction, the last that starts at or before a place in the padded image. */
static int64_t last_window(int64_t at, int64_t stride, int64_t windows) {
    return at / stride < windows ? at / stride : windows - 1;
}

static wg_sum backward(const wg_pool_shape *pool, const wg_reader *from, int64_t index) {
    const place pixel = place_of(index, pool->h, pool->w, pool->c);
    const int64_t y = pixel.y + pool->pad_h, x = pixel.x + pool->pad_w;
    wg_sum sum = {0};
    for (int64_t p = last_window(y, pool->stride_h, pool->p);
         p >= 0 && y - p * pool->stride_h < pool->r; p--) {
        for (int64_t q = last_window(x, pool->stride_w, pool->q);
             q >= 0 && x - q * pool->stride_w < pool->s; q--) {
            const int64_t tap = (y - p * pool->stride_h) * pool->s + x - q * pool->stride_w;
            const int64_t at =
                index_of((place){pixel.item, p, q, pixel.channel}, pool->p, pool->q, pool->c);
            if (pool->kind != WG_POOL_INDEXED ||
                (uint8_t)(int)wg_read(from, WG_POOL_ARGMAX, at) == tap) {
                sum = wg_plus(sum, wg_term(wg_read(from, WG_POOL_POOLED, at)));
            }
        }
    }
    return wg_times(sum, (double)pool->factor);
}

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    const wg_pool *pool = problem;
    return pool->backward ? backward(&pool->shape, from, index)
                          : forward(&pool->shape, from, operand, index);
}

static bool check(const wg_pool *pool, int64_t bottom, int64_t right, wg_reason *why) {
    const wg_pool_shape *shape = &pool->shape;
    if (shape->r > shape->h + shape->pad_h + bottom || shape->s > shape->w + shape->pad_w + right ||
        shape->pad_h >= shape->r || shape->pad_w >= shape->s || bottom >= shape->r ||
        right >= shape->s) {
        return wg_refuse(why, "a window must fit the padded image, and be larger than the padding");
    }
    if (shape->kind == WG_POOL_MAX && pool->backward) {
        return wg_refuse(why, "the gradient of a maximum needs kind indexed");
    }
    if (shape->kind == WG_POOL_INDEXED && (int64_t)shape->r * shape->s > BYTE_VALUES) {
        return wg_refuse(why, "training takes maxima of at most %d pixels", BYTE_VALUES);
    }
    return wg_check_layer_type(pool->type, true, why) &&
           wg_fits_index("batch * h * w", shape->batch, shape->h, shape->w, why) &&
           wg_fits_index("batch * the windows", shape->batch, shape->p, shape->q, why);
}

static void list_operands(const wg_pool *pool, wg_operand *operands) {
    const wg_pool_shape *shape = &pool->shape;
    const int64_t pixels = (int64_t)shape->batch * shape->h * shape->w;
    const int64_t windows = (int64_t)shape->batch * shape->p * shape->q;
    const bool is_exact = shape->kind <= WG_POOL_INDEXED && !pool->backward;
    const int64_t terms = is_exact ? 0 : (int64_t)shape->r * shape->s;
    operands[WG_POOL_IMAGE] = wg_writes("image", pool->type, pixels, shape->c, terms);
    operands[WG_POOL_POOLED] = wg_writes("pooled", pool->type, windows, shape->c, terms);
    operands[pool->backward ? WG_POOL_POOLED : WG_POOL_IMAGE].role = WG_INPUT;
    if (shape->kind == WG_POOL_INDEXED) {
        operands[WG_POOL_ARGMAX] = wg_writes("taps", WG_INT8, windows, shape->c, 0);
        operands[WG_POOL_ARGMAX].role = operands[WG_POOL_POOLED].role;
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    wg_pool *pool = problem;
    *pool = (wg_pool){.backward = value[BACKWARD] != 0, .type = (wg_dtype)value[DTYPE]};
    pool->shape = (wg_pool_shape){
        .batch = (int)value[BATCH],
        .c = (int)value[C],
        .h = (int)value[H],
        .w = (int)value[W],
        .r = (int)value[R],
        .s = (int)value[S],
        .stride_h = (int)value[STRIDE_H],
        .stride_w = (int)value[STRIDE_W],
        .pad_h = (int)value[PAD_H],
        .pad_w = (int)value[PAD_W],
        .p = (int)((value[H] + value[PAD_H] + value[PAD_BOTTOM] - value[R]) / value[STRIDE_H] + 1),
        .q = (int)((value[W] + value[PAD_W] + value[PAD_RIGHT] - value[S]) / value[STRIDE_W] + 1),
        .kind = (wg_pool_kind)value[KIND],
        .factor = value[KIND] == WG_POOL_MEAN ? 1 / (float)(value[R] * value[S]) : 1};
    if (!check(pool, value[PAD_BOTTOM], value[PAD_RIGHT], why)) {
        return false;
    }
    list_operands(pool, work->operands);
    return wg_define(&pool->defined, define, work, why);
}

#if !WG_CUDA
const wg_variant wg_pool_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(pool, wg_pool, "pooling and upsampling");
