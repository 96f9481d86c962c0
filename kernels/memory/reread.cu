// Reading one working set again and again. Visit v is one warp's sum of chunk v mod `chunks`:
// eight 16-byte loads per lane, and no barrier. A block takes a run of consecutive visits.
//
// For the result to show a cache's capacity, a chunk must come back to that cache only after the
// rest of the set has been through it. That takes two schedules:
// - A set well inside L2 tests L1. Each SM gets one block, which loops over the whole set alone.
// - A larger set tests L2. Each block is short, and as the card starts them in order, all SMs
//   advance together. Long blocks would drift apart until one hit in L2 on another's loads.
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr unsigned chunk_bytes = WG_MEMORY_REREAD_CHUNK;
constexpr int loads = chunk_bytes / sizeof(uint4) / warp_size;

struct Visits {
    unsigned count, per_block;
    unsigned chunks, last_bytes;
};

__global__ void __launch_bounds__(max_block_size, 1) reread(Operands args, Visits visits) {
    const unsigned lane = threadIdx.x % warp_size;
    const unsigned warps = blockDim.x / warp_size;
    const unsigned first = blockIdx.x * visits.per_block;
    const unsigned end = min(first + visits.per_block, visits.count);
    const unsigned step = warps % visits.chunks;
    unsigned visit = first + threadIdx.x / warp_size;
    unsigned chunk = visit % visits.chunks;
#pragma unroll 1
    for (; visit < end; visit += warps) {
        const uint4 *words =
            static_cast<const uint4 *>(args.in) + chunk * (chunk_bytes / sizeof(uint4));
        // A constant length spares whole chunks the loops' tests, which L1 would outrun.
        const bool whole = chunk + 1 < visits.chunks || visits.last_bytes == chunk_bytes;
        const uint32_t sum = warp_sum(whole ? partial_checksum<uint4, loads, WG_HINT_NONE>(
                                                  words, chunk_bytes, lane, warp_size)
                                            : partial_checksum<uint4, 1, WG_HINT_NONE>(
                                                  words, visits.last_bytes, lane, warp_size));
        if (lane == 0) {
            static_cast<uint32_t *>(args.out)[visit] = sum & WG_MEMORY_CHECKSUM_MASK;
        }
        chunk += step;
        chunk -= chunk >= visits.chunks ? visits.chunks : 0;
    }
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_reread(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_memory &problem = *call->problem;
    const int64_t warps = call->tuning.block / wg::warp_size;
    const int64_t blocks = blocks_for(call, wg::ceil_div(problem.outputs, warps));
    Visits visits = {};
    visits.count = static_cast<unsigned>(problem.outputs);
    visits.per_block = static_cast<unsigned>(wg::ceil_div(problem.outputs, blocks));
    visits.chunks = static_cast<unsigned>(problem.chunks);
    visits.last_bytes = static_cast<unsigned>(problem.bytes - (problem.chunks - 1) * problem.chunk);
    return run(call, reread, Grid{blocks}, operands_of(call), visits);
}
