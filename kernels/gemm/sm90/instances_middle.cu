// Widths in small steps, so that one of them fills the last wave.
#include "kernels/gemm/sm90/instances.cuh"

using wg::hopper::instance;

const wg_hopper_kernel wg_hopper_middle[] = {
    instance<1, 144>(), instance<1, 160>(), instance<1, 176>(), instance<1, 192>(), {},
};
