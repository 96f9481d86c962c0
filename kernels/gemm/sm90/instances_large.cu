// The tiles with the most accumulators that two atoms a consumer can hold.
#include "kernels/gemm/sm90/instances.cuh"

using wg::hopper::instance;

const wg_hopper_kernel wg_hopper_large[] = {
    instance<2, 128>(), instance<2, 144>(), instance<2, 160>(), instance<2, 176>(), {},
};
