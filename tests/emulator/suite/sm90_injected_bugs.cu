// C = A B' for 64 x 64 matrices of bf16, by every asynchronous route: A comes by cp.async and B by
// TMA, wgmma multiplies them, and C leaves by TMA. Both blocks of a cluster do the same.
#include "tests/emulator/suite/injected_bugs.h"

#include <cstdio>

#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/store_buffer.cuh"
#include "kernels/common/tensor_map.h"

namespace {

using namespace wg;

constexpr int side = 64;
constexpr int elements = side * side;
constexpr int tile_bytes = 2 * elements;
constexpr int vectors = tile_bytes / 16;
constexpr int shared_bytes = 1024 + 2 * tile_bytes + 4 * StoreBuffer::bytes;

struct Params {
    wg_tensor_map b_map, c_map;
    const char *a;
    int *flag;
    wg_bug bug;
};

__device__ void inject_stray_bugs(const Params &params, uint32_t shared) {
    if (params.bug == WG_WRITES_BEFORE_THE_START) {
        params.flag[-1] = 0;
    } else if (params.bug == WG_OVERRUNS_SHARED) {
        shared_at<int>(shared + shared_bytes) = 0;
    } else if (params.bug == WG_CALLS_PRINTF) {
        printf("unheard\n");
    }
    while (params.bug == WG_SPINS_FOR_EVER && *static_cast<volatile int *>(params.flag) != 1) {
    }
}

__device__ void load_a(const Params &params, uint32_t tile) {
    const int shift = params.bug == WG_READS_PAST_THE_END ? 16
                      : params.bug == WG_READS_MISALIGNED ? 8
                                                          : 0;
    for (int i = static_cast<int>(threadIdx.x); i < vectors; i += warpgroup_size) {
        cp_async(tile + 16 * (i ^ i / 8 % 8), params.a + (16 * i + shift), 16);
    }
    cp_async_commit();
    if (params.bug != WG_SKIPS_COPY_WAIT) {
        cp_async_wait<0>();
    }
    if (params.bug != WG_SKIPS_PROXY_FENCE) {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    if (params.bug == WG_LEAVES_A_WARP_WAITING && threadIdx.x < warp_size) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
    }
    if (params.bug != WG_SKIPS_BARRIER) {
        __syncthreads();
    }
}

__device__ void store_c(const Params &params, uint32_t store_buffers,
                        const float (&accumulators)[side / 2]) {
    const int warp = warp_index();
    StoreBuffer store_buffer(store_buffers + warp * StoreBuffer::bytes);
    const uint32_t slot = store_buffer.acquire();
#pragma unroll
    for (int i = 0; i < side / 2; i += 2) {
        const int row = lane_index() / 4 + i % 4 * 4;
        shared_at<uint32_t>(slot + 128 * row + 16 * (i / 4 ^ row % 8) + lane_index() % 4 * 4) =
            __float_as_uint(accumulators[i]) >> 16 |
            (__float_as_uint(accumulators[i + 1]) & 0xffff0000U);
    }
    store_buffer.store(params.c_map, {0, 16 * warp, 0});
    if (params.bug != WG_SKIPS_STORE_WAIT) {
        StoreBuffer::wait_all();
    }
}

__global__ void __launch_bounds__(warpgroup_size)
    buggy_gemm(const __grid_constant__ Params params) {
    const uint32_t shared = dynamic_shared_memory();
    const Mbarrier full_barrier = {shared};
    const uint32_t a_tile = shared + 1024;
    const uint32_t b_tile = a_tile + tile_bytes;
    if (threadIdx.x == 0) {
        full_barrier.init(2);
    }
    mbarrier_init_sync(params.bug != WG_SKIPS_CLUSTER_BARRIER);
    if (params.bug != WG_STARTS_TOO_EARLY) {
        pdl_wait();
    }
    inject_stray_bugs(params, shared);
    if (threadIdx.x == 0) {
        full_barrier.arrive_remote(static_cast<int>(blockIdx.x) ^ 1);
        full_barrier.arrive_expect_tx(tile_bytes + (params.bug == WG_EXPECTS_TOO_MUCH ? 16 : 0));
        tma_load(b_tile, params.b_map, {0, 0, 0}, full_barrier);
    }
    load_a(params, a_tile);
    if (params.bug != WG_SKIPS_LOAD_WAIT) {
        full_barrier.wait(0);
    }
    float accumulators[side / 2] = {};
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < 4; i++) {
        Wgmma<side>::from_shared<bf16>(accumulators,
                                       MatrixDescriptor::of(a_tile) + i * wgmma_k_bytes,
                                       MatrixDescriptor::of(b_tile) + i * wgmma_k_bytes, i > 0);
    }
    wgmma_commit();
    if (params.bug == WG_REFILLS_TOO_SOON && threadIdx.x == 0) {
        tma_load(b_tile, params.b_map, {0, 0, 0}, full_barrier);
    }
    if (params.bug != WG_SKIPS_WGMMA_WAIT) {
        wgmma_wait<0>();
    }
    fence_operands(accumulators);
    store_c(params, b_tile + tile_bytes, accumulators);
}

// From -1 to 1, so that every sum is exact in bf16.
__host__ __device__ int value_at(int index) {
    return (index * index / 7 + index / side) % 3 - 1;
}

__global__ void fill(uint16_t *a, uint16_t *b) {
    for (int i = static_cast<int>(threadIdx.x); i < elements; i += warp_size) {
        a[i] = __float_as_uint(static_cast<float>(value_at(i))) >> 16;
        b[i] = __float_as_uint(static_cast<float>(value_at(elements + i))) >> 16;
    }
}

int count_wrong(const uint16_t *c) {
    int wrong = 0;
    for (int i = 0; i < elements; i++) {
        int sum = 0;
        for (int k = 0; k < side; k++) {
            sum += value_at(i / side * side + k) * value_at(elements + i % side * side + k);
        }
        wrong += wg_load(WG_BF16, c, i) != sum;
    }
    return wrong;
}

bool map(wg_tensor_map *to, const uint16_t *data, int box_rows, wg_reason *why) {
    wg_tma_tensor tensor = {};
    tensor.data = data;
    tensor.type = WG_BF16;
    tensor.planes = 1;
    tensor.rows = tensor.columns = tensor.pitch = side;
    return wg_encode_tensor_map(to, &tensor, box_rows, why);
}

} // namespace

// Each test is a process of its own, so nothing is freed.
bool wg_run_with_bug(wg_bug bug, int *wrong, wg_reason *why) {
    uint16_t *matrices[3] = {};
    Params params = {};
    for (uint16_t *&matrix : matrices) {
        cudaMallocHost(&matrix, tile_bytes);
    }
    cudaMalloc(&params.flag, sizeof(int));
    params.a = reinterpret_cast<const char *>(matrices[0]);
    params.bug = bug;
    fill<<<1, warp_size>>>(matrices[0], matrices[1]);

    Launch shape;
    shape.grid = bug == WG_LAUNCHES_HALF_A_CLUSTER ? 3 : 2;
    shape.block = warpgroup_size;
    shape.shared_bytes = bug == WG_ASKS_TOO_MUCH_SHARED ? 228 << 10 : shared_bytes;
    shape.cluster = 2;
    shape.pdl = true;
    const wg_buffers buffers = {};
    const bool ran = map(&params.b_map, matrices[1] + (bug == WG_MISALIGNS_ITS_MAP), side, why) &&
                     map(&params.c_map, matrices[2], 16, why) &&
                     launch(buggy_gemm, shape, &buffers, why, params) &&
                     succeeded(cudaDeviceSynchronize(), why);
    *wrong = count_wrong(matrices[2]);
    return ran;
}
