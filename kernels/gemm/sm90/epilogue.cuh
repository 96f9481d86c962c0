// The epilogue of the sm_90 GEMM kernel: a consumer warp stores its accumulators, in subtiles of 64
// columns and a narrower one for the rest.
//
// A warp is alone or one of two on its scheduler, so each branch or parameter that it waits for
// costs as much as a dozen accumulators. Hence the epilogue goes over the whole tile one operation
// at a time, and waits for no load: the accumulators are initialised with the bias, and TMA
// prefetches the residual into the store buffer during the main loop.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/store_buffer.cuh"
#include "kernels/gemm/generic_epilogue.cuh"
#include "kernels/gemm/packed_epilogue.cuh"
#include "kernels/gemm/sm90/params.h"

namespace wg::hopper {

static_assert(StoreBuffer::slot_bytes == WG_HOPPER_SLOT_BYTES);

// A warp's subtiles of a tile: all the whole ones, and then each atom's narrow one.
template <int Atoms, int Width> struct Subtiles {
    static constexpr int across = Width / packed_columns;
    static constexpr int whole = Atoms * across;
    static constexpr int count = whole + (Width % packed_columns == 0 ? 0 : Atoms);

    __host__ __device__ static constexpr int atom(int subtile) {
        return subtile < whole ? subtile / (across > 0 ? across : 1) : subtile - whole;
    }
    __host__ __device__ static constexpr int column(int subtile) {
        return (subtile < whole ? subtile - atom(subtile) * across : across) * packed_columns;
    }
    __host__ __device__ static constexpr int columns(int subtile) {
        return subtile < whole ? packed_columns : Width % packed_columns;
    }
};

// Serves one tile: perhaps init_with_bias, then begin, wait_residual, and perhaps write.
template <typename Acc, int Atoms, int Width> class Epilogue {
  public:
    using Accumulators = Acc[Atoms][Width / 2];

    __device__ Epilogue(const wg_hopper_params &params, const wg_hopper_maps &maps,
                        uint32_t store_buffer, Mbarrier residual)
        : params_(params), out_(params.out), maps_(maps), store_buffer_(store_buffer),
          residual_(residual) {}

    __device__ bool has_bias() const {
        return has(WG_EPI_BIAS);
    }

    // Sets the accumulators to the bias. `at` is the first atom's corner.
    __device__ __forceinline__ void init_with_bias(Accumulators &acc, OutputCoord at) const {
        if constexpr (packs) {
            pdl_wait();
            if (has(WG_EPI_TRANSPOSED)) {
                bias_by_row(acc, at);
            } else {
                has(WG_EPI_BF16) ? bias_by_column<bf16>(acc, at) : bias_by_column<fp16>(acc, at);
            }
        }
    }

    __device__ bool loads_residual() const {
        return has(WG_EPI_RESIDUAL);
    }

    __device__ __forceinline__ void begin(OutputCoord at) {
        at_ = at;
        is_inside_ = at.is_inside(out_);
        pdl_wait();
        if (has(WG_EPI_RESIDUAL) && lane_index() == 0) {
            StoreBuffer::wait_all();
            residual_.arrive_expect_tx(Atoms * fragment_rows * Width * int{sizeof(uint16_t)});
#pragma unroll
            for (int i = 0; i < subtiles; i++) {
                tma_load(store_buffer_.slot(i), map_of(WG_RESIDUAL_MAPS, i),
                         has(WG_EPI_TRANSPOSED) ? box_of<true>(i) : box_of<false>(i), residual_);
            }
        }
        if (!has(WG_EPI_RESIDUAL) && out_.residual_mode != WG_RESIDUAL_NONE) {
            prefetch_residual(out_, at, Atoms, WG_WGMMA_ROWS, Width);
        }
        __syncwarp();
    }

    // `parity` is that of the warp's earlier tiles.
    __device__ __forceinline__ void wait_residual(int parity) const {
        if (has(WG_EPI_RESIDUAL)) {
            residual_.wait(parity);
        }
    }

    // Whether subtiles have to wait for each other's slots.
    __device__ bool shares_slots() const {
        return has(WG_EPI_BY_TMA) && slots_ != 0;
    }

    // Takes a slot for each subtile from `room`, which the warpgroup has to itself.
    __device__ void move_to(uint32_t room, int warp) {
        store_buffer_ = StoreBuffer(room + warp * subtiles * StoreBuffer::slot_bytes);
        slots_ = 0;
    }

    __device__ bool is_inside() const {
        return is_inside_;
    }

    __device__ __forceinline__ void write(Accumulators &acc) const {
        if constexpr (packs) {
            if (wg_packs_output(&params_)) {
                if (has(WG_EPI_ACTIVATION | WG_EPI_RESIDUAL)) {
                    apply_activation_and_residual(acc);
                }
                has(WG_EPI_BF16) ? write_packed<bf16>(acc) : write_packed<fp16>(acc);
                return;
            }
        }
        if constexpr (Width % raw_columns == 0) {
            if (params_.store == WG_STORE_VECTORS) {
                write_raw(acc);
                return;
            }
        }
        store_generic(acc, store_buffer_.slot(0), out_, at_, WG_WGMMA_ROWS);
    }

  private:
    using Layout = Subtiles<Atoms, Width>;
    static constexpr bool packs = std::is_same_v<Acc, float>;
    static constexpr int subtiles = Layout::count;

    __device__ bool has(int bits) const {
        return packs && (params_.epilogue_flags & bits) != 0;
    }
    __device__ static Acc *acc_of(Accumulators &acc, int subtile) {
        return &acc[Layout::atom(subtile)][Layout::column(subtile) / 2];
    }
    __device__ OutputCoord corner_of(int subtile) const {
        return at_.moved(Layout::atom(subtile) * WG_WGMMA_ROWS, Layout::column(subtile));
    }
    template <bool Transposed> __device__ TmaCoord box_of(int subtile) const {
        const OutputCoord at = corner_of(subtile);
        return {Transposed ? at.row : at.column, Transposed ? at.column : at.row, at.matrix};
    }
    __device__ const wg_tensor_map &map_of(int pair, int subtile) const {
        return maps_.at[pair + (subtile < Layout::whole ? 0 : 1)];
    }

    // After a plain assignment, ptxas would serialise the wgmmas.
    __device__ __forceinline__ static void overwrite(float &acc, float value) {
        asm volatile("mov.f32 %0, %1;" : "+f"(acc) : "f"(value));
    }

    template <typename T>
    __device__ __forceinline__ void bias_by_column(Accumulators &acc, OutputCoord at) const {
        constexpr int groups = packed_columns / 8;
        uint32_t biases[(Width + packed_columns - 1) / packed_columns];
#pragma unroll
        for (int i = 0; i * packed_columns < Width; i++) {
            biases[i] = load_biases(out_.bias, at.column + i * packed_columns, out_.columns);
        }
        const int lane = read_laneid();
#pragma unroll
        for (int j = 0; j < Width / 8; j++) {
            const float2 bias = biases_of_group<T>(biases[j / groups], j % groups, lane);
#pragma unroll
            for (int i = 0; i < 4 * Atoms; i++) {
                overwrite(acc[i / 4][4 * j + i % 4], i % 2 == 0 ? bias.x : bias.y);
            }
        }
    }

    __device__ __forceinline__ void bias_by_row(Accumulators &acc, OutputCoord at) const {
        const int first = at.row + read_laneid() / 4;
        uint16_t biases[2 * Atoms];
#pragma unroll
        for (int i = 0; i < 2 * Atoms; i++) {
            const int row = first + i / 2 * WG_WGMMA_ROWS + i % 2 * 8;
            biases[i] = static_cast<const uint16_t *>(out_.bias)[min(row, out_.rows - 1)];
        }
#pragma unroll
        for (int i = 0; i < 2 * Atoms; i++) {
            const float bias = widen(biases[i], has(WG_EPI_BF16) ? WG_BF16 : WG_FP16);
#pragma unroll
            for (int j = i % 2 * 2; j < Width / 2; j += 4) {
                overwrite(acc[i / 2][j], bias);
                overwrite(acc[i / 2][j + 1], bias);
            }
        }
    }

    // The loop is there so that one copy of the code adds a residual, before or after.
    __device__ __forceinline__ void apply_activation_and_residual(Accumulators &acc) const {
#pragma unroll 1
        for (int when = WG_EPI_RESIDUAL_BEFORE;; when = WG_EPI_RESIDUAL_AFTER) {
            if (has(when)) {
                has(WG_EPI_BF16) ? add_residual<bf16>(acc) : add_residual<fp16>(acc);
            }
            if (when == WG_EPI_RESIDUAL_AFTER) {
                return;
            }
            if (has(WG_EPI_ACTIVATION)) {
                activate_all<fp16>(out_.epilogue,
                                   reinterpret_cast<float(&)[Atoms * Width / 2]>(acc));
            }
            if (!has(WG_EPI_RESIDUAL_AFTER)) {
                return;
            }
        }
    }

    template <typename T> __device__ __forceinline__ void add_residual(Accumulators &acc) const {
        has(WG_EPI_TRANSPOSED) ? add_boxes<T, true>(acc) : add_boxes<T, false>(acc);
    }

    template <typename T, bool Transposed>
    __device__ __forceinline__ void add_boxes(Accumulators &acc) const {
        const int lane = read_laneid();
#pragma unroll
        for (int i = 0; i < subtiles; i++) {
            PackedSubtile residual;
            residual.from_box<Transposed>(store_buffer_.slot(i), Layout::columns(i), lane);
            add_subtile<T>(acc_of(acc, i), residual, Layout::columns(i));
        }
        fence_operands(acc);
    }

    template <typename T> __device__ __forceinline__ void write_packed(Accumulators &acc) const {
        if (!has(WG_EPI_TRANSPOSED | WG_EPI_BY_LANES | WG_EPI_SWIGLU)) {
            write_boxes<T, false>(acc);
        } else if (has(WG_EPI_TRANSPOSED)) {
            write_boxes<T, true>(acc);
        } else if (has(WG_EPI_BY_LANES)) {
            write_by_lanes<T>(acc);
        } else if constexpr (Width % WG_SWIGLU_COLUMNS == 0) {
            write_swiglu<T>(acc);
        }
    }

    // Returns the slot of a subtile, once it is free. A tile's subtiles come in order.
    __device__ __forceinline__ uint32_t acquire(int subtile) const {
        if (subtile == 0 || slots_ == WG_EPI_ONE_SLOT) {
            tma_store_wait<0>();
        } else if (subtile >= StoreBuffer::slots && slots_ == WG_EPI_TWO_SLOTS) {
            tma_store_wait<StoreBuffer::slots - 1>();
        }
        __syncwarp();
        const int index = slots_ == WG_EPI_TWO_SLOTS ? subtile % StoreBuffer::slots : subtile;
        return store_buffer_.slot(slots_ == WG_EPI_ONE_SLOT ? 0 : index);
    }

    // TMA drops whatever lies outside the output.
    template <typename T, bool Transposed>
    __device__ __forceinline__ void write_boxes(Accumulators &acc) const {
        const int lane = read_laneid();
#pragma unroll
        for (int i = 0; i < subtiles; i++) {
            PackedSubtile packed;
            packed.pack<T>(acc_of(acc, i), Layout::columns(i));
            const uint32_t slot = acquire(i);
            packed.to_box<Transposed>(slot, Layout::columns(i), lane);
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), box_of<Transposed>(i));
        }
    }

    template <typename T> __device__ __forceinline__ void write_swiglu(Accumulators &acc) const {
#pragma unroll
        for (int i = 0; i < subtiles; i++) {
            const uint32_t slot = acquire(i);
            const OutputCoord at = corner_of(i);
            stage_swiglu<T>(slot, acc_of(acc, i), Layout::columns(i));
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), {at.column / 2, at.row, at.matrix});
        }
    }

    // The loop stays rolled, since these stores take many instructions.
    template <typename T> __device__ __forceinline__ void write_by_lanes(Accumulators &acc) const {
        const uint32_t slot = store_buffer_.slot(0);
#pragma unroll 1
        for (int subtile = 0; subtile < subtiles; subtile++) {
            const OutputCoord at = corner_of(subtile);
            if (!at.is_inside(out_)) {
                continue;
            }
            __syncwarp();
            stage_one<T, 0>(acc, subtile, slot);
            __syncwarp();
            out_.scattered ? store_vectors(slot, out_, at, Layout::columns(subtile))
                           : store_shifted(slot, out_, at, Layout::columns(subtile));
        }
    }

    // Registers cannot be indexed at run time.
    template <typename T, int Subtile>
    __device__ __forceinline__ static void stage_one(Accumulators &acc, int subtile,
                                                     uint32_t slot) {
        if constexpr (Subtile + 1 < subtiles) {
            if (subtile != Subtile) {
                return stage_one<T, Subtile + 1>(acc, subtile, slot);
            }
        }
        PackedSubtile packed = {};
        packed.pack<T>(acc_of(acc, Subtile), Layout::columns(Subtile));
        packed.stage(slot);
    }

    __device__ __forceinline__ void write_raw(const Accumulators &acc) const {
        constexpr int across = Width / raw_columns;
#pragma unroll
        for (int i = 0; i < Atoms * across; i++) {
            const int column = i % across * raw_columns;
            const OutputCoord at = at_.moved(i / across * WG_WGMMA_ROWS, column);
            const uint32_t slot = acquire(i);
            stage_raw(slot, &acc[i / across][column / 2], raw_columns);
            StoreBuffer::store(slot, maps_.at[WG_OUT_MAPS], {at.column, at.row, at.matrix});
        }
    }

    const wg_hopper_params &params_;
    const wg_output &out_;
    const wg_hopper_maps &maps_;
    StoreBuffer store_buffer_;
    Mbarrier residual_;
    int slots_ = params_.epilogue_flags & (WG_EPI_ONE_SLOT | WG_EPI_TWO_SLOTS);
    OutputCoord at_ = {};
    bool is_inside_ = false;
};

} // namespace wg::hopper
