/* What the GEMM kernels compute: out[m, n] = epilogue(sum over k of A[m, k] B[n, k]).
 * Convolution is an implicit GEMM, with one operand loaded through im2col. */
#ifndef WG_COMMON_MATMUL_H
#define WG_COMMON_MATMUL_H

#include "kernels/common/epilogue.h"
#include "kernels/common/integers.h"
#include "warpgauge.h"

/* TMA and cp.async move vectors of this many bytes, from addresses that are multiples of it. */
enum { WG_VECTOR_BYTES = 16 };

/* The width of an epilogue subtile: packed into 16-bit values, or as raw accumulators. */
enum { WG_PACKED_COLUMNS = 64, WG_RAW_COLUMNS = 32 };
/* So many columns make one vector of 16-bit results under swiglu. */
enum { WG_SWIGLU_COLUMNS = 16 };

/* Spacing is in elements. */
typedef struct {
    const void *data;
    int64_t pitch, stride;
    bool k_major; /* k is contiguous; otherwise it is MN-major */
} wg_matrix;

/* An r x s filter over NHWC images, with p x q output pixels each. A row of the im2col matrix is
 * what lies under the taps for one output pixel, and zeros outside the image. Padding may be
 * negative. */
typedef struct {
    int images, h, w, channels, r, s;
    int stride_h, stride_w, pad_h, pad_w, dil_h, dil_w;
    wg_divisor p, q;
} wg_im2col;

/* The window's tap (r, s) meets tap `first + r * down + s * across` of the `count` in a filter. */
typedef struct {
    int count, first, down, across;
} wg_taps;

/* Puts the output's row (image, p, q) at `image * image_stride + p * line_stride + q * pitch`. */
typedef struct {
    wg_divisor p, q;
    int64_t image_stride, line_stride;
} wg_scatter;

typedef struct {
    void *data;
    const void *bias, *residual;
    int64_t pitch, stride; /* in elements; the residual's too */
    int rows, columns;     /* m and n: swiglu stores half of the columns */
    wg_dtype type;
    wg_epilogue epilogue;
    wg_residual residual_mode;
    float scale;     /* of the accumulators, for an int8 output */
    bool transposed; /* a column is stored as a row, and the bias runs down */
    bool scattered;  /* takes no residual */
    wg_scatter scatter;
} wg_output;

typedef enum {
    WG_MATRICES,
    /* A is the im2col matrix (fprop, dgrad). B holds a matrix for each tap, which spans the
       channels. */
    WG_IM2COL_A,
    /* B is the transposed im2col matrix (wgrad): k runs over output pixels. A is M-major. */
    WG_IM2COL_B,
    /* WG_INTERLEAVE matrices whose GEMMs add up to one output. A is M-major, and its
     * matrices may start anywhere. */
    WG_INTERLEAVED
} wg_matmul_form;

/* So many 16-bit rows span whole vectors, whatever their pitch. */
enum { WG_INTERLEAVE = 8 };

/* One operand's scales, laid out as gemm.h says. Spacing is in elements. */
typedef struct {
    const void *data;
    int64_t pitch, stride;
} wg_scale_array;

/* Where an operand is images, its pitch is the distance between pixels. */
typedef struct {
    int k;
    int matrices;
    wg_dtype type;
    wg_matmul_form form;
    wg_matrix a, b;
    wg_im2col window;
    wg_taps taps;
    wg_output out;
    wg_scales scales;
    wg_weights weights;
    wg_scale_array a_scales, b_scales;
    /* Unless 0, so many matrices of B share the rows of A, as `counts` in device memory says. */
    int experts;
    const int *counts;
} wg_matmul;

typedef enum {
    WG_STORE_VECTORS,    /* rows are whole, aligned vectors */
    WG_STORE_SHIFTED,    /* 16-bit rows that start anywhere */
    WG_STORE_TRANSPOSED, /* 16-bit columns that are whole, aligned vectors */
    WG_STORE_SWIGLU,     /* 16-bit rows that are whole, aligned vectors after swiglu */
    WG_STORE_SCALED,     /* int8 */
    WG_STORE_ELEMENTS    /* anything else, one element a lane */
} wg_store_path;

WG_INLINE bool wg_has_im2col(const wg_matmul *matmul) {
    return matmul->form == WG_IM2COL_A || matmul->form == WG_IM2COL_B;
}

WG_INLINE bool wg_is_plain(const wg_matmul *matmul) {
    return matmul->scales == WG_SCALES_TENSOR && matmul->weights == WG_WEIGHTS_SAME &&
           matmul->experts == 0;
}

#ifdef __cplusplus
extern "C" {
#endif

/* Whether it has a bias, an activation or a residual. */
bool wg_is_fused(const wg_output *out);

/* The fastest store path that the output's alignment and epilogue allow. */
wg_store_path wg_choose_store(const wg_output *out);

/* Whether the output can be stored from a GEMM with swapped operands, which gives its transpose. */
bool wg_can_transpose(const wg_output *out);
wg_output wg_transpose(const wg_output *out);

/* The bytes of A and B that the GEMM reads. */
double wg_input_bytes(const wg_matmul *matmul);

/* Whether rows, and matrices if there are several, start on vector boundaries. */
bool wg_is_vector_spaced(wg_dtype type, int64_t pitch, int64_t stride, int matrices);

/* The tile swizzle: how many rows of tiles to walk down before moving across, when `at_once` tiles
 * of tile_m x tile_n of `out` are in flight. */
int64_t wg_choose_group_m(const wg_matmul *matmul, const wg_output *out, const wg_device *device,
                          int64_t tile_m, int64_t tile_n, int64_t at_once);

#ifdef __cplusplus
}
#endif

#endif
