#include "kernels/common/tiled_map.h"

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

/* The encoders live in the driver, which is not linked. `function` points to a function pointer. */
static bool find_in_driver(const char *name, void *function, wg_reason *why) {
    void *address = NULL;
#if CUDART_VERSION >= 12050
    const cudaError_t error =
        cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, NULL);
#else
    const cudaError_t error = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, NULL);
#endif
    if (error != cudaSuccess || address == NULL) {
        wg_refuse(why, "the driver lacks %s", name);
        return false;
    }
    memcpy(function, &address, sizeof address);
    return true;
}

static CUtensorMapDataType element_type(wg_dtype type) {
    if (type == WG_TF32) {
        return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32; /* rounds, where the tensor cores would truncate */
    }
    switch (wg_dtype_size(type)) {
    case 1:
        return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2:
        return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    default:
        return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    }
}

/* The encoders take a pointer to mutable memory even for a map that is only loaded from. */
static void *mutable_address(const void *data) {
    void *address = NULL;
    memcpy(&address, &data, sizeof address);
    return address;
}

static CUtensorMapSwizzle swizzle_of(wg_box box) {
    switch (box.row_bytes) {
    case 32:
        return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64:
        return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128:
        return CU_TENSOR_MAP_SWIZZLE_128B;
    default:
        return CU_TENSOR_MAP_SWIZZLE_NONE;
    }
}

bool wg_encode_tensor_map(wg_tensor_map *map, const wg_tma_tensor *tensor, int box_rows,
                          wg_reason *why) {
    return wg_encode_box_map(map, tensor, (wg_box){box_rows, WG_BOX_ROW_BYTES}, why);
}

bool wg_encode_box_map(wg_tensor_map *map, const wg_tma_tensor *tensor, wg_box box,
                       wg_reason *why) {
    const wg_tiled_tensor tiled = {
        .data = tensor->data,
        .type = tensor->type,
        .rank = 3,
        .dims = {{tensor->columns, 1, box.row_bytes / (int)wg_dtype_size(tensor->type), 1},
                 {tensor->rows, tensor->pitch, box.rows, 1},
                 {tensor->planes, tensor->planes > 1 ? tensor->stride : tensor->pitch, 1, 1}},
        .promote_128b = tensor->promote_128b};
    return wg_encode_tiled_map(map, &tiled, why);
}

bool wg_encode_tiled_map(wg_tensor_map *map, const wg_tiled_tensor *tensor, wg_reason *why) {
    static PFN_cuTensorMapEncodeTiled_v12000 encode;
    if (encode == NULL && !find_in_driver("cuTensorMapEncodeTiled", &encode, why)) {
        return false;
    }
    const int size = (int)wg_dtype_size(tensor->type);
    cuuint64_t extents[WG_MAX_TMA_RANK], strides[WG_MAX_TMA_RANK];
    cuuint32_t sides[WG_MAX_TMA_RANK], steps[WG_MAX_TMA_RANK];
    for (int i = 0; i < tensor->rank; i++) {
        const wg_tma_dim *dim = &tensor->dims[i];
        extents[i] = (cuuint64_t)dim->size;
        strides[i] = (cuuint64_t)(dim->stride * size);
        sides[i] = (cuuint32_t)(dim->box * dim->step);
        steps[i] = (cuuint32_t)dim->step;
    }
    const CUresult result = encode((CUtensorMap *)map, element_type(tensor->type),
                                   (cuuint32_t)tensor->rank, mutable_address(tensor->data), extents,
                                   &strides[1], sides, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                   swizzle_of((wg_box){.row_bytes = tensor->dims[0].box * size}),
                                   tensor->promote_128b ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                                        : CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ||
           wg_refuse(why, "cuTensorMapEncodeTiled gave error %d", (int)result);
}

/* Where the first tap stands for the last output pixel, relative to the image's last pixel. */
static int64_t upper_corner(int size, wg_divisor outputs, int stride, int pad) {
    return (int64_t)(outputs.value - 1) * stride - pad - (size - 1);
}

static bool fits_im2col(int size, wg_divisor outputs, int stride, int pad, int64_t reach) {
    return abs(pad) <= INT8_MAX && llabs(upper_corner(size, outputs, stride, pad)) <= INT8_MAX &&
           reach <= UINT8_MAX && stride <= 8;
}

bool wg_can_encode_im2col(const wg_im2col *window, wg_reason *why) {
    return (fits_im2col(window->h, window->p, window->stride_h, window->pad_h,
                        (int64_t)(window->r - 1) * window->dil_h) &&
            fits_im2col(window->w, window->q, window->stride_w, window->pad_w,
                        (int64_t)(window->s - 1) * window->dil_w)) ||
           wg_refuse(
               why,
               "TMA's im2col mode takes strides up to 8 and filters that reach up to 127 pixels");
}

bool wg_encode_im2col_map(wg_tensor_map *map, const wg_matmul *matmul, wg_box box, wg_reason *why) {
    static PFN_cuTensorMapEncodeIm2col_v12000 encode;
    if (encode == NULL && !find_in_driver("cuTensorMapEncodeIm2col", &encode, why)) {
        return false;
    }
    const wg_im2col *window = &matmul->window;
    const wg_matrix *images = matmul->form == WG_IM2COL_A ? &matmul->a : &matmul->b;
    const cuuint64_t size = wg_dtype_size(matmul->type);
    const cuuint64_t pixel = (cuuint64_t)images->pitch * size;
    const cuuint64_t extents[] = {(cuuint64_t)window->channels, (cuuint64_t)window->w,
                                  (cuuint64_t)window->h, (cuuint64_t)window->images};
    const cuuint64_t strides[] = {pixel, pixel * extents[1], pixel * extents[1] * extents[2]};
    /* The corners bound where the filter's first tap may stand, relative to the image's own. */
    const int lower[] = {-window->pad_w, -window->pad_h};
    const int upper[] = {(int)upper_corner(window->w, window->q, window->stride_w, window->pad_w),
                         (int)upper_corner(window->h, window->p, window->stride_h, window->pad_h)};
    const cuuint32_t steps[] = {1, (cuuint32_t)window->stride_w, (cuuint32_t)window->stride_h, 1};
    const CUresult result =
        encode((CUtensorMap *)map, element_type(matmul->type), WG_COUNT(extents),
               mutable_address(images->data), extents, strides, lower, upper,
               (cuuint32_t)box.row_bytes / (cuuint32_t)size, (cuuint32_t)box.rows, steps,
               CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(box), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ||
           wg_refuse(why, "cuTensorMapEncodeIm2col gave error %d", (int)result);
}
