/* The emulated driver: tensor maps, held to the rules that cuda.h gives, and kernels' names. */
#include "tests/emulator/runtime.h"
#include "tests/emulator/tma.h"

#include <stdio.h>

enum { UNIT = 16, MAX_BOX = 256, MAX_STEP = 8, MAX_PIXELS = 1024 };

/* What the two encoders have in common. */
typedef struct {
    CUtensorMapDataType type;
    cuuint32_t rank;
    void *address;
    const cuuint64_t *extents, *strides;
    const cuuint32_t *steps;
    CUtensorMapInterleave interleave;
    CUtensorMapSwizzle swizzle;
    CUtensorMapFloatOOBfill fill;
} tensor;

/* These return the rule that is broken, or NULL. */

static const char *describe_axes(const tensor *given, emu_tensor_map *map) {
    for (cuuint32_t axis = 0; axis < given->rank; axis++) {
        if (given->extents[axis] - 1 > UINT32_MAX) {
            return "extents must be from 1 to 2^32";
        }
        if (given->steps[axis] - 1 >= MAX_STEP) {
            return "element strides must be from 1 to 8";
        }
        map->last[axis] = (uint32_t)(given->extents[axis] - 1);
        map->steps[axis] = (uint8_t)given->steps[axis];
    }
    for (cuuint32_t axis = 0; axis + 1 < given->rank; axis++) {
        if (given->strides[axis] % UNIT != 0 || given->strides[axis] >> 40) {
            return "strides must be multiples of 16 bytes, below 2^40";
        }
        map->strides[axis] = given->strides[axis];
    }
    return given->steps[0] == 1 ? NULL : "the first dimension cannot have an element stride";
}

static const char *describe(const tensor *given, cuuint32_t row_elements, emu_tensor_map *map) {
    static const uint8_t TYPES[] = {EMU_U8,  EMU_U16, EMU_U32,  EMU_S32, EMU_U64,  EMU_S64, EMU_F16,
                                    EMU_F32, EMU_F64, EMU_BF16, EMU_F32, EMU_TF32, EMU_TF32};
    if (given->type >= WG_COUNT(TYPES) || given->swizzle > CU_TENSOR_MAP_SWIZZLE_128B ||
        given->interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
        return "the emulator lacks this type, swizzle or interleave";
    }
    if (given->rank - 1 >= EMU_MAX_RANK || (uintptr_t)given->address % UNIT != 0) {
        return "the rank must be from 1 to 5, and the address a multiple of 16";
    }
    *map = (emu_tensor_map){.address = (uintptr_t)given->address,
                            .mark = EMU_MAP_MARK,
                            .box = {(uint16_t)row_elements},
                            .rank = (uint8_t)given->rank,
                            .type = TYPES[given->type],
                            .swizzle = (uint8_t)(given->swizzle ? UNIT << given->swizzle : 0),
                            .fills_nan = given->fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE};
    const uint32_t row_bytes = row_elements * emu_bytes(map->type);
    if (row_elements - 1 >= MAX_BOX || row_bytes % UNIT != 0) {
        return "a box's rows must have 1 to 256 elements, and a multiple of 16 bytes";
    }
    if (map->swizzle && row_bytes > map->swizzle) {
        return "a box's rows must be no longer than the swizzle";
    }
    if (row_bytes < map->swizzle) {
        return "the emulator does not know how a card lays out rows shorter than the swizzle";
    }
    return map->fills_nan && !emu_is_float(map->type) ? "only floats can be filled with NaN"
                                                      : describe_axes(given, map);
}

static CUresult finish(CUtensorMap *out, const emu_tensor_map *map, uint64_t rows,
                       const char *broken) {
    if (!broken && rows * map->box[0] * emu_bytes(map->type) > emu_get_card()->shared_per_block) {
        broken = "a box must fit in shared memory";
    }
    if (!broken && ((uintptr_t)out % EMU_MAP_ALIGNMENT != 0 || emu_get_card()->capability < 90)) {
        broken = "a map must be aligned to 64 bytes, and needs compute capability 9.0";
    }
    if (broken) {
        fprintf(stderr, "emulator: cannot encode a tensor map: %s\n", broken);
        return CUDA_ERROR_INVALID_VALUE;
    }
    memset(out, 0, sizeof *out);
    memcpy(out, map, sizeof *map);
    return CUDA_SUCCESS;
}

static CUresult encode_tiled(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                             void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                             const cuuint32_t *box, const cuuint32_t *steps,
                             CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                             CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    (void)promotion;
    const tensor given = {type, rank, address, extents, strides, steps, interleave, swizzle, fill};
    emu_tensor_map map;
    const char *broken = describe(&given, box[0], &map);
    uint64_t rows = 1;
    for (cuuint32_t axis = 1; !broken && axis < rank; axis++) {
        broken = box[axis] - 1 < MAX_BOX ? NULL : "a box's sides must be from 1 to 256";
        map.box[axis] = (uint16_t)box[axis];
        rows *= (box[axis] + steps[axis] - 1) / steps[axis];
    }
    return finish(out, &map, rows, broken);
}

static const char *describe_corners(const int *lower, const int *upper, emu_tensor_map *map) {
    static const int LIMITS[] = {[3] = 32768, [4] = 128, [5] = 16};
    const int limit = LIMITS[map->rank];
    for (int i = 0; i < map->rank - 2; i++) {
        if (lower[i] < -limit || lower[i] >= limit || upper[i] < -limit || upper[i] >= limit) {
            return "a corner is out of range for this rank";
        }
        if ((int64_t)map->last[1 + i] + upper[i] < lower[i]) {
            return "the corners enclose nothing";
        }
        map->lower[i] = (int16_t)lower[i];
        map->upper[i] = (int16_t)upper[i];
    }
    return limit ? NULL : "im2col needs a rank from 3 to 5";
}

static CUresult encode_im2col(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                              void *address, const cuuint64_t *extents, const cuuint64_t *strides,
                              const int *lower, const int *upper, cuuint32_t channels,
                              cuuint32_t pixels, const cuuint32_t *steps,
                              CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    (void)promotion;
    const tensor given = {type, rank, address, extents, strides, steps, interleave, swizzle, fill};
    emu_tensor_map map;
    const char *broken = describe(&given, channels, &map);
    broken = broken ? broken : describe_corners(lower, upper, &map);
    broken = broken || pixels - 1 < MAX_PIXELS ? broken : "a column must have 1 to 1024 pixels";
    map.is_im2col = true;
    map.box[1] = (uint16_t)pixels;
    return finish(out, &map, pixels, broken);
}

static CUresult get_node_parameters(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *parameters) {
    parameters->func = (CUfunction)((const emu_work *)node)->launch.kernel;
    return CUDA_SUCCESS;
}

static CUresult get_function_name(const char **name, CUfunction function) {
    *name = ((const emu_kernel *)function)->name;
    return CUDA_SUCCESS;
}

static cudaError_t look_up(const char *symbol, void **address,
                           enum cudaDriverEntryPointQueryResult *status) {
    typedef void function(void);
    static const struct {
        const char *name;
        function *address;
    } ENTRIES[] = {
        {"cuTensorMapEncodeTiled", (function *)encode_tiled},
        {"cuTensorMapEncodeIm2col", (function *)encode_im2col},
        {"cuGraphKernelNodeGetParams", (function *)get_node_parameters},
        {"cuFuncGetName", (function *)get_function_name},
    };
    *address = NULL;
    for (size_t i = 0; i < WG_COUNT(ENTRIES); i++) {
        if (strcmp(symbol, ENTRIES[i].name) == 0) {
            memcpy(address, &ENTRIES[i].address, sizeof *address);
        }
    }
    if (status) {
        *status = *address ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    }
    return cudaSuccess;
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    (void)cudaVersion, (void)flags;
    return look_up(symbol, funcPtr, driverStatus);
}
#else
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus) {
    (void)flags;
    return look_up(symbol, funcPtr, driverStatus);
}
#endif
