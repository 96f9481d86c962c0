// fp64, whose accumulators take two registers each.
#include "kernels/gemm/sm80/instances.cuh"

namespace wg::ampere {
namespace {

struct Large {
    static constexpr Config config = {.rows = 128,
                                      .columns = 128,
                                      .warp_rows = 64,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 0};
};
struct Medium {
    static constexpr Config config = {.rows = 128,
                                      .columns = 64,
                                      .warp_rows = 64,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 0};
};
struct Small {
    static constexpr Config config = {.rows = 64,
                                      .columns = 64,
                                      .warp_rows = 32,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 0};
};
struct SmallDirect {
    static constexpr Config config = {.rows = 64,
                                      .columns = 64,
                                      .warp_rows = 32,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 3};
};
struct TinyDirect {
    static constexpr Config config = {.rows = 32,
                                      .columns = 32,
                                      .warp_rows = 16,
                                      .warp_columns = 16,
                                      .step_bytes = 128,
                                      .stages = 4,
                                      .loads = Loads::direct,
                                      .blocks_per_sm = 4};
};

} // namespace
} // namespace wg::ampere

using namespace wg::ampere;

const wg_mma_kernel wg_mma_fp64[] = {
    instance<double, Large>(),       instance<double, Medium>(),     instance<double, Small>(),
    instance<double, SmallDirect>(), instance<double, TinyDirect>(), {},
};
