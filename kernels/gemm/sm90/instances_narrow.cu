// Narrow tiles, which spread a small GEMM over the whole card.
#include "kernels/gemm/sm90/instances.cuh"

using wg::hopper::instance;

const wg_hopper_kernel wg_hopper_narrow[] = {
    instance<1, 32>(), instance<1, 48>(),  instance<1, 64>(),  instance<1, 80>(),
    instance<1, 96>(), instance<1, 112>(), instance<1, 128>(), {},
};
