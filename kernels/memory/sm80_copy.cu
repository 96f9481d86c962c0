// A copy by cp.async: a thread sends `loads` vectors of 16 bytes to shared memory without holding
// them in registers, waits for its own, and stores them.
#include "kernels/arch/ptx.cuh"
#include "kernels/common/integers.h"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr int word = WG_MEMORY_MAX_WORD;

__global__ void __launch_bounds__(max_block_size)
    copy_cp_async(Operands args, int64_t bytes, int tile_bytes) {
    const int64_t first = int64_t{blockIdx.x} * tile_bytes;
    const int end = static_cast<int>(wg_min(tile_bytes, bytes - first));
    const int own = static_cast<int>(threadIdx.x) * word,
              step = static_cast<int>(blockDim.x) * word;
    const uint32_t tile = dynamic_shared_memory();
#pragma unroll 1
    for (int at = own; at + word <= end; at += step) {
        cp_async(tile + at, static_cast<const char *>(args.in) + first + at, word);
    }
    cp_async_commit();
    cp_async_wait<0>();
#pragma unroll 1
    for (int at = own; at + word <= end; at += step) {
        *reinterpret_cast<uint4 *>(static_cast<char *>(args.out) + first + at) =
            shared_at<uint4>(tile + at);
    }
    copy_partial_word(args, first + end);
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_cp_async(const wg_memory_call *call) {
    using namespace wg::memory;
    const int tile_bytes = call->tuning.block * call->tuning.loads * word;
    const Grid grid = {wg_ceil_div(call->problem->bytes, tile_bytes), 1,
                       static_cast<size_t>(tile_bytes)};
    return run(call, copy_cp_async, grid, operands_of(call), call->problem->bytes, tile_bytes);
}
