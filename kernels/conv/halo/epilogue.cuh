// The halo kernel's epilogue. A warp finishes 16 pixels at a time in its registers, and passes 128
// bytes of each through shared memory, so that it stores whole lines. It shares its scheduler with
// few other warps, so a branch costs as much as a dozen elements, and there are few of them.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/epilogue.cuh"
#include "kernels/common/int8.cuh"
#include "kernels/conv/halo/scheduler.cuh"

namespace wg::halo {

struct Outputs {
    void *data;
    const void *bias, *residual;
    wg_epilogue epilogue;
    wg_residual residual_mode;
};

template <typename Acc, int MTiles, int Width> class Epilogue {
  public:
    using Accumulators = Acc[MTiles][Width / 2];

    // `warp` counts through both consumers.
    __device__ Epilogue(const Params &params, const Outputs &out, const Tile &tile, int warp)
        : params_(params), out_(out), lane_(read_laneid()),
          buffer_(dynamic_shared_memory() + WG_HALO_BARRIER_BYTES + warp * WG_HALO_EPILOGUE_BYTES),
          first_(tile.group * params.group_channels + tile.n_tile * Width),
          count_(params.group_channels - tile.n_tile * Width) {
#pragma unroll
        for (int m = 0; m < MTiles; m += 2) {
            pixels_[m / 2] = pixel_of(tile, (m + lane_ / rows) * WG_HALO_MMA_ROWS +
                                                warp % 4 * rows + lane_ % rows);
        }
    }

    // Destroys the accumulators.
    __device__ __forceinline__ void store(Accumulators &acc) const {
        if constexpr (std::is_integral_v<Acc>) {
            store_as<int8_t>(acc);
        } else if (params_.type == WG_FP16) {
            store_as<fp16>(acc);
        } else if (params_.type == WG_BF16) {
            store_as<bf16>(acc);
        } else {
            store_as<float>(acc);
        }
    }

  private:
    static constexpr int rows = 16, line_bytes = 128, vector_bytes = 16;
    static_assert(rows * line_bytes == WG_HALO_EPILOGUE_BYTES && MTiles <= 4);

    // Element 4j + 2i + e is in row lane / 4 + 8i and column 8j + 2 (lane % 4) + e.
    using Fragment = float[Width / 2];

    // The output pixel of a row of the tile, or -1.
    __device__ int pixel_of(const Tile &tile, int row) const {
        const Params &params = params_;
        const auto [line, dx] = wg_divide(row, params.line_rows);
        const auto [dn, dy] = wg_divide(line, params.patch_rows);
        const auto [phase_h, phase_w] = wg_divide(tile.first_sub_filter, params.phases_w);
        const int image = tile.image + dn;
        const int y = (tile.row + dy) * (params.is_dgrad ? params.dim_h.phases : 1) + phase_h;
        const int x = (tile.column + dx) * (params.is_dgrad ? params.dim_w.phases : 1) + phase_w;
        const bool exists = dx < params.tile_columns && dy < params.tile_rows &&
                            dn < params.tile_images && image < params.batch &&
                            y < params.dim_h.outputs && x < params.dim_w.outputs;
        return exists ? (image * params.dim_h.outputs + y) * params.dim_w.outputs + x : -1;
    }

    __device__ int pixel_at(int m, int row) const {
        return __shfl_sync(full_mask, m < 2 ? pixels_[0] : pixels_[(MTiles - 1) / 2],
                           m % 2 * rows + row);
    }

    __device__ int64_t index_of(int pixel, int column) const {
        return int64_t{pixel} * params_.channels + (first_ + column);
    }

    // Swizzled so that neither 8-byte nor 16-byte accesses meet a bank conflict.
    __device__ uint32_t staged(int row, int byte) const {
        return buffer_ + row * line_bytes + (byte ^ (row % 4 * 2 + row / 4 % 2) * vector_bytes);
    }

    // Registers cannot be indexed, so the loop takes the first M tile and moves the others up.
    template <typename T> __device__ __forceinline__ void store_as(Accumulators &acc) const {
#pragma unroll 1
        for (int m = 0; m < MTiles; m++) {
            Fragment values;
#pragma unroll
            for (int i = 0; i < Width / 2; i++) {
                values[i] = std::is_integral_v<Acc> ? static_cast<float>(acc[0][i]) * params_.scale
                                                    : static_cast<float>(acc[0][i]);
            }
            if (out_.epilogue != WG_EPILOGUE_NONE || out_.residual_mode != WG_RESIDUAL_NONE) {
                finish<T>(values, m);
            }
            write<T>(values, m);
#pragma unroll
            for (int i = 0; i < (MTiles - 1) * Width / 2; i++) {
                acc[i / (Width / 2)][i % (Width / 2)] = acc[i / (Width / 2) + 1][i % (Width / 2)];
            }
        }
    }

    // Adds the lane's columns of one row of an array to its upper or lower row, or to both.
    template <bool Upper, bool Lower, typename T>
    __device__ __forceinline__ void add(Fragment &values, const T *row, int count) const {
#pragma unroll
        for (int i = 0; i < Width / 4; i++) {
            const int column = i / 2 * 8 + i % 2;
            const float value = static_cast<float>(column < count ? row[column] : T{});
            values[i / 2 * 4 + i % 2] += Upper ? value : -0.0F;
            values[i / 2 * 4 + i % 2 + 2] += Lower ? value : -0.0F;
        }
    }

    // The loop lets one copy of the code add a residual, before the activation or after it.
    template <typename T> __device__ __forceinline__ void finish(Fragment &values, int m) const {
        const int column = lane_ % 4 * 2;
#pragma unroll 1
        for (wg_residual when = WG_RESIDUAL_BEFORE;; when = WG_RESIDUAL_AFTER) {
            if (out_.residual_mode == when) {
                const T *const residual = static_cast<const T *>(out_.residual);
                const int upper = pixel_at(m, lane_ / 4);
                const int lower = pixel_at(m, lane_ / 4 + 8);
                add<true, false>(values, residual + index_of(upper, column),
                                 upper < 0 ? 0 : count_ - column);
                add<false, true>(values, residual + index_of(lower, column),
                                 lower < 0 ? 0 : count_ - column);
            }
            if (when == WG_RESIDUAL_BEFORE && out_.epilogue != WG_EPILOGUE_NONE) {
                add<true, true>(values, static_cast<const T *>(out_.bias) + first_ + column,
                                count_ - column);
                activate_all<T>(out_.epilogue, values);
            }
            if (when == WG_RESIDUAL_AFTER || out_.residual_mode != WG_RESIDUAL_AFTER) {
                return;
            }
        }
    }

    // Stages 16 columns, at that byte of each row.
    template <typename T>
    __device__ __forceinline__ void stage(const float *values, int byte) const {
        if constexpr (sizeof(T) == 2) {
            const uint32_t pairs[] = {
                pack_pair<T>(values[0], values[1]), pack_pair<T>(values[2], values[3]),
                pack_pair<T>(values[4], values[5]), pack_pair<T>(values[6], values[7])};
            stmatrix_x4<false>(staged(lane_ % rows, byte + lane_ / rows * vector_bytes), pairs);
        } else {
#pragma unroll
            for (int i = 0; i < 8; i += 2) {
                const uint32_t to = staged(lane_ / 4 + i % 4 * 4,
                                           byte + (i / 4 * 8 + lane_ % 4 * 2) * int{sizeof(T)});
                if constexpr (sizeof(T) == 1) {
                    shared_at<uint16_t>(to) = pack_int8(values[i], values[i + 1]);
                } else {
                    shared_at<float2>(to) = {values[i], values[i + 1]};
                }
            }
        }
    }

    template <typename T>
    __device__ __forceinline__ void write(const Fragment &values, int m) const {
        constexpr int size = sizeof(T);
        constexpr int line_lanes = line_bytes / vector_bytes;
        constexpr int passes = rows * line_lanes / warp_size;
        T *const out = static_cast<T *>(out_.data);
        const int byte = lane_ % line_lanes * vector_bytes;
        const int count = min(count_, Width);
        const bool vectorized = params_.group_channels % (vector_bytes / size) == 0;
        int pixels[passes];
#pragma unroll
        for (int i = 0; i < passes; i++) {
            pixels[i] =
                pixel_at(m, vectorized ? i * (rows / passes) + lane_ / line_lanes : lane_ % rows);
        }
#pragma unroll
        for (int first = 0; first < Width; first += line_bytes / size) {
            __syncwarp();
#pragma unroll
            for (int i = 0; i < line_bytes / size && first + i < Width; i += 16) {
                stage<T>(&values[(first + i) / 2], i * size);
            }
            __syncwarp();
            if (vectorized) {
                uint4 vectors[passes];
#pragma unroll
                for (int i = 0; i < passes; i++) {
                    vectors[i] =
                        shared_at<uint4>(staged(i * (rows / passes) + lane_ / line_lanes, byte));
                }
#pragma unroll
                for (int i = 0; i < passes; i++) {
                    st_global_if(out + index_of(pixels[i], byte / size) + first, vectors[i],
                                 pixels[i] >= 0 && first + byte / size < count);
                }
                continue;
            }
            const int end = pixels[0] < 0 ? 0 : min(count - first, line_bytes / size);
#pragma unroll 1
            for (int i = lane_ / rows; i < end; i += warp_size / rows) {
                out[index_of(pixels[0], first + i)] = shared_at<T>(staged(lane_ % rows, i * size));
            }
        }
    }

    // Predicated, where the compiler would branch around the store and its address.
    __device__ static void st_global_if(void *to, uint4 vector, bool stores) {
        asm volatile("{\n.reg .pred stores;\nsetp.ne.b32 stores, %5, 0;\n"
                     "@stores st.global.v4.b32 [%0], {%1, %2, %3, %4};\n}" ::"l"(to),
                     "r"(vector.x), "r"(vector.y), "r"(vector.z), "r"(vector.w), "r"(int{stores})
                     : "memory");
    }

    const Params &params_;
    const Outputs &out_;
    int lane_;
    uint32_t buffer_;
    int first_, count_; // the tile's first output channel, and how many its group has from there
    int pixels_[(MTiles + 1) / 2]; // each half warp has the 16 of one M tile
};

} // namespace wg::halo
