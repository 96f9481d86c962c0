// K-major bf16 operands.
#include "kernels/gemm/sm90/instances.cuh"

const wg_hopper_specialized wg_hopper_bf16 =
    wg::hopper::specialized<wg::hopper::KMajorOnly<wg::bf16>>();
