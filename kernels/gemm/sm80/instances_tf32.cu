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
// For a small output and a large K. One block an SM, with a deep pipeline, leaves few partials.
struct DeepDirect {
    static constexpr Config config = {.rows = 64,
                                      .columns = 64,
                                      .warp_rows = 32,
                                      .warp_columns = 32,
                                      .step_bytes = 128,
                                      .stages = 6,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 1,
                                      .copy_group = 2,
                                      .k_slices = 2};
};
struct TallDeepDirect {
    static constexpr Config config = {.rows = 128,
                                      .columns = 64,
                                      .warp_rows = 64,
                                      .warp_columns = 32,
                                      .step_bytes = 128,
                                      .stages = 4,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 1,
                                      .copy_group = 2,
                                      .k_slices = 2};
};
struct ShortDirect {
    static constexpr Config config = {.rows = 32,
                                      .columns = 128,
                                      .warp_rows = 32,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 3,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 4};
};

} // namespace
} // namespace wg::ampere

using namespace wg::ampere;

const wg_mma_kernel wg_mma_tf32[] = {
    instance<wg::tf32, MediumDirect>(), instance<wg::tf32, SmallDirect>(),
    instance<wg::tf32, DeepDirect>(),   instance<wg::tf32, TallDeepDirect>(),
    instance<wg::tf32, ShortDirect>(),  {},
};
