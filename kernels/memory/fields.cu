// An update of whole structures, each by one thread: every used field has the next added to it.
//
// aos     reads an array of structures a field at a time, so a warp's reads are a structure apart.
// soa     is the same kernel on a structure of arrays, where they are contiguous.
// staged  moves a tile of the array of structures to and from shared memory in 16-byte vectors.
#include "kernels/common/integers.h"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr int max_threads = 512;
constexpr int vector_fields = WG_MEMORY_MAX_WORD / WG_MEMORY_ELEMENT;
constexpr int max_vectors = 2; // that a thread stages
using Fields = Vector<float, vector_fields>;

struct Params {
    const float *in;
    float *out;
    int64_t structures;
    int fields, used;
};

// A thread takes `count` structures, of which at most `capacity` fields are used.
template <int count, int capacity, bool is_soa>
__global__ void __launch_bounds__(max_threads) update_direct(Params params) {
    const int64_t first = int64_t{blockIdx.x} * blockDim.x * count + threadIdx.x;
    const auto left =
        static_cast<unsigned>(wg_max(wg_min(params.structures - first, INT32_MAX), 0));
    const int64_t field_step = is_soa ? params.structures : 1;
    float held[count][capacity + 1] = {};
    const auto for_fields = [&](auto *array, int fields, const auto &visit) {
        const int structure_step = is_soa ? 1 : fields;
        auto *at = array + first * structure_step;
#pragma unroll
        for (int field = 0; field < capacity; field++, at += field_step) {
            if (field >= params.used) {
                break;
            }
#pragma unroll
            for (unsigned i = 0; i < count; i++) {
                if (i * blockDim.x < left) {
                    visit(held[i], field, at + i * blockDim.x * structure_step);
                }
            }
        }
    };
    for_fields(params.in, params.fields,
               [](float *own, int field, const float *at) { own[field] = load(at); });
    for_fields(params.out, params.used, [&](const float *own, int field, float *at) {
        *at = own[field] + (field + 1 < params.used ? own[field + 1] : own[0]);
    });
}

// A word of padding after every 32 keeps structures of 2, 4, 8 and 16 fields in different banks.
__host__ __device__ constexpr unsigned padded(unsigned index) {
    return index + index / warp_size;
}

__global__ void __launch_bounds__(max_threads)
    update_staged(Params params, unsigned tile_structures) {
    extern __shared__ float before[];
    const auto fields = static_cast<unsigned>(params.fields),
               used = static_cast<unsigned>(params.used);
    float *after = before + padded(tile_structures * fields);
    const int64_t first = int64_t{blockIdx.x} * tile_structures;
    const auto structures =
        static_cast<unsigned>(wg_min(tile_structures, params.structures - first));
    const auto for_vectors = [&](unsigned width, const auto &visit) {
#pragma unroll
        for (int i = 0; i < max_vectors; i++) {
            const unsigned at = (threadIdx.x + i * blockDim.x) * vector_fields;
            if (at < structures * width) {
                visit(i, at);
            }
        }
    };

    Fields held[max_vectors];
    for_vectors(fields, [&](int i, unsigned at) {
        held[i] = load(reinterpret_cast<const Fields *>(params.in + first * fields + at));
    });
    for_vectors(fields, [&](int i, unsigned at) {
#pragma unroll
        for (int j = 0; j < vector_fields; j++) {
            before[padded(at) + j] = held[i].at[j];
        }
    });
    __syncthreads();

    for (unsigned structure = threadIdx.x; structure < structures; structure += blockDim.x) {
        float next = before[padded(structure * fields)];
#pragma unroll 1
        for (unsigned field = used; field-- > 0;) {
            const float own = before[padded(structure * fields + field)];
            after[padded(structure * used + field)] = own + next;
            next = own;
        }
    }
    __syncthreads();

    for_vectors(used, [&](int, unsigned at) {
        Fields results;
#pragma unroll
        for (int j = 0; j < vector_fields; j++) {
            results.at[j] = after[padded(at) + j];
        }
        store(reinterpret_cast<Fields *>(params.out + first * used + at), results);
    });
}

bool run_staged(const wg_memory_call *call, const Params &params) {
    const int fitting = call->tuning.block * call->tuning.loads * vector_fields / params.fields;
    const auto tile = static_cast<unsigned>(fitting - fitting % warp_size);
    const size_t shared_bytes = sizeof(float) * padded(tile * (params.fields + params.used));
    return run(call, update_staged, Grid{wg_ceil_div(params.structures, tile), 1, shared_bytes},
               params, tile);
}

template <int count> bool run_direct(const wg_memory_call *call, const Params &params) {
    constexpr int capacity = count == 1 ? WG_MEMORY_MAX_FIELDS : WG_FIELDS_IN_FLIGHT / count;
    const Grid grid = {wg_ceil_div(params.structures, int64_t{call->tuning.block} * count)};
    return run(call,
               call->tuning.form == WG_FORM_SOA ? update_direct<count, capacity, true>
                                                : update_direct<count, capacity, false>,
               grid, params);
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_fields(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_memory &problem = *call->problem;
    const Operands operands = operands_of(call);
    const Params params = {static_cast<const float *>(operands.in),
                           static_cast<float *>(operands.out), problem.structures, problem.fields,
                           problem.used_fields};
    if (call->tuning.form == WG_FORM_STAGED) {
        return run_staged(call, params);
    }
    return with_constant<1, 2, 4>(call, call->tuning.loads, [&](auto count) {
        return run_direct<decltype(count)::value>(call, params);
    });
}
