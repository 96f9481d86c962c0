// 16-bit operands of which one or both are MN-major, with no fused epilogue.
#include "kernels/gemm/sm90/instances.cuh"

const wg_hopper_specialized wg_hopper_mn_major = wg::hopper::specialized<wg::hopper::Plain>();
