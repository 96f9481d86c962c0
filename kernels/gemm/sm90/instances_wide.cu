// The widest tiles, which read the least for each MMA.
#include "kernels/gemm/sm90/instances.cuh"

using wg::hopper::instance;

const wg_hopper_kernel wg_hopper_wide[] = {
    instance<1, 208>(), instance<1, 224>(), instance<1, 240>(), instance<1, 256>(), {},
};
