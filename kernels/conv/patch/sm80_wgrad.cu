// wgrad for layers with few channels.
//
// Idea     The whole gradient of a plane or two of filters fits in a block's registers. Blocks
//          stream tiles of Y's gradient and the patches under them, and keep their accumulators to
//          the end. A second kernel adds the blocks' accumulators in a fixed order.
// Tile     Any number of slabs of 16 pixels. A warp holds `Steps` steps of slots by one plane.
// Warps    A team covers the block's slots and planes, and teams take slabs in turn.
// Memory   A ring of stages, each a patch and then planes of Y's gradient; at last, teams'
// accumulators. Refuses  Nothing itself.
#include "kernels/common/fragment_store.cuh"
#include "kernels/conv/patch/pipeline.cuh"

namespace wg::patch {
namespace {

constexpr int plane = WG_PATCH_PLANE;
constexpr int pixel_bytes = plane * element_bytes;
constexpr int quad_bytes = sizeof(float4);
// The accumulators of a step and a plane, in the order [8 filters][lane].
constexpr int quads_per_step = WG_PATCH_SUMS_BYTES / quad_bytes;

// A plane of Y's gradient is swizzled so that eight pixels in a row meet no bank conflict.
__device__ __forceinline__ uint32_t place_in_plane(int pixel, int part) {
    return pixel * pixel_bytes + (part ^ (pixel >> 1 & 3)) * WG_VECTOR_BYTES;
}

// The pixel at a position of the sum. A register pairs pixels four apart, so that the lanes of one
// read touch four neighbours, whose windows overlap.
__device__ constexpr int pixel_at(int position) {
    return position / 8 * 8 + position % 8 / 2 + position % 2 * 4;
}

// The slot in a row of the product. One read of a pair serves both of a lane's rows.
__device__ constexpr int slot_in_row(wg_patch_gather gather, int row) {
    return gather == WG_BY_VECTORS ? row : row % 8 * 2 + row / 8;
}

template <typename T, wg_patch_gather Gather, int Steps> class Wgrad {
  public:
    __device__ Wgrad(const wg_patch_job &job, int warp)
        : job_(job), team_(warp / job.team), member_(warp % job.team) {
        const int lane = lane_index();
        const bool vectors = Gather == WG_BY_VECTORS;
        const int pixel = vectors ? pixel_at(lane / 16 * 8 + lane % 8) : lane % 4;
        const int slot = vectors ? lane / 8 % 2 * 8 : lane / 4 * 2;
#pragma unroll
        for (int i = 0; i < Steps * reads; i++) {
            const wg_patch_term term =
                wg_patch_find(&job, job.layer.phases,
                              (first_step() + i / reads) * WG_PATCH_STEP + slot + i % reads);
            offsets_[i / reads][i % reads] =
                (term.offset + pixel * job.patch.window_pitch) * element_bytes;
        }
    }

    __device__ __forceinline__ void copy(Crew crew, wg_patch_tile tile, uint32_t stage) const {
        const wg_patch_layer &layer = job_.layer;
        const int part_shift = job_.cut.planes + 1; // a pixel has four vectors in each plane
        const int width = WG_PATCH_SLAB << job_.cut.across_shift;
        const int step = job_.plane_row_step;
        const int rows = min(job_.cut.rows, layer.down.windows - tile.row);
        const int64_t pitch = int64_t{layer.across.windows} * layer.filters;
#pragma unroll 1
        for (int i = crew.rank; i < step * width << part_shift; i += crew.size) {
            const int pixel = i >> part_shift;
            const int part = i - (pixel << part_shift);
            const int row = pixel / WG_PATCH_SLAB >> job_.cut.across_shift;
            const int column = tile.column + pixel - row * width;
            const int filter =
                static_cast<int>(blockIdx.y) * job_.cut.planes * plane + part * vector;
            const int count = column < layer.across.windows ? layer.filters - filter : 0;
            Strand strand = {stage + job_.patch.bytes + (part >> 2) * job_.plane_bytes +
                                 place_in_plane(pixel, part & 3),
                             static_cast<uint32_t>(step * width * pixel_bytes),
                             static_cast<const uint16_t *>(job_.factor) +
                                 ((tile.image * layer.down.windows + tile.row + row) * pitch +
                                  (column * layer.filters + filter)),
                             step * pitch, count > 0 ? WG_VECTOR_BYTES : 0};
            if (layer.filters % vector == 0) {
                strand.copy(row, step, rows, rows);
                continue;
            }
#pragma unroll 1
            for (int at = row; at < rows; at += step, strand.advance()) {
                shared_at<uint4>(strand.to) = load_elements(strand.from, count);
            }
        }
    }

    __device__ void start() const {}
    __device__ void prepare() const {}

    __device__ __forceinline__ void use(wg_patch_tile tile, uint32_t stage, uint32_t origin) {
        const int lane = lane_index();
        const int rows = min(job_.cut.rows, job_.layer.down.windows - tile.row);
        const uint32_t gradient = stage + job_.patch.bytes + own_plane() * job_.plane_bytes;
        const uint32_t places[] = {place_in_plane(pixel_at(lane % 16), lane / 16),
                                   place_in_plane(pixel_at(lane % 16), 2 + lane / 16)};
#pragma unroll 1
        for (int slab = team_; slab < rows << job_.cut.across_shift; slab += job_.teams) {
            const uint32_t window = origin + SlabPlace(job_, slab).bytes_into_patch(job_);
            uint32_t b[2][4];
#pragma unroll
            for (int i = 0; i < 2; i++) {
                ldmatrix_x4<true>(b[i], gradient + slab * WG_PATCH_SLAB * pixel_bytes + places[i]);
            }
#pragma unroll
            for (int step = 0; step < Steps; step++) {
                uint32_t a[4];
                read(a, window, offsets_[step]);
#pragma unroll
                for (ptrdiff_t j = 0; j < 2; j++) {
                    mma<T>(acc_[step][2 * j], a, b[j][0], b[j][1]);
                    mma<T>(acc_[step][2 * j + 1], a, b[j][2], b[j][3]);
                }
            }
        }
    }

    // The first team adds the others' accumulators to its own, and stores them. All threads call
    // this.
    __device__ __forceinline__ void finish() {
        __syncthreads();
        if (team_ > 0 && team_ < job_.teams) {
            each_quad([&](const float *acc, int quad) {
                shared_at<float4>(handover(team_, quad)) = {acc[0], acc[1], acc[2], acc[3]};
            });
        }
        __syncthreads();
        const int whole_plane = static_cast<int>(blockIdx.y) * job_.cut.planes + own_plane();
        if (team_ > 0 || whole_plane * plane >= job_.layer.filters) {
            return;
        }
#pragma unroll 1
        for (int team = 1; team < job_.teams; team++) {
            each_quad([&](float *acc, int quad) {
                const float4 other = shared_at<float4>(handover(team, quad));
                acc[0] += other.x;
                acc[1] += other.y;
                acc[2] += other.z;
                acc[3] += other.w;
            });
        }
        const int64_t steps_before =
            (int64_t{whole_plane} * job_.workers + blockIdx.x) * job_.layer.steps + first_step();
        float4 *const to =
            reinterpret_cast<float4 *>(job_.partial_sums) + steps_before * quads_per_step;
        each_quad([&](const float *acc, int quad) {
            if (quad < (job_.layer.steps - first_step()) * quads_per_step) {
                to[quad] = {acc[0], acc[1], acc[2], acc[3]};
            }
        });
    }

  private:
    static constexpr int reads = Gather == WG_BY_ELEMENTS ? 2 : 1;

    // A block has one plane or two.
    __device__ int own_plane() const {
        return member_ & (job_.cut.planes - 1);
    }
    __device__ int first_step() const {
        return (member_ >> (job_.cut.planes - 1)) * Steps;
    }
    __device__ uint32_t handover(int team, int quad) const {
        return dynamic_shared_memory() +
               (((team - 1) * job_.team + member_) * Steps * quads_per_step + quad) * quad_bytes;
    }

    template <typename Visit> __device__ __forceinline__ void each_quad(Visit visit) {
#pragma unroll
        for (int i = 0; i < Steps * 4; i++) {
            visit(acc_[i / 4][i % 4], i * warp_size + lane_index());
        }
    }

    __device__ __forceinline__ void read(uint32_t (&a)[4], uint32_t window,
                                         const uint32_t (&offsets)[reads]) const {
        if constexpr (Gather == WG_BY_VECTORS) {
            ldmatrix_x4<true>(a, window + offsets[0]);
        } else {
            const uint32_t four_on = 4 * job_.patch.window_pitch * element_bytes;
#pragma unroll
            for (int half = 0; half < 4; half += 2) {
                const uint32_t near = window + half * four_on;
                const uint32_t far = near + four_on;
                if constexpr (Gather == WG_BY_PAIRS) {
                    const uint32_t first = read_pair(near + offsets[0]);
                    const uint32_t second = read_pair(far + offsets[0]);
                    a[half] = low_halves(first, second);
                    a[half + 1] = high_halves(first, second);
                } else {
#pragma unroll
                    for (int i = 0; i < 2; i++) {
                        a[half + i] = low_halves(read_element(near + offsets[i]),
                                                 read_element(far + offsets[i]));
                    }
                }
            }
        }
    }

    const wg_patch_job &job_;
    int team_, member_;
    uint32_t offsets_[Steps][reads];
    float acc_[Steps][4][4] = {};
};

template <typename T, wg_patch_gather Gather, int Steps>
__global__ void __launch_bounds__(WG_PATCH_WARPS *warp_size, 1)
    patch_wgrad(const __grid_constant__ wg_patch_job job) {
    const int warp = warp_index();
    Wgrad<T, Gather, Steps> work(job, warp);
    walk_tiles<Gather>(job, warp, work);
    work.finish();
}

// A block finishes 32 elements of the gradient. Its threads first take the workers in slices.
constexpr int block_quads = 8;
constexpr int slices = 32;

__global__ void __launch_bounds__(block_quads *slices)
    add_workers(const __grid_constant__ wg_patch_job job) {
    __shared__ float4 subtotals[slices][block_quads];
    const int thread = static_cast<int>(threadIdx.x);
    const int whole_plane = static_cast<int>(blockIdx.y);
    const int first_quad = static_cast<int>(blockIdx.x) * block_quads;
    const int64_t worker_quads = int64_t{job.layer.steps} * quads_per_step;
    const float4 *const from = reinterpret_cast<const float4 *>(job.partial_sums) +
                               worker_quads * whole_plane * job.workers + first_quad +
                               thread % block_quads;
    pdl_wait();
    float4 sum = {};
#pragma unroll 4
    for (int worker = thread / block_quads; worker < job.workers; worker += slices) {
        const float4 part = __ldcg(from + worker * worker_quads);
        sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    subtotals[thread / block_quads][thread % block_quads] = sum;
    __syncthreads();
    if (thread >= 4 * block_quads) {
        return;
    }
    float total = 0;
#pragma unroll
    for (int slice = 0; slice < slices; slice++) {
        total += reinterpret_cast<const float *>(subtotals[slice])[thread];
    }
    const int quad = first_quad + thread / 4;
    const int lane = quad % warp_size;
    const int slot = quad / quads_per_step * WG_PATCH_STEP +
                     slot_in_row(job.layer.gather, lane / 4 + thread / 2 % 2 * 8);
    const int filter = whole_plane * plane + quad / warp_size % 4 * 8 + lane % 4 * 2 + thread % 2;
    const int weight = wg_patch_find(&job, job.layer.phases, slot).weight;
    if (weight >= 0 && filter < job.layer.filters) {
        store_as(job.out.data, int64_t{filter} * job.layer.filter_distance + weight, job.out.type,
                 total);
    }
}

template <typename T> Kernel *find_kernel(const wg_patch_job &job) {
#define WG_MATCH(GATHER, STEPS, PLANES)                                                            \
    if (job.layer.gather == (GATHER) && job.cut.depth == (STEPS)) {                                \
        return patch_wgrad<T, GATHER, STEPS>;                                                      \
    }
    WG_EACH_PATCH_WGRAD(WG_MATCH)
#undef WG_MATCH
    return nullptr;
}

} // namespace
} // namespace wg::patch

bool wg_launch_patch_wgrad(const wg_patch_job *job, const wg_buffers *buffers, wg_reason *why) {
    using namespace wg::patch;
    wg::Launch adding;
    adding.grid = dim3(job->layer.steps * quads_per_step / block_quads,
                       wg::ceil_div(job->layer.filters, plane));
    adding.block = block_quads * slices;
    adding.pdl = true;
    return launch_tiles(job->out.type == WG_BF16 ? find_kernel<wg::bf16>(*job)
                                                 : find_kernel<wg::fp16>(*job),
                        *job, buffers, why) &&
           wg::launch(add_workers, adding, buffers, why, *job);
}
