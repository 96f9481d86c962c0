// fp16, bf16 and tf32. A shape is warps down and across, then each warp's rows and columns.
#include "kernels/gemm/sm80/instances.cuh"

using wg::ampere::instance;
using wg::ampere::Shape;

const wg_mma_kernel wg_mma_float[] = {
    instance<wg::AnyFloat, Shape<2, 4, 64, 64>>(),
    instance<wg::AnyFloat, Shape<2, 2, 64, 64>>(),
    instance<wg::AnyFloat, Shape<4, 1, 32, 64>>(),
    {},
};
