#include "kernels/common/matmul.h"

#include <math.h>

/* The share of L2 that a panel can count on keeping while the other operand and the output
 * stream past it. Large cards hold a copy of shared lines in each half of their L2. */
static const double RESIDENT_SHARE = 0.2;

bool wg_is_vector_spaced(wg_dtype type, int64_t pitch, int64_t stride, int matrices) {
    const int64_t per_vector = WG_VECTOR_BYTES / (int64_t)wg_dtype_size(type);
    return pitch % per_vector == 0 && (matrices == 1 || stride % per_vector == 0);
}

bool wg_is_fused(const wg_output *out) {
    return out->epilogue != WG_EPILOGUE_NONE || out->residual_mode != WG_RESIDUAL_NONE;
}

wg_store_path wg_choose_store(const wg_output *out) {
    if (out->transposed) {
        return WG_STORE_TRANSPOSED;
    }
    if (out->type == WG_INT8) {
        return WG_STORE_SCALED;
    }
    const int64_t size = (int64_t)wg_dtype_size(out->type);
    /* The lowest set bit of this is the alignment that every row's start and end have. */
    const int64_t offsets = (out->pitch | out->stride | out->columns) * size;
    const bool vectors = offsets % WG_VECTOR_BYTES == 0;
    const bool has_residual = out->residual_mode != WG_RESIDUAL_NONE;
    if (out->scattered) {
        const int64_t jumps = (out->scatter.image_stride | out->scatter.line_stride) * size;
        return size == 2 && vectors && jumps % WG_VECTOR_BYTES == 0 ? WG_STORE_VECTORS
                                                                    : WG_STORE_ELEMENTS;
    }
    if (size != 2) {
        return vectors && !wg_is_fused(out) ? WG_STORE_VECTORS : WG_STORE_ELEMENTS;
    }
    if (out->epilogue == WG_EPILOGUE_SWIGLU) {
        const bool halves = vectors && out->columns % WG_SWIGLU_COLUMNS == 0;
        return halves && !has_residual ? WG_STORE_SWIGLU : WG_STORE_ELEMENTS;
    }
    if (has_residual && offsets % 4 != 0) {
        return WG_STORE_ELEMENTS;
    }
    return vectors ? WG_STORE_VECTORS : WG_STORE_SHIFTED;
}

bool wg_can_transpose(const wg_output *out) {
    return wg_dtype_size(out->type) == 2 && !out->scattered &&
           wg_choose_store(out) == WG_STORE_VECTORS;
}

wg_output wg_transpose(const wg_output *out) {
    wg_output swapped = *out;
    swapped.rows = out->columns;
    swapped.columns = out->rows;
    swapped.transposed = true;
    return swapped;
}

double wg_input_bytes(const wg_matmul *matmul) {
    const wg_im2col *window = &matmul->window;
    const double images = (double)window->images * window->h * window->w * window->channels;
    const double k = matmul->k;
    const double a = matmul->form == WG_IM2COL_A ? images : matmul->out.rows * k;
    const double b = matmul->form == WG_IM2COL_B ? images : matmul->out.columns * k;
    const double b_share = matmul->weights == WG_WEIGHTS_INT4 ? 0.25 + 2.0 / WG_SCALE_GROUP : 1;
    return matmul->matrices * (a + b * b_share * fmax(matmul->experts, 1)) *
           (double)wg_dtype_size(matmul->type);
}

int64_t wg_choose_group_m(const wg_matmul *matmul, const wg_output *out, const wg_device *device,
                          int64_t tile_m, int64_t tile_n, int64_t at_once) {
    const double row_bytes = (double)matmul->k * (double)wg_dtype_size(matmul->type);
    const double resident = RESIDENT_SHARE * (double)device->l2_bytes;
    /* A wave reads least when it covers a square. */
    double group_m = sqrt((double)(at_once * tile_n) / (double)tile_m);
    if (row_bytes * out->columns > resident) {
        /* B comes from memory again for each group, so make them as tall as A can stay in L2. */
        group_m = fmax(group_m, resident / (row_bytes * (double)tile_m));
    }
    const int64_t rows = wg_ceil_div(out->rows, tile_m);
    return wg_ceil_div(rows, wg_max(1, llround((double)rows / group_m)));
}
