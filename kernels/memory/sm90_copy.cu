// A copy by TMA: one thread of a block has a tile brought to shared memory by one bulk copy, and
// sent on by another. No register ever holds the data.
#include "kernels/arch/bulk_copy.cuh"
#include "kernels/common/integers.h"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

__global__ void __launch_bounds__(warp_size)
    copy_tma(Operands args, int64_t bytes, int tile_bytes) {
    const int64_t first = int64_t{blockIdx.x} * tile_bytes;
    const int end = static_cast<int>(wg_min(tile_bytes, bytes - first));
    const int whole = end - end % WG_MEMORY_MAX_WORD;
    const uint32_t tile = dynamic_shared_memory();
    const Mbarrier full = {tile + tile_bytes};
    if (threadIdx.x == 0 && whole > 0) {
        full.init(1);
        fence_proxy_async();
        full.arrive_expect_tx(whole);
        bulk_load(tile, static_cast<const char *>(args.in) + first, whole, full);
        full.wait(0);
        bulk_store(static_cast<char *>(args.out) + first, tile, whole);
        tma_store_wait<0>();
    }
    copy_partial_word(args, first + end);
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_tma(const wg_memory_call *call) {
    using namespace wg::memory;
    const int tile_bytes = call->tuning.word;
    const Grid grid = {wg_ceil_div(call->problem->bytes, tile_bytes), 1,
                       tile_bytes + sizeof(uint64_t)};
    return run(call, copy_tma, grid, operands_of(call), call->problem->bytes, tile_bytes);
}
