// fp16, bf16 and tf32 in steps of a whole cache line, which halve the requests and the barriers.
#include "kernels/gemm/sm80/instances.cuh"

using wg::ampere::instance;
using wg::ampere::Shape;

const wg_mma_kernel wg_mma_deep[] = {
    instance<wg::AnyFloat, Shape<2, 4, 64, 64, 128, 2>>(),
    instance<wg::AnyFloat, Shape<2, 4, 64, 64, 128, 3>>(),
    instance<wg::AnyFloat, Shape<2, 2, 64, 64, 128, 3>>(),
    {},
};
