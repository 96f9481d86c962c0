// tf32 operands, with no fused epilogue.
#include "kernels/gemm/sm90/instances.cuh"

const wg_hopper_specialized wg_hopper_tf32 = wg::hopper::specialized<wg::hopper::PlainTf32>();
