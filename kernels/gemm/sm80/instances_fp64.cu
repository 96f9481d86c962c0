// fp64, whose accumulators take two registers each.
#include "kernels/gemm/sm80/instances.cuh"

using wg::ampere::instance;
using wg::ampere::Shape;

const wg_mma_kernel wg_mma_fp64[] = {
    instance<double, Shape<2, 4, 64, 32>>(),
    instance<double, Shape<2, 2, 64, 32>>(),
    instance<double, Shape<2, 2, 32, 32>>(),
    {},
};
