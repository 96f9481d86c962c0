#include "kernels/attention/seq_lengths.h"

#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 128;

__global__ void write_lengths(const wg_attention attention, int32_t *queries, int32_t *keys) {
    for (int64_t i = threadIdx.x; i < attention.batch; i += threads) {
        queries[i] = attention.seq;
        keys[i] = attention.kv_seq;
    }
}

} // namespace
} // namespace wg

bool wg_write_lengths(const wg_attention *attention, int32_t *queries, int32_t *keys,
                      const wg_buffers *buffers, wg_reason *why) {
    return wg::launch(wg::write_lengths, {dim3(1), dim3(wg::threads)}, buffers, why, *attention,
                      queries, keys);
}
