// fp16, bf16 and tf32 for batches of small matrices, where many blocks on an SM hide each other's
// first loads and their stores.
#include "kernels/gemm/sm80/instances.cuh"

namespace wg::ampere {
namespace {

struct Small {
    static constexpr Config config = {.rows = 64,
                                      .columns = 64,
                                      .warp_rows = 16,
                                      .warp_columns = 64,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 4};
};
struct Tiny {
    static constexpr Config config = {.rows = 32,
                                      .columns = 32,
                                      .warp_rows = 32,
                                      .warp_columns = 32,
                                      .step_bytes = 64,
                                      .stages = 3,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 16};
};

} // namespace
} // namespace wg::ampere

using namespace wg::ampere;

const wg_mma_kernel wg_mma_batched[] = {
    instance<wg::AnyFloat, Small>(),
    instance<wg::AnyFloat, Tiny>(),
    {},
};
