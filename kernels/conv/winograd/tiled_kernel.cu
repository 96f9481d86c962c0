// 3x3 fwd and dgrad in fp32 by Winograd's F(2x2, 3x3) (Lavin and Gray, 2016), in one kernel.
//
// Idea     Y = A' [(G g G') * (B' d B)] A takes 16 multiplications for four outputs instead of 36.
//          Summed over channels, the 16 are independent GEMMs. Inputs and filters are transformed
//          on their way to shared memory, and the results on their way out.
// Tile     32 tiles by 64 output channels. Each half warp takes one of the GEMMs, and a thread has
//          8 x 16 of its accumulators.
// Warps    Eight, which all load, transform and compute.
// Memory   Two stages of 8 channels, 104 KiB; then all the accumulators, 128 KiB.
// Refuses  Nothing itself.
#include "kernels/common/launch.cuh"
#include "kernels/conv/dimension.h"
#include "kernels/conv/vectors.cuh"
#include "kernels/conv/winograd/params.h"

namespace wg::winograd {
namespace {

using Params = wg_winograd_params;

constexpr int gemms = 16, block_m = WG_WINOGRAD_M, block_n = WG_WINOGRAD_N, depth = WG_WINOGRAD_K;
constexpr int threads = 256, thread_m = 8, thread_n = 16, vector = 4;

// The padding keeps the transforms' stores free of bank conflicts.
struct Stage {
    alignas(16) float inputs[gemms][depth][block_m + vector];
    alignas(16) float filters[gemms][depth][block_n + vector];
};

union Shared {
    Stage stages[2];
    alignas(16) float results[gemms][block_m][block_n];
};
static_assert(sizeof(Shared) == WG_WINOGRAD_SHARED_BYTES);

struct TileCoord {
    int image, row, column; // of its first output

    __device__ TileCoord(const Params &params, int tile) {
        const wg_division w = wg_divide(tile, params.tiles_w);
        const wg_division h = wg_divide(w.quotient, params.tiles_h);
        image = h.quotient;
        row = 2 * h.remainder;
        column = 2 * w.remainder;
    }
};

// A thread's share of each stage's inputs: one channel of one tile.
class InputLoader {
  public:
    __device__ InputLoader(const Params &params, const float *source, int first_tile, int channel)
        : params_(params) {
        const TileCoord at(params, min(first_tile + tile(), params.tiles - 1));
        const int top = at.row - params.pad_h;
        const int left = at.column - params.pad_w;
        from_ = source + channel + threadIdx.x % depth +
                ((int64_t{at.image} * params.source_h + top) * params.source_w + left) *
                    params.source_channels;
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const bool exists = wg_in_range(top + i / 4, params.source_h) &&
                                wg_in_range(left + i % 4, params.source_w);
            inside_ |= static_cast<unsigned>(exists) << i;
        }
    }

    __device__ void load() {
#pragma unroll
        for (int i = 0; i < 16; i++) {
            const int offset = (i / 4 * params_.source_w + i % 4) * params_.source_channels;
            d_[i / 4][i % 4] = (inside_ >> i & 1) != 0 ? from_[offset] : 0.0F;
        }
        from_ += depth;
    }

    // B' d B
    __device__ void store(Stage &stage) const {
#pragma unroll
        for (int r = 0; r < 4; r++) {
            float row[4];
#pragma unroll
            for (int s = 0; s < 4; s++) {
                row[s] = transform(r, d_[0][s], d_[1][s], d_[2][s], d_[3][s]);
            }
#pragma unroll
            for (int s = 0; s < 4; s++) {
                stage.inputs[4 * r + s][threadIdx.x % depth][tile()] =
                    transform(s, row[0], row[1], row[2], row[3]);
            }
        }
    }

  private:
    __device__ static int tile() {
        return static_cast<int>(threadIdx.x) / depth;
    }
    __device__ static float transform(int i, float d0, float d1, float d2, float d3) {
        return i == 0 ? d0 - d2 : i == 1 ? d1 + d2 : i == 2 ? d2 - d1 : d1 - d3;
    }

    const Params &params_;
    const float *from_;
    unsigned inside_ = 0;
    float d_[4][4];
};

// A thread's share of each stage's filters: two that are neighbours in memory, which is along GEMM
// K in fwd and along N in dgrad.
template <bool Dgrad> class FilterLoader {
  public:
    __device__ FilterLoader(const Params &params, const float *weights, int first_n, int channel)
        : channels_(Dgrad ? params.output_channels : params.source_channels) {
        const int n = min(first_n + own_n(), params.output_channels - (Dgrad ? 2 : 1));
        const int k = channel + own_k();
        from_ = weights + (Dgrad ? k * taps * channels_ + n : n * taps * channels_ + k);
    }

    __device__ void load() {
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
            const int offset = tap * channels_;
            const float2 pair = *reinterpret_cast<const float2 *>(from_ + offset);
            g_[0][Dgrad ? taps - 1 - tap : tap] = pair.x;
            g_[1][Dgrad ? taps - 1 - tap : tap] = pair.y;
        }
        from_ += Dgrad ? depth * taps * channels_ : depth;
    }

    // G g G', but for G's halves, which the output transform applies.
    __device__ void store(Stage &stage, int which) const {
        const float(&g)[taps] = g_[which];
#pragma unroll
        for (int r = 0; r < 4; r++) {
            // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): every block loads a first step.
            const float row[] = {transform(r, g[0], g[3], g[6]), transform(r, g[1], g[4], g[7]),
                                 transform(r, g[2], g[5], g[8])};
#pragma unroll
            for (int s = 0; s < 4; s++) {
                stage.filters[4 * r + s][own_k() + (Dgrad ? 0 : which)]
                             [own_n() + (Dgrad ? which : 0)] = transform(s, row[0], row[1], row[2]);
            }
        }
    }

  private:
    static constexpr int taps = 9;

    __device__ static int own_n() {
        return static_cast<int>(Dgrad ? threadIdx.x * 2 % block_n : threadIdx.x * 2 / depth);
    }
    __device__ static int own_k() {
        return static_cast<int>(Dgrad ? threadIdx.x * 2 / block_n : threadIdx.x * 2 % depth);
    }
    __device__ static float transform(int i, float g0, float g1, float g2) {
        return i == 0 ? g0 : i == 1 ? g0 + g2 + g1 : i == 2 ? g0 + g2 - g1 : g2;
    }

    int channels_;
    const float *from_;
    float g_[2][taps];
};

// A thread's rows and columns come in vectors that are 16 apart. Lanes 1 apart share their columns
// and lanes 2 apart their rows, which lets shared memory serve 16-byte loads in two wavefronts.
class Accumulators {
  public:
    struct Fragment {
        float a[thread_m], b[thread_n];
    };

    __device__ void read(Fragment &fragment, const Stage &stage, int k) const {
#pragma unroll
        for (int i = 0; i < thread_m; i += vector) {
            Vector<float, vector>::load(&stage.inputs[gemm_][k][row_ + 4 * i], true)
                .widen(&fragment.a[i]);
        }
#pragma unroll
        for (int j = 0; j < thread_n; j += vector) {
            Vector<float, vector>::load(&stage.filters[gemm_][k][column_ + 4 * j], true)
                .widen(&fragment.b[j]);
        }
    }

    // In serpentine order, so that each FMA shares an operand with the last.
    __device__ void add(const Fragment &fragment) {
#pragma unroll
        for (int j = 0; j < thread_n; j++) {
#pragma unroll
            for (int step = 0; step < thread_m; step++) {
                const int i = j % 2 == 0 ? step : thread_m - 1 - step;
                at_[i][j] += fragment.a[i] * fragment.b[j];
            }
        }
    }

    __device__ static int swizzle(int tile, int column) {
        return column ^ tile / vector % 4 * 8;
    }

    // Scaling also copies each accumulator, which frees it to be in any register bank.
    __device__ void store(Shared &shared) const {
        const auto half = [](int i) { return i == 1 || i == 2 ? 0.5F : 1.0F; };
        const float scale = half(gemm_ / 4) * half(gemm_ % 4);
#pragma unroll
        for (int i = 0; i < thread_m; i++) {
            const int tile = row_ + i / vector * 16 + i % vector;
#pragma unroll
            for (int j = 0; j < thread_n; j += vector) {
                const float *acc = &at_[i][j];
                *reinterpret_cast<float4 *>(
                    &shared.results[gemm_][tile][swizzle(tile, column_ + 4 * j)]) = {
                    scale * acc[0], scale * acc[1], scale * acc[2], scale * acc[3]};
            }
        }
    }

  private:
    int gemm_ = static_cast<int>(threadIdx.x / 16);
    int row_ = static_cast<int>((threadIdx.x & 1) + (threadIdx.x >> 1 & 2)) * vector;
    int column_ = static_cast<int>((threadIdx.x >> 1 & 1) + (threadIdx.x >> 2 & 2)) * vector;
    float at_[thread_m][thread_n] = {};
};

// A' m A, for four channels of one tile.
__device__ __forceinline__ void write_tile(const Params &params, const Shared &shared,
                                           const ElementWriter<Element<float>> &writer, float *out,
                                           int first_tile, int tile, int first_n) {
    const auto weight = [](int output, int i) { return output == 0 ? i < 3 : i < 2 ? i : -1; };
    const int column = static_cast<int>(threadIdx.x) % (block_n / vector) * vector;
    float y[4 * vector] = {};
#pragma unroll
    for (int gemm = 0; gemm < gemms; gemm++) {
        float m[vector];
        Vector<float, vector>::load(
            &shared.results[gemm][tile][Accumulators::swizzle(tile, column)], true)
            .widen(m);
#pragma unroll
        for (int i = 0; i < 4 * vector; i++) {
            const int sign = weight(i / vector / 2, gemm / 4) * weight(i / vector % 2, gemm % 4);
            y[i] = sign == 0 ? y[i] : y[i] + static_cast<float>(sign) * m[i % vector];
        }
    }
    const TileCoord at(params, first_tile + tile);
    const int channel = first_n + column;
    unsigned present = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        present |= static_cast<unsigned>(
                       first_tile + tile < params.tiles && channel < params.output_channels &&
                       at.row + i / 2 < params.output_h && at.column + i % 2 < params.output_w)
                   << i;
    }
    write_vectors<vector>(writer, y, channel, present, [&](int i) {
        const int64_t line = int64_t{at.image} * params.output_h + at.row + i / 2;
        return out + (line * params.output_w + at.column + i % 2) * params.output_channels +
               channel;
    });
}

template <bool Dgrad>
__global__ void __launch_bounds__(threads, 1)
    conv_winograd(const __grid_constant__ Params params, const float *source, const float *weights,
                  const ElementWriter<Element<float>> writer) {
    extern __shared__ float4 winograd_memory[];
    Shared &shared = *reinterpret_cast<Shared *>(winograd_memory);
    const wg_division n = wg_divide(static_cast<int>(blockIdx.x), params.blocks_n);
    const auto [split, m] = wg_divide(n.quotient, params.blocks_m);
    const int channel = split * params.split_channels;
    const int steps = min(params.split_channels, params.source_channels - channel) / depth;
    InputLoader inputs(params, source, m * block_m, channel);
    FilterLoader<Dgrad> filters(params, weights, n.remainder * block_n, channel);
    Accumulators acc;
    Accumulators::Fragment fragments[2];
    const auto load = [&](int step) {
        if (step < steps) {
            inputs.load();
            filters.load();
        }
    };

    pdl_wait();
    load(0);
    inputs.store(shared.stages[0]);
    filters.store(shared.stages[0], 0);
    filters.store(shared.stages[0], 1);
    load(1);
    __syncthreads();
    acc.read(fragments[0], shared.stages[0], 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        Stage &next = shared.stages[1 - step % 2];
#pragma unroll
        for (int k = 0; k < depth - 1; k++) { // the next stage's transforms go between the FMAs
            acc.read(fragments[(k + 1) % 2], shared.stages[step % 2], k + 1);
            if (k == depth - 4) {
                inputs.store(next);
            } else if (k > depth - 4) {
                filters.store(next, k - (depth - 3));
            }
            acc.add(fragments[k % 2]);
        }
        __syncthreads();
        acc.read(fragments[0], next, 0);
        load(step + 2);
        acc.add(fragments[1]);
    }

    __syncthreads();
    acc.store(shared);
    __syncthreads();
#pragma unroll 1
    for (int tile = static_cast<int>(threadIdx.x) / (block_n / vector); tile < block_m;
         tile += threads / (block_n / vector)) {
        write_tile(params, shared, writer, writer.out + split * params.outputs, m * block_m, tile,
                   n.remainder * block_n);
    }
}

} // namespace
} // namespace wg::winograd

bool wg_launch_winograd(const wg_conv *conv, const wg_winograd_params *params,
                        const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    Launch shape = {dim3(params->blocks_m.value * params->blocks_n.value * params->splits),
                    dim3(winograd::threads), WG_WINOGRAD_SHARED_BYTES};
    shape.pdl = true;
    const ElementWriter<Element<float>> partials(buffers->workspace, nullptr, nullptr,
                                                 WG_EPILOGUE_NONE, WG_RESIDUAL_NONE);
    return launch(
        params->is_dgrad ? winograd::conv_winograd<true> : winograd::conv_winograd<false>, shape,
        buffers, why, *params, static_cast<const float *>(buffers->operands[wg_conv_source(conv)]),
        static_cast<const float *>(buffers->operands[WG_CONV_W]),
        params->splits > 1 ? partials : writer_of<Element<float>>(*conv, buffers->operands));
}
