// fwd and dgrad for layers with few channels.
//
// Idea     The filters stay in shared memory, and A's fragments are read from a patch through a
//          table of offsets. The filters are stored in an order that leaves each lane with eight
//          neighbouring channels, so results go out as vectors straight from the registers.
// Tile     `Slabs` slabs of 16 pixels a warp, by `Planes` planes of 32 filters.
// Warps    See wg_patch_cut.
// Memory   The bias, the table, the filters, and a ring of patches.
// Refuses  Nothing itself.
#include <cstring>

#include "kernels/common/fragment_store.cuh"
#include "kernels/conv/patch/pipeline.cuh"

namespace wg::patch {
namespace {

constexpr int plane = WG_PATCH_PLANE;
constexpr int step_bytes = WG_PATCH_STEP * element_bytes;

// The column of the product that computes a plane's filter.
__device__ constexpr int column_of(int filter) {
    return filter % 8 / 2 * 8 + filter / 8 * 2 + filter % 2;
}

__device__ __forceinline__ wg_patch_term find_in_any_phase(const wg_patch_job &job, int slot) {
    int phase = job.layer.phase_count - 1;
    while (slot < job.layer.phases[phase].first_step * WG_PATCH_STEP) {
        phase--;
    }
    const wg_patch_phase &taps = job.layer.phases[phase];
    return wg_patch_find(&job, &taps, slot - taps.first_step * WG_PATCH_STEP);
}

// A step has four entries in the table, and a lane reads its fragments of A through one of them.
template <wg_patch_gather Gather> struct Reader {
    static constexpr int entry_bytes = WG_PATCH_TABLE_BYTES / 4;

    __device__ static int entry_of(int lane) {
        return Gather == WG_BY_VECTORS ? lane / 16 : lane % 4;
    }
    __device__ static int pixel_of(int lane) {
        return Gather == WG_BY_VECTORS ? lane % 16 : lane / 4;
    }

    __device__ static uint4 make_entry(const wg_patch_job &job, int step, int entry) {
        const int first =
            step * WG_PATCH_STEP + (Gather == WG_BY_VECTORS ? entry % 2 * 8 : 2 * entry);
        uint32_t bytes[4] = {};
        uint32_t masks[2] = {};
#pragma unroll
        for (int i = 0; i < (Gather == WG_BY_VECTORS ? 1 : 4); i++) {
            const wg_patch_term term = find_in_any_phase(job, first + i / 2 * 8 + i % 2);
            bytes[i] = term.offset * element_bytes;
            masks[i / 2] |= term.weight < 0 ? 0 : 0xffffU << (i % 2 * 16);
        }
        // Half of a pair may lie outside the window, and a weight of zero would not stop a NaN.
        return Gather == WG_BY_PAIRS ? uint4{bytes[0], bytes[2], masks[0], masks[1]}
                                     : uint4{bytes[0], bytes[1], bytes[2], bytes[3]};
    }

    // `window` is that of the lane's pixel, and `lower` that of the pixel eight further on.
    template <bool Masked>
    __device__ __forceinline__ static void read(uint32_t (&a)[4], uint4 entry, uint32_t window,
                                                uint32_t lower) {
        if constexpr (Gather == WG_BY_VECTORS) {
            ldmatrix_x4<false>(a, window + entry.x);
        } else {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const uint32_t at = half == 0 ? window : lower;
                if constexpr (Gather == WG_BY_PAIRS) {
                    a[half] = read_pair(at + entry.x) & (Masked ? entry.z : ~0U);
                    a[half + 2] = read_pair(at + entry.y) & (Masked ? entry.w : ~0U);
                } else {
                    a[half] = low_halves(read_element(at + entry.x), read_element(at + entry.y));
                    a[half + 2] =
                        low_halves(read_element(at + entry.z), read_element(at + entry.w));
                }
            }
        }
    }
};

template <typename T, wg_patch_gather Gather, int Slabs, int Planes> class Forward {
  public:
    __device__ Forward(const wg_patch_job &job, int warp) : job_(job), warp_(warp) {
#pragma unroll 1
        for (int i = static_cast<int>(threadIdx.x); i < 4 * job.layer.steps;
             i += static_cast<int>(blockDim.x)) {
            shared_at<uint4>(table() + i * A::entry_bytes) = A::make_entry(job, i / 4, i % 4);
        }
    }

    __device__ __forceinline__ void start() const {
        if (!has_vector_weights()) {
            return;
        }
        const int length = job_.layer.filter_distance;
#pragma unroll 1
        for (int filter = warp_; filter < width; filter += job_.cut.warps + job_.cut.loaders) {
            const int row = filter / plane * plane + column_of(filter % plane);
            const int filled = first_filter() + filter < job_.layer.filters ? length : 0;
            const uint16_t *const from = static_cast<const uint16_t *>(job_.factor) +
                                         int64_t{first_filter() + filter} * length;
#pragma unroll 1
            for (int slot = lane_index() * vector; slot < job_.layer.steps * WG_PATCH_STEP;
                 slot += warp_size * vector) {
                cp_async(weights() + (row * job_.weight_pitch + slot) * element_bytes, from + slot,
                         slot < filled ? WG_VECTOR_BYTES : 0);
            }
        }
    }

    __device__ void copy(Crew, wg_patch_tile, uint32_t) const {}

    __device__ __forceinline__ void prepare() const {
        const int filter = static_cast<int>(threadIdx.x);
        if (filter < width) {
            const bool has_bias = job_.out.epilogue != WG_EPILOGUE_NONE &&
                                  first_filter() + filter < job_.layer.filters;
            shared_at<float>(biases() + filter * sizeof(float)) =
                has_bias ? load_as<float>(job_.out.bias, first_filter() + filter, type) : 0;
        }
        const int slots = has_vector_weights() ? 0 : job_.layer.steps * WG_PATCH_STEP;
#pragma unroll 1
        for (int i = warp_; i < ceil_div(slots, warp_size) * Planes;
             i += job_.cut.warps + job_.cut.loaders) {
            const int slot = i / Planes * warp_size + lane_index();
            if (slot < slots) {
                keep_weights(slot, i % Planes * plane);
            }
        }
    }

    __device__ __forceinline__ void use(wg_patch_tile tile, uint32_t, uint32_t origin) const {
        if (tile.row + SlabPlace(job_, warp_ * Slabs).row >= job_.layer.down.windows) {
            return;
        }
#pragma unroll 1
        for (int i = 0; i < job_.layer.phase_count; i++) {
            const wg_patch_phase &phase = job_.layer.phases[i];
            Accumulators acc = {};
            if (Gather == WG_BY_PAIRS && phase.row_slots.value != phase.row_terms) {
                multiply<true>(acc, phase, origin);
            } else {
                multiply<false>(acc, phase, origin);
            }
            if (job_.out.epilogue != WG_EPILOGUE_NONE) {
                add_biases(acc);
            }
            if (job_.layer.filters % vector == 0) {
                finish<true>(acc, tile, phase);
            } else {
                finish<false>(acc, tile, phase);
            }
        }
    }

  private:
    using A = Reader<Gather>;
    static constexpr int width = Planes * plane;
    static constexpr wg_dtype type = std::is_same_v<T, bf16> ? WG_BF16 : WG_FP16;
    // These have few warps to hide the reads' latency, and the registers to read ahead.
    static constexpr int unrolled_steps = Gather == WG_BY_VECTORS || Slabs * Planes > 4 ? 2 : 1;
    using Accumulators = float[Slabs][Planes][plane / 2];

    __device__ static uint32_t biases() {
        return dynamic_shared_memory();
    }
    __device__ static uint32_t table() {
        return biases() + width * sizeof(float);
    }
    __device__ uint32_t weights() const {
        return table() + job_.layer.steps * WG_PATCH_TABLE_BYTES;
    }
    __device__ static int first_filter() {
        return static_cast<int>(blockIdx.y) * width;
    }
    // Then a filter's slots are its own elements, in order.
    __device__ bool has_vector_weights() const {
        return Gather == WG_BY_VECTORS && job_.layer.pass == WG_CONV_FWD;
    }
    // Which of a plane's accumulators is element `i` of the lane's vector, in the upper or the
    // lower half.
    __device__ static constexpr int sum_index(int half, int i) {
        return i / 2 * 4 + 2 * half + i % 2;
    }

    // One slot of a plane of filters.
    __device__ __forceinline__ void keep_weights(int slot, int first) const {
        const int weight = find_in_any_phase(job_, slot).weight;
        const int count = weight < 0 ? 0 : job_.layer.filters - first_filter() - first;
        const uint16_t *const from = static_cast<const uint16_t *>(job_.factor) + weight +
                                     int64_t{first_filter() + first} * job_.layer.filter_distance;
        uint16_t values[plane];
        if (job_.layer.pass == WG_CONV_DGRAD && job_.layer.filters % vector == 0) {
#pragma unroll
            for (int i = 0; i < plane; i += vector) { // here the filters are neighbours
                const uint4 loaded =
                    i < count ? *reinterpret_cast<const uint4 *>(from + i) : uint4{};
                memcpy(&values[i], &loaded, sizeof loaded);
            }
        } else {
#pragma unroll
            for (int i = 0; i < plane; i++) {
                values[i] = i < count ? from[int64_t{i} * job_.layer.filter_distance] : 0;
            }
        }
#pragma unroll
        for (int i = 0; i < plane; i++) {
            const int at = (first + column_of(i)) * job_.weight_pitch + slot;
            shared_at<uint16_t>(weights() + at * element_bytes) = values[i];
        }
    }

    __device__ __forceinline__ static void add_biases(Accumulators &acc) {
#pragma unroll
        for (int quad = 0; quad < 2 * Planes; quad++) {
            const int first = quad / 2 * plane + read_laneid() % 4 * vector + quad % 2 * 4;
            const float4 loaded = shared_at<float4>(biases() + first * sizeof(float));
            const float bias[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
            for (int i = 0; i < Slabs * 8; i++) {
                acc[i / 8][quad / 2][sum_index(i / 4 % 2, quad % 2 * 4 + i % 4)] += bias[i % 4];
            }
        }
    }

    // `Masked`: some pairs are half outside the window.
    template <bool Masked>
    __device__ __forceinline__ void multiply(Accumulators &acc, const wg_patch_phase &phase,
                                             uint32_t origin) const {
        const int lane = read_laneid();
        const uint32_t window_bytes = job_.patch.window_pitch * element_bytes;
        const uint32_t filter_bytes = job_.weight_pitch * element_bytes;
        uint32_t windows[Slabs];
#pragma unroll
        for (int slab = 0; slab < Slabs; slab++) {
            windows[slab] = origin + SlabPlace(job_, warp_ * Slabs + slab).bytes_into_patch(job_) +
                            A::pixel_of(lane) * window_bytes;
        }
        uint32_t entries =
            table() + phase.first_step * WG_PATCH_TABLE_BYTES + A::entry_of(lane) * A::entry_bytes;
        uint32_t filters = weights() + phase.first_step * step_bytes +
                           (lane / 16 * 8 + lane % 8) * filter_bytes +
                           lane / 8 % 2 * WG_VECTOR_BYTES;
        uint4 next = shared_at<uint4>(entries);
#pragma unroll unrolled_steps
        for (int left = phase.steps; left > 0; left--, filters += step_bytes) {
            const uint4 entry = next;
            entries += WG_PATCH_TABLE_BYTES;
            next = shared_at<uint4>(entries); // at the end, some weights, which go unused
            uint32_t a[Slabs][4];
#pragma unroll
            for (int slab = 0; slab < Slabs; slab++) {
                A::template read<Masked>(a[slab], entry, windows[slab],
                                         windows[slab] + 8 * window_bytes);
            }
#pragma unroll
            for (int i = 0; i < width / 16; i++) {
                uint32_t b[4];
                ldmatrix_x4<false>(b, filters + i * 16 * filter_bytes);
#pragma unroll
                for (int slab = 0; slab < Slabs; slab++) {
                    float *const columns = acc[slab][i / 2] + ptrdiff_t{8} * (i % 2);
                    mma<T>(columns, a[slab], b[0], b[1]);
                    mma<T>(columns + 4, a[slab], b[2], b[3]);
                }
            }
        }
    }

    // Calls visit(a plane's accumulators, half, index in the output, how many of the vector exist).
    template <typename Visit>
    __device__ __forceinline__ void each_vector(Accumulators &acc, wg_patch_tile tile,
                                                const wg_patch_phase &phase, Visit visit) const {
        const wg_patch_layer &layer = job_.layer;
        const int lane = read_laneid();
        const int filter = first_filter() + lane % 4 * vector;
#pragma unroll
        for (int i = 0; i < 2 * Slabs; i++) {
            const SlabPlace place(job_, warp_ * Slabs + i / 2);
            const int row = (tile.row + place.row) * layer.down.phases + phase.row;
            const int column =
                (tile.column + place.column + i % 2 * 8 + lane / 4) * layer.across.phases +
                phase.column;
            const bool inside = row < layer.down.result && column < layer.across.result;
            const unsigned pixel = (static_cast<unsigned>(tile.image) * layer.down.result + row) *
                                       layer.across.result +
                                   column;
            const int64_t index = int64_t{static_cast<int>(pixel)} * layer.filters + filter;
#pragma unroll
            for (int p = 0; p < Planes; p++) {
                visit(acc[i / 2][p], i % 2, index + int64_t{p} * plane,
                      inside ? layer.filters - filter - p * plane : 0);
            }
        }
    }

    template <bool Whole>
    __device__ __forceinline__ static void add_vector(float *acc, int half, const uint16_t *from,
                                                      int count) {
        uint4 loaded = {};
        if constexpr (!Whole) {
            loaded = load_elements(from, count);
        } else if (count > 0) {
            loaded = *reinterpret_cast<const uint4 *>(from);
        }
        const uint32_t pairs[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
        for (int i = 0; i < vector; i++) {
            acc[sum_index(half, i)] +=
                widen(static_cast<uint16_t>(pairs[i / 2] >> (i % 2 * 16)), type);
        }
    }

    template <bool Whole>
    __device__ __forceinline__ static void store_vector(const float *acc, int half, uint16_t *to,
                                                        int count) {
        uint32_t pairs[vector / 2];
#pragma unroll
        for (int i = 0; i < vector; i += 2) {
            pairs[i / 2] = pack_pair<T>(acc[sum_index(half, i)], acc[sum_index(half, i + 1)]);
        }
        if constexpr (!Whole) {
#pragma unroll
            for (int i = 0; i < vector; i++) {
                if (i < count) {
                    to[i] = static_cast<uint16_t>(pairs[i / 2] >> (i % 2 * 16));
                }
            }
        } else if (count > 0) {
            *reinterpret_cast<uint4 *>(to) = {pairs[0], pairs[1], pairs[2], pairs[3]};
        }
    }

    // `Whole`: the output's pixels are whole vectors.
    template <bool Whole>
    __device__ __forceinline__ void finish(Accumulators &acc, wg_patch_tile tile,
                                           const wg_patch_phase &phase) const {
        const wg_output &out = job_.out;
        const auto add = [&](float *values, int half, int64_t index, int count) {
            add_vector<Whole>(values, half, static_cast<const uint16_t *>(out.residual) + index,
                              count);
        };
        if (out.residual_mode == WG_RESIDUAL_BEFORE) {
            each_vector(acc, tile, phase, add);
        }
        activate_all<T>(out.epilogue,
                        reinterpret_cast<float(&)[sizeof(Accumulators) / sizeof(float)]>(acc));
        if (out.residual_mode == WG_RESIDUAL_AFTER) {
            each_vector(acc, tile, phase, add);
        }
        each_vector(acc, tile, phase, [&](const float *values, int half, int64_t index, int count) {
            store_vector<Whole>(values, half, static_cast<uint16_t *>(out.data) + index, count);
        });
    }

    const wg_patch_job &job_;
    int warp_;
};

template <typename T, wg_patch_gather Gather, int Slabs, int Planes>
__global__ void __launch_bounds__(WG_PATCH_WARPS_OF(Slabs, Planes) * warp_size, 1)
    patch_forward(const __grid_constant__ wg_patch_job job) {
    const int warp = warp_index();
    Forward<T, Gather, Slabs, Planes> work(job, warp);
    walk_tiles<Gather>(job, warp, work);
}

template <typename T> Kernel *find_kernel(const wg_patch_job &job) {
#define WG_MATCH(GATHER, SLABS, PLANES)                                                            \
    if (job.layer.gather == (GATHER) && job.cut.depth == (SLABS) && job.cut.planes == (PLANES)) {  \
        return patch_forward<T, GATHER, SLABS, PLANES>;                                            \
    }
    WG_EACH_PATCH_FORWARD(WG_MATCH)
#undef WG_MATCH
    return nullptr;
}

} // namespace
} // namespace wg::patch

bool wg_launch_patch_forward(const wg_patch_job *job, const wg_buffers *buffers, wg_reason *why) {
    using namespace wg::patch;
    return launch_tiles(job->out.type == WG_BF16 ? find_kernel<wg::bf16>(*job)
                                                 : find_kernel<wg::fp16>(*job),
                        *job, buffers, why);
}
