// The epilogue for accumulators that are staged unconverted: wide output types, int8, and whatever
// the packed 16-bit subtiles cannot do.
//
// A subtile is finished in passes of a few rows. Each pass's bias and residual are loaded during
// the pass before, since a warp has too few neighbours to hide a load's latency.
#pragma once

#include "kernels/arch/prefetch.cuh"
#include "kernels/common/fragment_store.cuh"

namespace wg {

constexpr int raw_columns = WG_RAW_COLUMNS;

template <typename Acc> struct alignas(2 * sizeof(Acc)) Pair { Acc first, second; };

template <typename Acc> constexpr int raw_row_bytes = raw_columns *static_cast<int>(sizeof(Acc));

// Where the lane's i-th pair of accumulators lies in a staged subtile.
template <typename Acc>
__device__ __forceinline__ Pair<Acc> &staged_pair(uint32_t slot, int i, int lane) {
    const int row = lane / 4 + 8 * (i % 2);
    const int column = 8 * (i / 2) + 2 * (lane % 4);
    return shared_at<Pair<Acc>>(slot + swizzled<raw_row_bytes<Acc>>(row, column * sizeof(Acc)));
}

template <typename Acc>
__device__ __forceinline__ void stage_raw(uint32_t slot, const Acc *acc, int columns) {
    const int lane = read_laneid();
#pragma unroll
    for (int i = 0; i < raw_columns / 4; i++) {
        if (8 * (i / 2) < columns) {
            staged_pair<Acc>(slot, i, lane) = {acc[ptrdiff_t{2} * i], acc[2 * i + 1]};
        }
    }
}

// A pass over `Rows` rows of a staged subtile, a column a lane: any alignment and epilogue, and any
// output type but int8.
template <typename Acc, int Rows> class ColumnPass {
  public:
    static constexpr int rows = Rows;

    // `at` is the pass's corner, and `width` what is left of the atom from there.
    __device__ __forceinline__ void load(const wg_output &out, OutputCoord at, int width) {
        const Lane lane(out, at, width);
        if (is_narrow(out)) {
            load_bits<uint16_t>(out, lane);
        } else {
            load_bits<Acc>(out, lane);
        }
    }

    __device__ __forceinline__ void store(uint32_t slot, int first_row, const wg_output &out,
                                          OutputCoord at, int width) {
        const Lane lane(out, at, width);
        const auto staged = [&](int row) -> Acc & {
            return shared_at<Acc>(
                slot + swizzled<raw_row_bytes<Acc>>(first_row + row, lane.index * sizeof(Acc)));
        };
        widen_inputs(out);
        Acc values[Rows];
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            values[i] = staged(i) + bias_;
        }
        apply(out, values);
        if (out.scattered) {
#pragma unroll
            for (int i = 0; i < Rows; i++) {
                staged(i) = values[i];
            }
            const int64_t own = at.moved(lane.index % Rows, 0).any_offset(out);
#pragma unroll 1
            for (int i = 0; i < Rows; i++) {
                const int64_t row = __shfl_sync(full_mask, own, i);
                if (i < lane.rows) {
                    store_as(out.data, row + lane.index, out.type, staged(i));
                }
            }
        } else if (is_narrow(out)) {
            store_narrow(out, lane, values);
        } else {
            store_column(out, lane, values);
        }
    }

  private:
    static constexpr bool is_float = std::is_same_v<Acc, float>;

    struct Lane {
        int index = read_laneid();
        int column;
        bool inside;
        int rows; // that it stores
        int64_t offset;

        __device__ Lane(const wg_output &out, OutputCoord at, int width)
            : column(at.column + index), inside(index < width && column < out.columns) {
            const int swiglu = out.epilogue == WG_EPILOGUE_SWIGLU ? 1 : 0;
            rows = inside && (index & swiglu) == 0 ? out.rows - at.row : 0;
            offset = OutputCoord{at.matrix, at.row, column >> swiglu}.offset(out);
        }
    };

    __device__ static bool is_narrow(const wg_output &out) {
        return is_float && (out.type == WG_BF16 || out.type == WG_FP16);
    }

    // With a 32-bit pitch, an address is one instruction.
    template <typename T> __device__ static T &in_row(T *top, const wg_output &out, int row) {
        return top[uint64_t{static_cast<uint32_t>(out.pitch)} * row];
    }

    // 16-bit values are kept as their bits, since converting would wait for the load.
    template <typename T> __device__ static Acc as_bits(T value) {
        if constexpr (is_float && sizeof(T) == 2) {
            return __uint_as_float(value);
        } else {
            return value;
        }
    }

    template <typename T>
    __device__ __forceinline__ void load_bits(const wg_output &out, const Lane &lane) {
        const bool has_bias = lane.inside && out.epilogue != WG_EPILOGUE_NONE;
        bias_ = as_bits<T>(has_bias ? static_cast<const T *>(out.bias)[lane.column] : T(0));
        if (out.residual_mode != WG_RESIDUAL_NONE) {
            const T *top = static_cast<const T *>(out.residual) + lane.offset;
#pragma unroll
            for (int i = 0; i < Rows; i++) {
                residual_[i] = as_bits<T>(i < lane.rows ? in_row(top, out, i) : T(0));
            }
        }
    }

    __device__ __forceinline__ void widen_inputs(const wg_output &out) {
        if constexpr (is_float) {
            if (is_narrow(out)) {
                bias_ = widen(static_cast<uint16_t>(__float_as_uint(bias_)), out.type);
#pragma unroll
                for (float &value : residual_) {
                    value = widen(static_cast<uint16_t>(__float_as_uint(value)), out.type);
                }
            }
        }
    }

    __device__ __forceinline__ void add_residual_if(bool adds, Acc (&values)[Rows]) const {
        if (adds) {
#pragma unroll
            for (int i = 0; i < Rows; i++) {
                values[i] += residual_[i];
            }
        }
    }

    __device__ __forceinline__ void apply(const wg_output &out, Acc (&values)[Rows]) const {
        add_residual_if(out.residual_mode == WG_RESIDUAL_BEFORE, values);
        if (!std::is_integral_v<Acc> && out.epilogue == WG_EPILOGUE_SWIGLU) {
#pragma unroll
            for (Acc &value : values) {
                value = activate(WG_EPILOGUE_SILU, value) * __shfl_down_sync(full_mask, value, 1);
            }
        } else if constexpr (is_float) {
            activate_all<float>(out.epilogue, values);
        } else {
#pragma unroll
            for (Acc &value : values) {
                value = activate(out.epilogue, value);
            }
        }
        add_residual_if(out.residual_mode == WG_RESIDUAL_AFTER, values);
    }

    template <typename T>
    __device__ __forceinline__ static void store_column(const wg_output &out, const Lane &lane,
                                                        const T (&values)[Rows]) {
        T *top = static_cast<T *>(out.data) + lane.offset;
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            if (i < lane.rows) {
                in_row(top, out, i) = values[i];
            }
        }
    }

    __device__ __forceinline__ static void store_narrow(const wg_output &out, const Lane &lane,
                                                        const Acc (&values)[Rows]) {
        if constexpr (is_float) {
            uint16_t bits[Rows];
#pragma unroll
            for (int i = 0; i < Rows; i += 2) {
                const uint32_t pair = pack_pair(out.type, values[i], values[i + 1]);
                bits[i] = static_cast<uint16_t>(pair);
                bits[i + 1] = static_cast<uint16_t>(pair >> 16);
            }
            store_column(out, lane, bits);
        }
    }

    Acc bias_ = 0;
    Acc residual_[Rows] = {};
};

// A vector of int8, of which `count` elements exist.
struct Bytes {
    uint32_t words[4] = {};

    __device__ static bool is_whole(const int8_t *at, int count) {
        return count >= WG_VECTOR_BYTES && reinterpret_cast<uintptr_t>(at) % WG_VECTOR_BYTES == 0;
    }
    __device__ __forceinline__ void load(const int8_t *from, int count) {
        if (is_whole(from, count)) {
            const uint4 all = *reinterpret_cast<const uint4 *>(from);
            *this = {{all.x, all.y, all.z, all.w}};
            return;
        }
        *this = {};
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            words[i / 4] |= (i < count ? static_cast<uint8_t>(from[i]) : 0U) << i % 4 * 8;
        }
    }
    __device__ __forceinline__ void store(int8_t *to, int count) const {
        if (is_whole(to, count)) {
            *reinterpret_cast<uint4 *>(to) = {words[0], words[1], words[2], words[3]};
            return;
        }
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            if (i < count) {
                to[i] = static_cast<int8_t>(words[i / 4] >> i % 4 * 8);
            }
        }
    }
    // The conversion instructions run at an eighth of an addition's rate. So both directions go
    // through a float from 2^23 up, whose last bits are an integer.
    __device__ __forceinline__ void add_to(float (&values)[WG_VECTOR_BYTES]) const {
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i++) {
            const uint32_t biased = words[i / 4] ^ 0x80808080U;
            values[i] +=
                __uint_as_float(__byte_perm(biased, 0x4b000000U, 0x7440 + i % 4)) - (0x1p23F + 128);
        }
    }
    // Rounds to nearest even, and saturates.
    __device__ __forceinline__ static Bytes of(const float (&values)[WG_VECTOR_BYTES]) {
        const auto round = [&](int i) {
            return __float_as_uint(min(max(values[i], -128.0F), 127.0F) + 0x1.8p23F);
        };
        const auto pair = [&](int i) { return __byte_perm(round(i), round(i + 1), 0x40); };
        Bytes bytes;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            bytes.words[i] = __byte_perm(pair(4 * i), pair(4 * i + 2), 0x5410);
        }
        return bytes;
    }
};

// A pass that requantises a whole staged subtile of int32 to int8, half a row a lane.
class Int8Pass {
  public:
    static constexpr int rows = fragment_rows;

    __device__ __forceinline__ void load(const wg_output &out, OutputCoord at, int /*width*/) {
        const OutputCoord own = of_lane(at);
        if (!own.is_inside(out)) {
            return;
        }
        const int count = out.columns - own.column;
        if (out.epilogue != WG_EPILOGUE_NONE) {
            bias_.load(static_cast<const int8_t *>(out.bias) + own.column, count);
        }
        if (out.residual_mode != WG_RESIDUAL_NONE) {
            residual_.load(static_cast<const int8_t *>(out.residual) + own.offset(out), count);
        }
    }

    __device__ __forceinline__ void store(uint32_t slot, int /*first_row*/, const wg_output &out,
                                          OutputCoord at, int /*width*/) const {
        const OutputCoord own = of_lane(at);
        if (!own.is_inside(out)) {
            return;
        }
        float values[WG_VECTOR_BYTES];
#pragma unroll
        for (int i = 0; i < WG_VECTOR_BYTES; i += 4) {
            const int4 four = shared_at<int4>(
                slot + swizzled(own.row - at.row, 4 * (own.column - at.column + i)));
            values[i] = static_cast<float>(four.x) * out.scale;
            values[i + 1] = static_cast<float>(four.y) * out.scale;
            values[i + 2] = static_cast<float>(four.z) * out.scale;
            values[i + 3] = static_cast<float>(four.w) * out.scale;
        }
        if (out.epilogue != WG_EPILOGUE_NONE) {
            bias_.add_to(values);
        }
        if (out.residual_mode == WG_RESIDUAL_BEFORE) {
            residual_.add_to(values);
        }
        activate_all<int8_t>(out.epilogue, values);
        if (out.residual_mode == WG_RESIDUAL_AFTER) {
            residual_.add_to(values);
        }
        Bytes::of(values).store(static_cast<int8_t *>(out.data) + own.offset(out),
                                out.columns - own.column);
    }

  private:
    __device__ static OutputCoord of_lane(OutputCoord at) {
        const int lane = read_laneid();
        return at.moved(lane / 2, lane % 2 * WG_VECTOR_BYTES);
    }

    Bytes bias_, residual_;
};

// The loop stays rolled, to keep the code small. Its first turn only loads.
template <typename Pass, typename Acc, int Atoms, int Count>
__device__ __forceinline__ void store_in_passes(const Acc (&acc)[Atoms][Count], uint32_t slot,
                                                const wg_output &out, OutputCoord at, int atom_rows,
                                                int width) {
    constexpr int per_atom = (2 * Count + raw_columns - 1) / raw_columns;
    constexpr int per_subtile = fragment_rows / Pass::rows;
    constexpr int passes = Atoms * per_atom * per_subtile;
    const auto column_of = [&](int pass) { return pass / per_subtile % per_atom * raw_columns; };
    const auto row_of = [&](int pass) { return pass % per_subtile * Pass::rows; };
    const auto corner_of = [&](int pass) {
        return at.moved(pass / per_subtile / per_atom * atom_rows + row_of(pass), column_of(pass));
    };
    Pass next;
#pragma unroll 1
    for (int pass = -1; pass < passes; pass++) {
        Pass current = next;
        if (pass + 1 < passes) {
            next.load(out, corner_of(pass + 1), width - column_of(pass + 1));
        }
        if (pass < 0 || !corner_of(pass).is_inside(out)) {
            continue;
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < Atoms * per_atom; i++) { // registers cannot be indexed at run time
            const int first = i % per_atom * raw_columns;
            if (i * per_subtile == pass) {
                stage_raw(slot, &acc[i / per_atom][first / 2], 2 * Count - first);
            }
        }
        __syncwarp();
        current.store(slot, row_of(pass), out, corner_of(pass), width - column_of(pass));
    }
}

// Stores a warp's accumulators in any case. Its atoms are `atom_rows` apart, and `width` columns of
// each are results.
template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ void store_generic(const Acc (&acc)[Atoms][Count], uint32_t slot,
                                              const wg_output &out, OutputCoord at, int atom_rows,
                                              int width = 2 * Count) {
    if constexpr (std::is_integral_v<Acc>) {
        static_assert(2 * Count % raw_columns == 0);
        if (out.type == WG_INT8) {
            return store_in_passes<Int8Pass>(acc, slot, out, at, atom_rows, width);
        }
    }
    // A pass takes three registers a row, beside the accumulators.
    constexpr int rows = sizeof(Acc) == 8 ? 2 : Atoms * Count <= 128 ? 16 : 4;
    store_in_passes<ColumnPass<Acc, rows>>(acc, slot, out, at, atom_rows, width);
}

// Brings the residual under a warp's atoms, each `width` columns wide, into L2.
__device__ __forceinline__ void prefetch_residual(const wg_output &out, OutputCoord at, int atoms,
                                                  int atom_rows, int width) {
    constexpr int fetched_bytes = 64;
    const int lane = read_laneid();
    const int size = out.type == WG_INT8 ? 1 : out.type == WG_BF16 || out.type == WG_FP16 ? 2 : 4;
    const int swiglu = out.epilogue == WG_EPILOGUE_SWIGLU ? 1 : 0;
    const int bytes = (min(width, out.columns - at.column) >> swiglu) * size;
    OutputCoord row = {at.matrix, at.row + lane / 2, at.column >> swiglu};
#pragma unroll 1
    for (int atom = 0; atom < atoms && row.row < out.rows; atom++, row.row += atom_rows) {
        const char *first = static_cast<const char *>(out.residual) + row.offset(out) * size;
#pragma unroll 1
        for (int byte = lane % 2 * fetched_bytes; byte < bytes; byte += 2 * fetched_bytes) {
            prefetch_l2(first + byte);
        }
    }
}

} // namespace wg
