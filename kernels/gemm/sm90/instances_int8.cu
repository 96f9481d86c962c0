// int8, with int32 accumulators.
#include "kernels/gemm/sm90/instances.cuh"

using wg::hopper::instance;

const wg_hopper_kernel wg_hopper_int8[] = {
    instance<1, 64, int8_t>(),
    instance<1, 96, int8_t>(),
    instance<1, 128, int8_t>(),
    instance<1, 256, int8_t>(),
    instance<2, 64, int8_t>(),
    instance<2, 128, int8_t>(),
    {},
};
