// Loaders that feed NCHW images to the sm_80 GEMM's main loop, a `Unit` a copy.
#pragma once

#include "kernels/conv/planar/params.h"
#include "kernels/gemm/sm80/loader.cuh"

namespace wg::planar {

using ampere::Source;

// One window of the im2col matrix, with its neighbours if a unit holds several.
template <typename T, typename Unit, bool Gathers> class Window {
  public:
    __device__ Window(const wg_planes &planes, const void *data, int index)
        : planes_(planes), data_(static_cast<const T *>(data)) {
        move_to(index);
    }

    __device__ void move_to(int index) {
        const auto [image, pixel] = wg_divide(index, planes_.pixels);
        lines_ = index < planes_.windows ? planes_.lines : 0;
        int offset = pixel;
        if constexpr (Gathers) {
            const wg_im2col &window = planes_.window;
            const auto [row, column] = wg_divide(pixel, window.q);
            top_ = row * window.stride_h - window.pad_h;
            left_ = column * window.stride_w - window.pad_w;
            offset = top_ * window.w + left_;
        }
        corner_ = data_ + int64_t{image} * planes_.image + offset;
    }

    __device__ Source<Unit> find(int line) const {
        if constexpr (Gathers) {
            const wg_im2col &window = planes_.window;
            const auto [channel, tap] = wg_divide(line, planes_.taps);
            const auto [r, s] = wg_divide(tap, planes_.s);
            const int down = r * window.dil_h;
            const int right = s * window.dil_w;
            return {at(static_cast<unsigned>(channel) * planes_.plane + down * window.w + right),
                    line < lines_ && wg_in_range(top_ + down, window.h) &&
                        wg_in_range(left_ + right, window.w)};
        } else {
            return {at(static_cast<unsigned>(line) * planes_.plane), line < lines_};
        }
    }

  private:
    __device__ const Unit *at(unsigned offset) const {
        return reinterpret_cast<const Unit *>(corner_ + offset);
    }

    const wg_planes &planes_;
    const T *data_, *corner_ = nullptr;
    int lines_ = 0, top_ = 0, left_ = 0;
};

// Windows run along n, and a thread keeps to one.
template <typename C, typename Unit, bool Gathers>
class WindowColumns : public ampere::MnMajorStage<C> {
    using T = typename C::Element;
    using Stage = ampere::MnMajorStage<C>;
    static constexpr int per_unit = C::per_vector * sizeof(Unit) / WG_VECTOR_BYTES;
    static constexpr int units = C::rows / per_unit;
    static constexpr int lines_at_once = C::threads / units;

    __device__ static int own_line() {
        return lines_at_once == 1 ? 0 : static_cast<int>(threadIdx.x) / units;
    }
    __device__ static int own_unit() {
        return static_cast<int>(threadIdx.x) % units;
    }

    Window<T, Unit, Gathers> window_;
    int line_ = own_line();

  public:
    static constexpr int copies = Stage::step_k / lines_at_once;

    __device__ WindowColumns(const wg_planes &planes, const void *data, int first_window)
        : window_(planes, data, first_window + own_unit() * per_unit) {}

    __device__ static uint32_t target(uint32_t stage, int copy) {
        const int byte = own_unit() * int{sizeof(Unit)};
        return stage + Stage::place(own_line() + copy * lines_at_once, byte / WG_VECTOR_BYTES) +
               byte % WG_VECTOR_BYTES;
    }
    __device__ Source<Unit> source(int copy) const {
        return window_.find(line_ + copy * lines_at_once);
    }
    __device__ void advance() {
        line_ += Stage::step_k;
    }
};

// Windows run along k, and a thread keeps to its lines.
template <typename C, typename Unit, bool Gathers>
class WindowSteps : public ampere::KMajorStage<C> {
    using T = typename C::Element;
    static constexpr int step_k = C::step_bytes / sizeof(T);
    static constexpr int per_unit = C::per_vector * sizeof(Unit) / WG_VECTOR_BYTES;
    static constexpr int units = step_k / per_unit;
    static constexpr int lines_at_once = C::threads / units;
    static_assert(lines_at_once % 8 == 0, "the swizzle's period");

    __device__ static int own_line() {
        return static_cast<int>(threadIdx.x) / units;
    }
    __device__ static int own_unit() {
        return static_cast<int>(threadIdx.x) % units;
    }

    int line_, index_;
    Window<T, Unit, Gathers> window_;

  public:
    static constexpr int copies = C::rows / lines_at_once;

    __device__ WindowSteps(const wg_planes &planes, const void *data, ampere::TileOrigin at)
        : line_(at.row + own_line()), index_(at.step * step_k + own_unit() * per_unit),
          window_(planes, data, index_) {}

    __device__ static uint32_t target(uint32_t stage, int copy) {
        const int byte = own_unit() * int{sizeof(Unit)};
        return stage + ampere::KMajorStage<C>::place(own_line(), byte / WG_VECTOR_BYTES) +
               byte % WG_VECTOR_BYTES + copy * lines_at_once * C::step_bytes;
    }
    __device__ Source<Unit> source(int copy) const {
        return window_.find(line_ + copy * lines_at_once);
    }
    __device__ void advance() {
        index_ += step_k;
        window_.move_to(index_);
    }
};

} // namespace wg::planar
