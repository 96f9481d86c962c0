// Operand tiles of the sm_80 GEMM kernel: how a block copies one into a stage with cp.async, and
// how a warp reads its fragments back. Stages are swizzled so that neither meets a bank conflict.
//
// A fragment is 16 rows, along m or n, by one k block of a step, which is 32 bytes of k. It is four
// 8 x 16-byte matrices, in the order in which mma.sync takes them from neighbouring registers. Any
// other order costs a move for each MMA.
//
// A loader fills a stage with `copies` calls of `copy` a thread, and then `advance`s by a step.
#pragma once

#include "kernels/arch/prefetch.cuh"
#include "kernels/arch/ptx.cuh"
#include "kernels/gemm/sm80/params.h"

namespace wg::ampere {

constexpr int k_block_bytes = 32;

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

// A vector's place in an im2col row, which runs through taps and channels without a gap.
struct Tap {
    int r, s, vector;

    __device__ static Tap of(const wg_mma_params &params, int vector) {
        const wg_division tap = wg_divide(vector, params.vectors_per_tap);
        const wg_division line = wg_divide(tap.quotient, params.taps_across);
        return {line.quotient, line.remainder, tap.remainder};
    }
};

// Where the window's first tap stands for one output pixel.
struct Pixel {
    unsigned index; // among all pixels, modulo 2^32
    int h, w;

    __device__ static Pixel of(const wg_im2col &window, int place) {
        const wg_division q = wg_divide(place, window.q);
        const wg_division p = wg_divide(q.quotient, window.p);
        const int h = p.remainder * window.stride_h - window.pad_h;
        const int w = q.remainder * window.stride_w - window.pad_w;
        return {(static_cast<unsigned>(p.quotient) * window.h + h) * window.w + w, h, w};
    }
    // Copies the vector under a tap, or zeros if it is not `wanted` or outside the image.
    template <typename T>
    __device__ void copy(uint32_t to, const wg_im2col &window, const wg_matrix &images, Tap tap,
                         bool wanted) const {
        const unsigned down = static_cast<unsigned>(tap.r) * window.dil_h;
        const unsigned across = static_cast<unsigned>(tap.s) * window.dil_w;
        const unsigned height = wanted && tap.r < window.r ? window.h : 0;
        const bool inside = h + down < height && w + across < static_cast<unsigned>(window.w);
        const unsigned pitch = static_cast<unsigned>(images.pitch) * unsigned{sizeof(T)};
        const char *const first =
            static_cast<const char *>(images.data) + ptrdiff_t{tap.vector} * WG_VECTOR_BYTES;
        cp_async_zfill(to, first + uint64_t{index + (down * window.w + across)} * pitch, inside);
    }
};

// ---- K-major stages ----

template <typename C> struct KMajorStage {
    static constexpr int vectors = C::step_bytes / WG_VECTOR_BYTES;
    static constexpr int rows_per_copy = C::threads / vectors;
    static constexpr int copies = C::rows / rows_per_copy;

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
    // Copies a vector from the i-th of the thread's rows, or zeros if that is past the edge, and
    // moves `from` on to the next. Multiples of the pitch would take a register pair each.
    __device__ static void copy_row(uint32_t stage, int i, const typename C::Element *&from,
                                    int64_t pitch, int rows_left) {
        cp_async_zfill(target(stage, i), from, i * rows_per_copy < rows_left);
        from += rows_per_copy * pitch;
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
        from_ = static_cast<const T *>(matrix.data) + at.matrix * matrix.stride +
                (at.row + this->own_row()) * matrix.pitch + k;
        k_left_ = params.matmul.k - k;
    }

    __device__ void copy(uint32_t stage, int i) {
        row_ = i == 0 ? from_ : row_;
        this->copy_row(stage, i, row_, matrix_.pitch, k_left_ > 0 ? rows_left_ : 0);
    }
    __device__ void advance() {
        from_ += this->vectors * C::per_vector;
        k_left_ -= this->vectors * C::per_vector;
    }

  private:
    using T = typename C::Element;

    const wg_matrix &matrix_;
    const T *from_, *row_ = nullptr;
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

    __device__ void copy(uint32_t stage, int i) const {
        const int row = i * rows_at_once;
        cp_async_element(stage + offset_ + row * C::step_bytes, from_ + uint64_t{row_stride_} * row,
                         row < (k_left_ > 0 ? rows_left_ : 0));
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

// Filters, each a row: the taps that the window's meet, in the window's order.
template <typename C> class FilterLoader : public KMajorStage<C> {
  public:
    __device__ FilterLoader(const wg_mma_params &params, const wg_matrix &matrix, TileOrigin at)
        : params_(params), matrix_(matrix),
          filter_(static_cast<const T *>(matrix.data) + (at.row + this->own_row()) * matrix.pitch),
          rows_left_(at.rows - at.row - this->own_row()),
          vector_(at.step * this->vectors + this->own_vector()) {}

    __device__ void copy(uint32_t stage, int i) {
        const wg_taps &taps = params_.matmul.taps;
        const Tap tap = Tap::of(params_, vector_);
        const int plane = taps.first + tap.r * taps.down + tap.s * taps.across;
        row_ = i == 0 ? filter_ + plane * matrix_.stride + tap.vector * C::per_vector : row_;
        this->copy_row(stage, i, row_, matrix_.pitch,
                       tap.r < params_.matmul.window.r ? rows_left_ : 0);
    }
    __device__ void advance() {
        vector_ += this->vectors;
    }

  private:
    using T = typename C::Element;

    const wg_mma_params &params_;
    const wg_matrix &matrix_;
    const T *filter_, *row_ = nullptr;
    int rows_left_, vector_;
};

// The im2col matrix. Rows past the edge repeat the last one, and are never stored.
template <typename C> class Im2colLoader : public KMajorStage<C> {
  public:
    using KMajorStage<C>::copies;

    __device__ Im2colLoader(const wg_mma_params &params, const wg_matrix &matrix, TileOrigin at)
        : params_(params), matrix_(matrix), vector_(at.step * this->vectors + this->own_vector()) {
#pragma unroll
        for (int i = 0; i < copies; i++) {
            const int row = at.row + this->own_row() + i * this->rows_per_copy;
            pixels_[i] = Pixel::of(params.matmul.window, min(row, at.rows - 1));
        }
    }

    __device__ void copy(uint32_t stage, int i) const {
        pixels_[i].template copy<typename C::Element>(this->target(stage, i), params_.matmul.window,
                                                      matrix_, Tap::of(params_, vector_), true);
    }
    __device__ void advance() {
        vector_ += this->vectors;
    }

  private:
    const wg_mma_params &params_;
    const wg_matrix &matrix_;
    Pixel pixels_[copies];
    int vector_;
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
    __device__ static uint32_t target(uint32_t stage, int k) {
        return stage + place(own_k() + k, own_vector());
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
        const int row = this->own_vector() * C::per_vector;
        from_ = static_cast<const T *>(matrix.data) + at.matrix * matrix.stride + k * matrix.pitch +
                at.row + row;
        k_left_ = at.row + row < at.rows ? params.matmul.k - k : 0;
    }

    __device__ void copy(uint32_t stage, int i) {
        const int k = i * this->k_per_copy;
        cp_async_zfill(this->target(stage, k), from_, k < k_left_);
        from_ += this->k_per_copy * matrix_.pitch;
    }
    __device__ void advance() {
        k_left_ = max(k_left_ - this->step_k, 0);
    }

  private:
    using T = typename C::Element;

    const wg_matrix &matrix_;
    const T *from_;
    int k_left_;
};

// The transposed im2col matrix: k runs over output pixels. A thread keeps to one vector along n.
template <typename C> class MnMajorIm2colLoader : public MnMajorStage<C> {
  public:
    __device__ MnMajorIm2colLoader(const wg_mma_params &params, const wg_matrix &matrix,
                                   TileOrigin at)
        : params_(params), matrix_(matrix),
          tap_(Tap::of(params, at.row / C::per_vector + this->own_vector())),
          k_(at.step * this->step_k + this->own_k()) {}

    __device__ void copy(uint32_t stage, int i) const {
        const wg_im2col &window = params_.matmul.window;
        const int k = i * this->k_per_copy;
        Pixel::of(window, k_ + k)
            .template copy<typename C::Element>(this->target(stage, k), window, matrix_, tap_,
                                                k_ + k < params_.matmul.k);
    }
    __device__ void advance() {
        k_ += this->step_k;
    }

  private:
    const wg_mma_params &params_;
    const wg_matrix &matrix_;
    Tap tap_;
    int k_;
};

} // namespace wg::ampere
