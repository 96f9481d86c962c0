// tf32 with unaligned or MN-major operands, where repacking them would take longer than the GEMM.
#include "kernels/gemm/sm80/instances.cuh"

namespace wg::ampere {
namespace {

struct MediumDirect {
    static constexpr Config config = {.rows = 128,
                                      .columns = 128,
                                      .warp_rows = 64,
                                      .warp_columns = 64,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 2};
};
struct SmallDirect {
    static constexpr Config config = {.rows = 128,
                                      .columns = 64,
                                      .warp_rows = 32,
                                      .warp_columns = 64,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 3};
};

} // namespace
} // namespace wg::ampere

using namespace wg::ampere;

const wg_mma_kernel wg_mma_tf32[] = {
    instance<wg::tf32, MediumDirect>(),
    instance<wg::tf32, SmallDirect>(),
    {},
};
