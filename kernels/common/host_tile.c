#include "kernels/common/host_tile.h"

#include <math.h>
#include <string.h>

/* The microtile, whose accumulators stay in registers. */
enum { MICRO_ROWS = 4, MICRO_COLUMNS = 8 };

static const double LEAKY_SLOPE = 0.1;
static const double RELU6_CEILING = 6;
/* gelu(x) = x sigmoid(GELU_LINEAR x (1 + GELU_CUBIC x^2)) */
static const double GELU_LINEAR = 1.5957691216057308;
static const double GELU_CUBIC = 0.044715;

/* The build assumes nothing of the CPU, so the loader picks the vector width. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

int64_t wg_tile_count(int64_t size) {
    return (size + WG_TILE_SIDE - 1) / WG_TILE_SIDE;
}

int wg_tile_extent(int64_t size, int64_t start) {
    if (size <= start) {
        return 0;
    }
    return size - start < WG_TILE_SIDE ? (int)(size - start) : WG_TILE_SIDE;
}

void wg_load_row(const wg_view *view, int64_t row, int count, double *out) {
    const int64_t first = view->first + row * view->row_step;
    /* The usual type is spared a call for each element. */
    if (view->type == WG_FP32) {
        const float *floats = view->array;
        for (int j = 0; j < count; j++) {
            out[j] = (double)floats[first + j * view->column_step];
        }
        return;
    }
    for (int j = 0; j < count; j++) {
        out[j] = wg_load(view->type, view->array, first + j * view->column_step);
    }
}

void wg_load_tile(wg_tile *tile, const wg_view *view, int rows, int columns) {
    if (rows < WG_TILE_SIDE || columns < WG_TILE_SIDE) {
        memset(tile, 0, sizeof *tile);
    }
    for (int i = 0; i < rows; i++) {
        wg_load_row(view, i, columns, tile->at[i]);
    }
}

WIDEST_VECTORS static void multiply_microtile(wg_tile *acc, const wg_tile *a, const wg_tile *b,
                                              int top, int left, int depth) {
    double microtile[MICRO_ROWS][MICRO_COLUMNS] = {{0}};
    for (int step = 0; step < depth; step++) {
#pragma GCC unroll 4
        for (int i = 0; i < MICRO_ROWS; i++) {
#pragma GCC unroll 8
            for (int j = 0; j < MICRO_COLUMNS; j++) {
                microtile[i][j] += a->at[top + i][step] * b->at[step][left + j];
            }
        }
    }
    for (int i = 0; i < MICRO_ROWS; i++) {
        for (int j = 0; j < MICRO_COLUMNS; j++) {
            acc->at[top + i][left + j] += microtile[i][j];
        }
    }
}

void wg_multiply_tiles(wg_tile *acc, const wg_tile *a, const wg_tile *b, int rows, int depth) {
    for (int top = 0; top < rows; top += MICRO_ROWS) {
        for (int left = 0; left < WG_TILE_SIDE; left += MICRO_COLUMNS) {
            multiply_microtile(acc, a, b, top, left, depth);
        }
    }
}

static double activate(wg_epilogue epilogue, double x) {
    switch (epilogue) {
    case WG_EPILOGUE_RELU:
        return x > 0 ? x : 0;
    case WG_EPILOGUE_RELU6:
        return x > 0 ? fmin(x, RELU6_CEILING) : 0;
    case WG_EPILOGUE_LEAKY:
        return fmax(x, LEAKY_SLOPE * x);
    case WG_EPILOGUE_SILU:
    case WG_EPILOGUE_SWIGLU:
        return x / (1 + exp(-x));
    case WG_EPILOGUE_GELU:
        return x / (1 + exp(-GELU_LINEAR * x * (1 + GELU_CUBIC * x * x)));
    default:
        return x;
    }
}

void wg_write_output(const wg_host_output *output, int64_t index, int64_t column,
                     const double *acc) {
    const wg_dtype type = output->type;
    const bool gated = output->epilogue == WG_EPILOGUE_SWIGLU;
    double value = acc[0];
    if (output->epilogue != WG_EPILOGUE_NONE) {
        value += wg_load(type, output->bias, gated ? 2 * column : column);
    }
    if (output->residual == WG_RESIDUAL_BEFORE) {
        value += wg_load(type, output->added, index);
    }
    value = activate(output->epilogue, value);
    if (gated) {
        value *= acc[1] + wg_load(type, output->bias, 2 * column + 1);
    }
    if (output->residual == WG_RESIDUAL_AFTER) {
        value += wg_load(type, output->added, index);
    }
    wg_store(type, output->out, index, value);
}
