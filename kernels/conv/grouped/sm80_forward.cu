// Narrow groups through mma.sync, forward or the data's gradient; grouped.h gives the idea.
//
// Eight warps take turns at 32 pixels by up to 32 output channels. A step of the sum is two
// entries, and a table says where each lies, so one loop serves any filter, stride and dilation.
// The two passes differ in whether ldmatrix transposes the weights. Accumulators change hands in
// shared memory, so that eight lanes finish and store 64 consecutive bytes.
#include "kernels/conv/grouped/tile.cuh"
#include "kernels/conv/packs.cuh"

namespace wg::grouped {
namespace {

constexpr int mma_rows = 16;
constexpr int halves = WG_GROUPED_PIXELS / mma_rows;
constexpr int staging_pitch = WG_GROUPED_STAGING_BYTES / mma_rows;

template <typename T> struct Arrays {
    const T *source, *weights;
    ElementWriter<Element<T>> writer;
    bool backward;
};

// Eight weights of one tap of a filter, for the unit's channels from `first` on, counted from the
// filter's own group.
__device__ __forceinline__ uint4 spread_weights(const uint16_t *tap, int first,
                                                int group_channels) {
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < WG_OCTET; i++) {
        if (first + i >= 0 && first + i < group_channels) {
            words[i / 2] |= uint32_t{tap[first + i]} << i % 2 * 16;
        }
    }
    return {words[0], words[1], words[2], words[3]};
}

template <typename T>
__device__ __forceinline__ void fetch_weights(const Job &job, const Arrays<T> &arrays,
                                              const Tile &tile, uint32_t to) {
    const wg_grouped_side &x = arrays.backward ? job.output : job.source;
    const wg_grouped_side &y = arrays.backward ? job.source : job.output;
    const bool dense = x.group_channels == x.unit_octets.value * WG_OCTET;
    share_out(y.slab_octets.value * WG_OCTET * job.filter_vectors.value, [&](int index) {
        const auto [row, vector] = wg_divide(index, job.filter_vectors);
        const auto [tap, octet] = wg_divide(vector, x.unit_octets);
        const int filter = tile.first_channel(y) + row;
        const bool present = filter < y.channels;
        const T *from = arrays.weights + (present ? filter * job.taps + tap : 0) * x.group_channels;
        const uint32_t place = to + row * job.filter_pitch + vector * vector_bytes;
        if (dense) {
            cp_async(place, from + octet * WG_OCTET, present ? vector_bytes : 0);
            return;
        }
        const int in_unit =
            wg_divide(row / WG_OCTET, y.unit_octets).remainder * WG_OCTET + row % WG_OCTET;
        const int group = wg_divide(in_unit, job.group_filters).quotient;
        shared_at<uint4>(place) =
            spread_weights(reinterpret_cast<const uint16_t *>(from),
                           octet * WG_OCTET - group * x.group_channels, x.group_channels);
    });
}

// An odd list ends with its last entry again, which the main loop multiplies by zero.
__device__ __forceinline__ void list_entries(const Job &job, const Tile &tile, bool backward,
                                             int count, uint32_t table) {
    share_out(count + count % 2, [&](int index) {
        const Entry entry(job, tile.across.taps, min(index, count - 1));
        const int tap = (tile.down.first_tap + entry.r * job.down.tap_step) * job.s +
                        tile.across.first_tap + entry.s * job.across.tap_step;
        const int weights = backward
                                ? entry.octet * WG_OCTET * job.filter_pitch +
                                      tap * job.output.unit_octets.value * vector_bytes
                                : (tap * job.source.unit_octets.value + entry.octet) * vector_bytes;
        shared_at<int2>(table + index * 8) = {entry.in_patch(job), weights};
    });
}

// A warp's accumulators. A unit has `Octets` octets of output.
template <typename T, int Octets> class Accumulators {
  public:
    static constexpr int units = WG_MOST_UNIT_OCTETS / Octets;

    template <bool Backward>
    __device__ void multiply(const Job &job, uint32_t base, int pixel, int unit, int entries) {
        const int lane = lane_index();
        const int source_octets = job.source.unit_octets.value;
        const int unit_bytes = source_octets * vector_bytes;
        const int unit_weights = (Backward ? source_octets : Octets) * WG_OCTET * job.filter_pitch;
        const int octet_weights = Backward ? vector_bytes : WG_OCTET * job.filter_pitch;
        const uint32_t weights =
            base + job.memory.second + unit * unit_weights + lane % 8 * job.filter_pitch;
        uint32_t windows[halves];
#pragma unroll
        for (int half = 0; half < halves; half++) {
            const int mine = pixel + half * mma_rows + lane % mma_rows;
            windows[half] =
                base + unit * unit_bytes + shared_at<int2>(base + job.memory.pixels + mine * 8).x;
        }
#pragma unroll 1
        for (int entry = 0; entry < entries; entry += 2) {
            const uint32_t pair = base + job.memory.entries + entry * 8;
            const int in_patch = shared_at<int2>(pair + lane / 16 * 8).x;
            const int in_weights = shared_at<int2>(pair + lane / 8 % 2 * 8).y;
            uint32_t a[units][halves][4];
            uint32_t b[units * Octets][2];
#pragma unroll
            for (int i = 0; i < units * halves; i++) {
                ldmatrix_x4<false>(a[i / halves][i % halves],
                                   windows[i % halves] + in_patch + i / halves * unit_bytes);
            }
#pragma unroll
            for (int i = 0; i < units * Octets; i++) {
                load_two_matrices<Backward>(b[i], weights + in_weights + i / Octets * unit_weights +
                                                      i % Octets * octet_weights);
            }
#pragma unroll
            for (int i = 0; i < units * Octets * halves; i++) {
                const int octet = i / halves;
                mma<T>(at_[i % halves][octet], a[octet / Octets][i % halves], b[octet][0],
                       entry + 1 < entries ? b[octet][1] : 0);
            }
        }
    }

    // `channel` is the array's, of the first sum.
    __device__ void write(const Job &job, const ElementWriter<Element<T>> &writer, T *images,
                          uint32_t base, int pixel, int channel) const {
        constexpr int pack = 4;
        constexpr int rows_at_once = 4;
        constexpr int turns = mma_rows / rows_at_once;
        const int lane = lane_index();
        const uint32_t staging =
            base + job.memory.staging + warp_index() * WG_GROUPED_STAGING_BYTES;
        const int column = lane % 8 * pack;
        const bool has_channels =
            column < units * Octets * WG_OCTET && channel + column < job.output.channels;
#pragma unroll
        for (int half = 0; half < halves; half++) {
            stage(at_[half], staging);
            float acc[turns * pack];
            int places[turns];
            unsigned present = 0;
#pragma unroll
            for (int i = 0; i < turns; i++) {
                const int row = i * rows_at_once + lane / 8;
                const float4 four = shared_at<float4>(staging + row * staging_pitch + column * 4);
                memcpy(&acc[ptrdiff_t{i} * pack], &four, sizeof four);
                places[i] =
                    shared_at<int2>(base + job.memory.pixels + (pixel + half * mma_rows + row) * 8)
                        .y;
                present |= static_cast<unsigned>(has_channels && places[i] != absent) << i;
            }
            write_packs<pack>(writer, acc, channel + column, present,
                              [&](int i) { return images + channel + column + places[i]; });
        }
    }

  private:
    static __device__ void stage(const float (&acc)[units * Octets][4], uint32_t staging) {
        const uint32_t corner = staging + lane_index() / 4 * staging_pitch + lane_index() % 4 * 8;
        __syncwarp();
#pragma unroll
        for (int i = 0; i < units * Octets * 2; i++) {
            shared_at<float2>(corner + i % 2 * 8 * staging_pitch + i / 2 * WG_OCTET * 4) = {
                acc[i / 2][i % 2 * 2], acc[i / 2][i % 2 * 2 + 1]};
        }
        __syncwarp();
    }

    float at_[halves][units * Octets][4] = {};
};

template <typename T, int Octets>
__global__ void __launch_bounds__(WG_GROUPED_THREADS, WG_GROUPED_BLOCKS)
    mma_grouped(const __grid_constant__ Job job, const Arrays<T> arrays) {
    using WarpAccumulators = Accumulators<T, Octets>;
    const uint32_t base = dynamic_shared_memory();
    const wg_division block = wg_divide(static_cast<int>(blockIdx.x), job.slabs);
    const Tile tile(job, block.remainder, block.quotient);
    const int entries = tile.down.taps * tile.across.taps * job.source.unit_octets.value;
    pdl_wait();
    tile.fetch_patch(base, arrays.source);
    fetch_weights(job, arrays, tile, base + job.memory.second);
    cp_async_commit();
    tile.list_pixels(base + job.memory.pixels);
    list_entries(job, tile, arrays.backward, entries, base + job.memory.entries);
    cp_async_wait<0>();
    __syncthreads();

    const int bands = job.slab_units / WarpAccumulators::units; // 1 or 2
#pragma unroll 1
    for (int turn = warp_index(); turn < job.tile_pixels / WG_GROUPED_PIXELS * bands;
         turn += WG_GROUPED_WARPS) {
        const int pixel = (turn >> (bands - 1)) * WG_GROUPED_PIXELS;
        const int unit = (turn & (bands - 1)) * WarpAccumulators::units;
        WarpAccumulators acc;
        if (arrays.backward) {
            acc.template multiply<true>(job, base, pixel, unit, entries);
        } else {
            acc.template multiply<false>(job, base, pixel, unit, entries);
        }
        acc.write(job, arrays.writer, tile.in_output(arrays.writer.out), base, pixel,
                  tile.first_channel(job.output) + unit * Octets * WG_OCTET);
    }
}

} // namespace
} // namespace wg::grouped

bool wg_launch_grouped(const wg_conv *conv, const wg_grouped_job *job, const wg_buffers *buffers,
                       wg_reason *why) {
    using namespace wg::grouped;
    return with_type_and_octets(*conv, *job, [&](auto number, auto octets) {
        using T = decltype(number);
        const Arrays<T> arrays = {static_cast<const T *>(buffers->operands[wg_conv_source(conv)]),
                                  static_cast<const T *>(buffers->operands[WG_CONV_W]),
                                  wg::writer_of<wg::Element<T>>(*conv, buffers->operands),
                                  conv->pass == WG_CONV_DGRAD};
        return wg::launch(mma_grouped<T, decltype(octets)::value>,
                          shape_for(*job, dim3(job->tiles * job->slabs.value)), buffers, why, *job,
                          arrays);
    });
}
