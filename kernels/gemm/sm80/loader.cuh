// Operand tiles of the sm_80 GEMM kernel: where a block finds one in global memory, and how
// a warp reads its fragments back. Stages are swizzled so that neither meets a bank conflict.
//
// A fragment is 16 rows, along m or n, by one k block of a step, which is 32 bytes of k. It is four
// 8 x 16-byte matrices, in the order in which mma.sync takes them from neighbouring registers. Any
// other order costs a move for each MMA.
//
// A thread makes `copies` copies a step, in order: the i-th from `source(i)` to `target(stage, i)`.
// Then its loader `advance`s. The main loop issues them.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/gemm/sm80/shape.cuh"

namespace wg::ampere {

// A tile of `Rows` along m or n by `StepBytes` of k, which `Threads` copy.
template <typename T, bool IsA, int Rows, int StepBytes, int Threads> struct OperandShape {
    using Element = T;
    static constexpr int rows = Rows;
    static constexpr int step_bytes = StepBytes;
    static constexpr int threads = Threads;
    static constexpr int per_vector = WG_VECTOR_BYTES / sizeof(T);

    // Whether a fragment's matrix holds its second eight rows, and its second 16 bytes of k.
    __device__ static int row_half(int matrix) {
        return IsA ? matrix % 2 : matrix / 2;
    }
    __device__ static int k_half(int matrix) {
        return IsA ? matrix / 2 : matrix % 2;
    }
};

// Where a block's tile of one operand lies.
struct TileOrigin {
    int matrix, row, rows; // `rows` is m or n
    int step;              // the first
};

// What a block computes: `steps` steps of a tile.
struct WorkTile {
    TileOrigin a, b;
    int steps;
    OutputCoord out;
};

// One copy: a vector or an element. Unless it is inside its operand, it is zeros.
template <typename Unit> struct Source {
    const Unit *from;
    bool is_inside;
};

template <typename T> __device__ const uint4 *vector_at(const wg_matrix &matrix, int64_t element) {
    return reinterpret_cast<const uint4 *>(static_cast<const T *>(matrix.data) + element);
}

// Moves on by `rows` of a matrix. Walking from copy to copy saves a register pair for each multiple
// of the pitch.
template <typename T>
__device__ const uint4 *skip_rows(const uint4 *from, const wg_matrix &matrix, int rows) {
    return reinterpret_cast<const uint4 *>(reinterpret_cast<const T *>(from) + rows * matrix.pitch);
}

// How many of a step's `copies` come before `slot`, if they are spread over the first `span` slots.
// They go in groups, since a copy that follows a read costs three more instructions.
template <typename S>
__host__ __device__ constexpr int copies_before(int slot, int span, int copies) {
    constexpr int group = S::config.copy_group;
    const int before = ceil_div(slot * ceil_div(copies, group), span) * group;
    return before < copies ? before : copies;
}

// ---- K-major stages ----

template <typename C> struct KMajorStage {
    static constexpr int vectors = C::step_bytes / WG_VECTOR_BYTES;
    static constexpr int rows_per_copy = C::threads / vectors;
    static constexpr int copies = C::rows / rows_per_copy;
    static_assert(C::rows % rows_per_copy == 0);

    __device__ static int own_row() {
        return static_cast<int>(threadIdx.x) / vectors;
    }
    __device__ static int own_vector() {
        return static_cast<int>(threadIdx.x) % vectors;
    }
    // Two short rows share a line of banks. Reversing the bits also spreads fp64's 8-byte reads.
    __device__ static uint32_t place(int row, int vector) {
        const int swizzle = vectors == 8 ? row & 7 : (row & 2) | (row >> 2 & 1);
        return row * C::step_bytes + (vector ^ swizzle) * WG_VECTOR_BYTES;
    }
    __device__ static uint32_t target(uint32_t stage, int copy) {
        return stage + place(own_row(), own_vector()) + copy * rows_per_copy * C::step_bytes;
    }
    __device__ static void read(uint32_t (&fragment)[4], uint32_t stage, int row, int k_block) {
        const int lane = lane_index();
        ldmatrix_x4<false>(fragment, stage + row * C::step_bytes +
                                         place(8 * C::row_half(lane / 8) + lane % 8,
                                               2 * k_block + C::k_half(lane / 8)));
    }
    __device__ static void read(double (&fragment)[2], uint32_t stage, int row, int k_block) {
        const int lane = lane_index();
        const uint32_t top = stage + row * C::step_bytes +
                             place(lane / 4, 2 * k_block + lane % 4 / 2) +
                             lane % 2 * sizeof(double);
        fragment[0] = shared_at<double>(top);
        fragment[1] = shared_at<double>(top + 8 * C::step_bytes);
    }
};

// A K-major matrix.
template <typename C> class KMajorLoader : public KMajorStage<C> {
  public:
    __device__ KMajorLoader(const wg_mma_params &params, const wg_matrix &matrix, TileOrigin at)
        : matrix_(matrix), rows_left_(at.rows - at.row - this->own_row()) {
        const int k = (at.step * this->vectors + this->own_vector()) * C::per_vector;
        from_ = vector_at<T>(matrix, at.matrix * matrix.stride +
                                         (at.row + this->own_row()) * matrix.pitch + k);
        k_left_ = params.matmul.k - k;
    }

    __device__ Source<uint4> source(int i) {
        row_ = i == 0 ? from_ : skip_rows<T>(row_, matrix_, this->rows_per_copy);
        return {row_, i * this->rows_per_copy < (k_left_ > 0 ? rows_left_ : 0)};
    }
    __device__ void advance() {
        from_ += this->vectors;
        k_left_ -= this->vectors * C::per_vector;
    }

  private:
    using T = typename C::Element;

    const wg_matrix &matrix_;
    const uint4 *from_, *row_ = nullptr;
    int rows_left_, k_left_;
};

// A matrix of 4- or 8-byte elements with any alignment, K-major or not, an element a copy. A thread
// keeps to one k of a step, and neighbouring threads read neighbouring elements.
template <typename C> class ElementLoader : public KMajorStage<C> {
  public:
    static constexpr int copies = KMajorStage<C>::copies * C::per_vector;

    __device__ ElementLoader(const wg_mma_params &params, const wg_matrix &matrix, TileOrigin at)
        : row_stride_(matrix.k_major ? matrix.pitch : 1),
          k_stride_(matrix.k_major ? 1 : matrix.pitch) {
        const int thread = static_cast<int>(threadIdx.x);
        const int row = matrix.k_major ? thread / step_k : thread % rows_at_once;
        const int k = matrix.k_major ? thread % step_k : thread / rows_at_once;
        const int first_k = at.step * step_k + k;
        offset_ = this->place(row, k / C::per_vector) + k % C::per_vector * sizeof(T);
        from_ = static_cast<const T *>(matrix.data) + at.matrix * matrix.stride +
                int64_t{at.row + row} * row_stride_ + int64_t{first_k} * k_stride_;
        rows_left_ = at.rows - at.row - row;
        k_left_ = params.matmul.k - first_k;
    }

    __device__ uint32_t target(uint32_t stage, int i) const {
        return stage + offset_ + i * rows_at_once * C::step_bytes;
    }
    __device__ Source<typename C::Element> source(int i) const {
        const int row = i * rows_at_once;
        return {from_ + uint64_t{row_stride_} * row, row < (k_left_ > 0 ? rows_left_ : 0)};
    }
    __device__ void advance() {
        from_ += uint64_t{k_stride_} * step_k;
        k_left_ -= step_k;
    }

  private:
    using T = typename C::Element;
    static constexpr int step_k = C::step_bytes / sizeof(T);
    static constexpr int rows_at_once = C::threads / step_k;
    static_assert(rows_at_once % 8 == 0, "the swizzle's period");

    uint32_t row_stride_, k_stride_;
    const T *from_;
    uint32_t offset_;
    int rows_left_, k_left_;
};

// ---- MN-major stages ----

template <typename C> struct MnMajorStage {
    using T = typename C::Element;
    static constexpr int vectors = C::rows / C::per_vector;
    static constexpr int step_k = C::step_bytes / sizeof(T);
    static constexpr int k_per_copy = C::threads / vectors;
    static constexpr int copies = step_k / k_per_copy;
    static_assert(vectors >= 8 && k_per_copy <= step_k);

    __device__ static int own_k() {
        return static_cast<int>(threadIdx.x) / vectors;
    }
    __device__ static int own_vector() {
        return static_cast<int>(threadIdx.x) % vectors;
    }
    // A read spans eight values of k in one vector, or four in two.
    __device__ static uint32_t place(int k, int vector) {
        return (k * vectors + (vector ^ (k * int{sizeof(T)} / 2 & 7))) * WG_VECTOR_BYTES;
    }
    __device__ static uint32_t target(uint32_t stage, int copy) {
        return stage + place(own_k() + copy * k_per_copy, own_vector());
    }
    // ldmatrix transposes 16-bit elements. Wider ones are read singly.
    __device__ static void read(uint32_t (&fragment)[4], uint32_t stage, int row, int k_block) {
        const int lane = lane_index();
        if constexpr (sizeof(T) == 2) {
            ldmatrix_x4<true>(fragment,
                              stage + place(16 * k_block + 8 * C::k_half(lane / 8) + lane % 8,
                                            row / C::per_vector + C::row_half(lane / 8)));
        } else {
            // Split so that the compiler sees four addresses, and constant offsets from them.
            const uint32_t own = place(lane % 4, lane / 16) + lane / 4 % 4 * sizeof(T);
            const uint32_t line = stage + (row & -warp_size) * sizeof(T);
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int k = 8 * k_block + 4 * C::k_half(i);
                const uint32_t within = ((row & 16) + 8 * C::row_half(i)) * sizeof(T);
                fragment[i] = shared_at<uint32_t>(line + (own ^ within) + k * C::rows * sizeof(T));
            }
        }
    }
};

// An MN-major matrix.
template <typename C> class MnMajorLoader : public MnMajorStage<C> {
  public:
    __device__ MnMajorLoader(const wg_mma_params &params, const wg_matrix &matrix, TileOrigin at)
        : matrix_(matrix) {
        const int k = at.step * this->step_k + this->own_k();
        const int row = at.row + this->own_vector() * C::per_vector;
        from_ = vector_at<T>(matrix, at.matrix * matrix.stride + k * matrix.pitch + row);
        k_left_ = row < at.rows ? params.matmul.k - k : 0;
    }

    __device__ Source<uint4> source(int i) {
        const uint4 *const from = from_;
        from_ = skip_rows<T>(from, matrix_, this->k_per_copy);
        return {from, i * this->k_per_copy < k_left_};
    }
    __device__ void advance() {
        k_left_ = max(k_left_ - this->step_k, 0);
    }

  private:
    using T = typename C::Element;

    const wg_matrix &matrix_;
    const uint4 *from_;
    int k_left_;
};

} // namespace wg::ampere
