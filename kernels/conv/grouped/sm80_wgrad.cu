// The weights' gradient of narrow groups through mma.sync; grouped.h gives the idea.
//
// A product's rows are the channels of two entries, its columns are a unit's filters, and its sum
// runs over pixels, so ldmatrix transposes both factors. Each warp keeps the accumulators of ten
// entries of one unit in registers through all of its block's tiles, and leaves them as that
// block's part.
#include "kernels/conv/grouped/tile.cuh"

namespace wg::grouped {
namespace {

constexpr int pairs = WG_GROUPED_PAIRS;
constexpr int mma_depth = 16;

template <typename T>
__device__ __forceinline__ void fetch_gradients(const Job &job, const Tile &tile, const T *y,
                                                uint32_t to) {
    const T *images = tile.in_output(y);
    share_out(job.tile_pixels * job.output.slab_octets.value, [&](int index) {
        const auto [pixel, octet] = wg_divide(index, job.output.slab_octets);
        const int place = tile.locate(pixel).y;
        const int channel = tile.first_channel(job.output) + octet * WG_OCTET;
        const bool present = place != absent && channel < job.output.channels;
        cp_async(to + pixel * job.output.pitch + octet * vector_bytes,
                 images + (present ? place + channel : 0), present ? vector_bytes : 0);
    });
}

template <typename T, int Octets> class Accumulators {
  public:
    __device__ Accumulators(const Job &job, int task)
        : unit_(task / job.chunks), first_(task % job.chunks * 2 * pairs),
          entries_(unit_ < job.slab_units ? job.taps * job.source.unit_octets.value : 0) {
#pragma unroll
        for (int i = 0; i < pairs; i++) {
            const int entry = min(first_ + 2 * i + lane_index() / 8 % 2, max(entries_ - 1, 0));
            in_patch_[i] = Entry(job, job.s, entry).in_patch(job) +
                           unit_ * job.source.unit_octets.value * vector_bytes;
        }
    }

    __device__ void add_tile(const Job &job, uint32_t base) {
        const int lane = lane_index();
        const uint32_t windows = base + job.memory.pixels + (lane / 16 * 8 + lane % 8) * 8;
        const uint32_t gradients =
            base + job.memory.second + lane % 16 * job.output.pitch + unit_ * Octets * vector_bytes;
#pragma unroll 2
        for (int pixel = 0; entries_ > 0 && pixel < job.tile_pixels; pixel += mma_depth) {
            const uint32_t window = base + shared_at<int2>(windows + pixel * 8).x;
            uint32_t a[pairs][4];
            uint32_t b[Octets][2];
#pragma unroll
            for (int i = 0; i < Octets; i++) {
                load_two_matrices<true>(b[i],
                                        gradients + pixel * job.output.pitch + i * vector_bytes);
            }
#pragma unroll
            for (int i = 0; i < pairs; i++) {
                ldmatrix_x4<true>(a[i], window + in_patch_[i]);
            }
#pragma unroll
            for (int i = 0; i < pairs * Octets; i++) {
                mma<T>(at_[i / Octets][i % Octets], a[i / Octets], b[i % Octets][0],
                       b[i % Octets][1]);
            }
        }
    }

    // Only the accumulators whose channel and filter are of one group are weights.
    __device__ void leave(const Job &job, int slab, float *part) const {
        const int depth = job.source.group_channels;
        const int first_filter = (slab * job.slab_units + unit_) * Octets * WG_OCTET;
#pragma unroll
        for (int i = 0; i < 2 * pairs; i++) {
            const auto [tap, octet] = wg_divide(first_ + i, job.source.unit_octets);
#pragma unroll
            for (int j = 0; j < 2 * Octets; j++) {
                const int filter = j / 2 * WG_OCTET + lane_index() % 4 * 2 + j % 2;
                const int channel = octet * WG_OCTET + lane_index() / 4 -
                                    wg_divide(filter, job.group_filters).quotient * depth;
                if (first_ + i < entries_ && first_filter < job.output.channels && channel >= 0 &&
                    channel < depth) {
                    part[((first_filter + filter) * job.taps + tap) * depth + channel] =
                        at_[i / 2][j / 2][i % 2 * 2 + j % 2];
                }
            }
        }
    }

  private:
    int unit_, first_, entries_; // a warp with no unit has no entries
    int in_patch_[pairs];
    float at_[pairs][Octets][4] = {};
};

template <typename T, int Octets>
__global__ void __launch_bounds__(WG_GROUPED_THREADS, WG_GROUPED_WGRAD_BLOCKS(Octets))
    mma_grouped_wgrad(const __grid_constant__ Job job, const T *x, const T *y, float *parts) {
    const uint32_t base = dynamic_shared_memory();
    const auto [part, slab] = wg_divide(static_cast<int>(blockIdx.x), job.slabs);
    Accumulators<T, Octets> acc(job,
                                static_cast<int>(blockIdx.y) * WG_GROUPED_WARPS + warp_index());
    pdl_wait();
#pragma unroll 1
    for (int index = part; index < job.tiles; index += job.parts) {
        const Tile tile(job, slab, index);
        __syncthreads();
        tile.fetch_patch(base, x);
        fetch_gradients(job, tile, y, base + job.memory.second);
        cp_async_commit();
        tile.list_pixels(base + job.memory.pixels);
        cp_async_wait<0>();
        __syncthreads();
        acc.add_tile(job, base);
    }
    acc.leave(job, slab,
              parts + int64_t{part} * job.output.channels * job.taps * job.source.group_channels);
}

} // namespace
} // namespace wg::grouped

bool wg_launch_grouped_wgrad(const wg_conv *conv, const wg_grouped_job *job,
                             const wg_buffers *buffers, wg_reason *why) {
    using namespace wg::grouped;
    const wg::Launch shape =
        shape_for(*job, dim3(job->parts * job->slabs.value, wg_grouped_turns(job)));
    return with_type_and_octets(*conv, *job, [&](auto number, auto octets) {
        using T = decltype(number);
        return wg::launch(mma_grouped_wgrad<T, decltype(octets)::value>, shape, buffers, why, *job,
                          static_cast<const T *>(buffers->operands[WG_CONV_X]),
                          static_cast<const T *>(buffers->operands[WG_CONV_Y]),
                          static_cast<float *>(buffers->workspace));
    });
}
