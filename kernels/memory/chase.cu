// Latency by pointer chasing: each load's address is the last load's result. A walker is a block of
// one warp, whose lanes all follow the same links.
//
// One walker would touch a megabyte of a large set in a launch, and find it in L2 at the next. A
// few hundred, spread around the cycle, touch several times L2 between them, and are still far too
// few to queue behind each other. It refuses more walkers than the card runs at once.
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

using Node = Vector<uint32_t, WG_MEMORY_NODE / WG_MEMORY_ELEMENT>;

// L1 starts each launch empty, and filling it hop by hop would show in the time. This loads the
// zero beside each link, many at once; the caller uses their sum, so that the loads must be done.
__device__ __forceinline__ uint32_t warm_up(const Node *nodes, unsigned count) {
    constexpr unsigned loads_in_flight = 16;
    uint32_t zero = 0;
#pragma unroll 1
    for (unsigned first = 0; first < count; first += loads_in_flight * warp_size) {
#pragma unroll
        for (unsigned i = 0; i < loads_in_flight; i++) {
            zero += load(&nodes[min(first + i * warp_size + threadIdx.x, count - 1)].at[1]);
        }
    }
    return warp_sum(zero);
}

__global__ void __launch_bounds__(warp_size)
    chase(Operands args, unsigned hops, unsigned warm_nodes) {
    const Node *nodes = static_cast<const Node *>(args.in);
    uint32_t node =
        static_cast<const uint32_t *>(args.aux)[blockIdx.x] + warm_up(nodes, warm_nodes);
#pragma unroll 16
    for (unsigned hop = 0; hop < hops; hop++) {
        node = load(&nodes[node].at[0]);
    }
    if (threadIdx.x == 0) {
        static_cast<uint32_t *>(args.out)[blockIdx.x] = node;
    }
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_chase(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_memory &problem = *call->problem;
    const int64_t warm_nodes = problem.bytes <= WG_MEMORY_SMALL_CHASE ? problem.nodes : 0;
    if (!run(call, chase, Grid{problem.outputs}, operands_of(call),
             static_cast<unsigned>(problem.hops), static_cast<unsigned>(warm_nodes))) {
        return false;
    }
    return !call->plan || call->plan->waves <= 1 ||
           wg_refuse(call->why, "the card runs %.0f walkers at once, not %" PRId64,
                     static_cast<double>(problem.outputs) / call->plan->waves, problem.outputs);
}
