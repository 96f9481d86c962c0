// int8, with int32 accumulators.
#include "kernels/gemm/sm80/instances.cuh"

using wg::ampere::instance;
using wg::ampere::Shape;

const wg_mma_kernel wg_mma_int8[] = {
    instance<int8_t, Shape<2, 4, 64, 64>>(),
    instance<int8_t, Shape<4, 1, 32, 64>>(),
    {},
};
