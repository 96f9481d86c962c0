/* What the tile pipelines compute: out[m, n] = epilogue(sum over k of A[m, k] B[n, k]).
 * GEMM is this directly. Convolution is this with one operand seen through a sliding window. */
#ifndef WG_COMMON_MATMUL_H
#define WG_COMMON_MATMUL_H

#include "kernels/common/epilogue.h"
#include "kernels/common/integers.h"
#include "warpgauge.h"

/* TMA and cp.async move pieces of this many bytes, from addresses that are multiples of it. */
enum { WG_VECTOR_BYTES = 16 };

/* Results leave in chunks this wide: as 16-bit values, or as the sums that they are. */
enum { WG_PACKED_COLUMNS = 64, WG_RAW_COLUMNS = 32 };
/* So many columns make one vector of 16-bit results under swiglu. */
enum { WG_GATED_COLUMNS = 16 };

/* Spacing is in elements. */
typedef struct {
    const void *data;
    int64_t pitch, stride;
    bool k_major; /* k runs along a stored row; otherwise m or n does */
} wg_matrix;

/* Slides r x s taps over NHWC images, to p x q places in each. A patch is what lies under the taps
 * at one place; outside the image it holds zeros. Padding may be negative. */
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
    wg_residual adds;
    float scale;     /* of the sums, for an int8 output */
    bool transposed; /* a column is stored as a row, and the bias runs down */
    bool scattered;  /* takes no residual */
    wg_scatter scatter;
} wg_output;

typedef enum {
    WG_MATRICES,
    /* A's rows are patches. B holds a matrix for each tap, which spans the channels. */
    WG_PATCHES_IN_A,
    /* k runs through the places, and n through a patch. A's rows run along m. */
    WG_PATCHES_IN_B,
    /* WG_INTERLEAVE matrices whose products add up to one output. A's rows run along m, and its
     * matrices may start anywhere. */
    WG_INTERLEAVED
} wg_form;

/* So many 16-bit rows span whole vectors, whatever their pitch. */
enum { WG_INTERLEAVE = 8 };

/* Where an operand is images, its pitch is the distance between pixels. */
typedef struct {
    int k;
    int matrices;
    wg_dtype type;
    wg_form form;
    wg_matrix a, b;
    wg_im2col window;
    wg_taps taps;
    wg_output out;
} wg_matmul;

typedef enum {
    WG_STORE_VECTORS,    /* rows are whole, aligned vectors */
    WG_STORE_SHIFTED,    /* 16-bit rows that start anywhere */
    WG_STORE_TRANSPOSED, /* 16-bit columns that are whole, aligned vectors */
    WG_STORE_GATED,      /* 16-bit rows that are whole, aligned vectors after swiglu */
    WG_STORE_SCALED,     /* int8 */
    WG_STORE_ELEMENTS    /* anything else, one element a lane */
} wg_store_path;

WG_INLINE bool wg_has_window(const wg_matmul *matmul) {
    return matmul->form == WG_PATCHES_IN_A || matmul->form == WG_PATCHES_IN_B;
}

#ifdef __cplusplus
extern "C" {
#endif

/* The fastest way out that the output's alignment and epilogue allow. */
wg_store_path wg_choose_store(const wg_output *out);

/* Whether the output can be stored from the product of B and A, which is its transpose. */
bool wg_can_transpose(const wg_output *out);
wg_output wg_transpose(const wg_output *out);

/* The bytes of A and B that the product reads. */
double wg_input_bytes(const wg_matmul *matmul);

/* Whether rows, and matrices if there are several, start on vector boundaries. */
bool wg_is_vector_spaced(wg_dtype type, int64_t pitch, int64_t stride, int matrices);

/* How many rows of tiles to walk down before moving across, when `at_once` tiles of
 * tile_m x tile_n of `out` are in flight. */
int64_t wg_choose_band(const wg_matmul *matmul, const wg_output *out, const wg_device *device,
                       int64_t tile_m, int64_t tile_n, int64_t at_once);

#ifdef __cplusplus
}
#endif

#endif
