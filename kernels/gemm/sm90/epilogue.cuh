// The epilogue of the Hopper tile pipeline: a consumer warp writes its slabs out, in chunks of 64
// columns and a narrower one for the rest.
//
// A warp is alone or one of two on its scheduler, so each branch or parameter that it waits for
// costs as much as a dozen accumulators. Hence the epilogue goes over the whole tile one operation
// at a time, and waits for no load: the accumulators start from the bias, and TMA puts the residual
// into the store buffer while they are multiplied.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/store_buffer.cuh"
#include "kernels/gemm/raw_chunk.cuh"
#include "kernels/gemm/slab_epilogue.cuh"
#include "kernels/gemm/sm90/params.h"

namespace wg::hopper {

static_assert(StoreBuffer::slot_bytes == WG_HOPPER_SLOT_BYTES);

// A warp's chunks of a tile: all the whole ones, and then each slab's narrow one.
template <int Slabs, int Width> struct Chunks {
    static constexpr int across = Width / packed_columns;
    static constexpr int whole = Slabs * across;
    static constexpr int count = whole + (Width % packed_columns == 0 ? 0 : Slabs);

    __host__ __device__ static constexpr int slab(int chunk) {
        return chunk < whole ? chunk / (across > 0 ? across : 1) : chunk - whole;
    }
    __host__ __device__ static constexpr int column(int chunk) {
        return (chunk < whole ? chunk - slab(chunk) * across : across) * packed_columns;
    }
    __host__ __device__ static constexpr int columns(int chunk) {
        return chunk < whole ? packed_columns : Width % packed_columns;
    }
};

// Serves one tile: perhaps seed, then begin, await_residual, and perhaps write.
template <typename Acc, int Slabs, int Width> class Writer {
  public:
    using Accumulators = Acc[Slabs][Width / 2];

    __device__ Writer(const wg_hopper_job &job, const wg_hopper_maps &maps, uint32_t store_buffer,
                      Mbarrier residual)
        : job_(job), out_(job.out), maps_(maps), store_buffer_(store_buffer), residual_(residual) {}

    __device__ bool takes_seed() const {
        return has(WG_WRITE_BIASED);
    }

    // Sets the accumulators to the bias. `at` is the first slab's corner.
    __device__ __forceinline__ void seed(Accumulators &acc, OutputCoord at) const {
        if constexpr (packs) {
            pdl_wait();
            if (has(WG_WRITE_TRANSPOSED)) {
                seed_down(acc, at);
            } else {
                has(WG_WRITE_BF16) ? seed_across<bf16>(acc, at) : seed_across<fp16>(acc, at);
            }
        }
    }

    __device__ bool loads_residual() const {
        return has(WG_WRITE_ADDED);
    }

    __device__ __forceinline__ void begin(OutputCoord at) {
        at_ = at;
        is_inside_ = at.is_inside(out_);
        pdl_wait();
        if (has(WG_WRITE_ADDED) && lane_index() == 0) {
            StoreBuffer::wait_all();
            residual_.arrive_expect_tx(Slabs * fragment_rows * Width * int{sizeof(uint16_t)});
#pragma unroll
            for (int i = 0; i < chunks; i++) {
                tma_load(store_buffer_.slot(i), map_of(WG_RESIDUAL_MAPS, i),
                         has(WG_WRITE_TRANSPOSED) ? box_of<true>(i) : box_of<false>(i), residual_);
            }
        }
        __syncwarp();
    }

    // `parity` is that of the warp's earlier tiles.
    __device__ __forceinline__ void await_residual(int parity) const {
        if (has(WG_WRITE_ADDED)) {
            residual_.wait(parity);
        }
    }

    // Whether chunks have to wait for each other's slots.
    __device__ bool is_cramped() const {
        return has(WG_WRITE_BY_TMA) && slots_ != 0;
    }

    // Takes a slot for each chunk from `room`, which the warpgroup has to itself.
    __device__ void move_to(uint32_t room, int warp) {
        store_buffer_ = StoreBuffer(room + warp * chunks * StoreBuffer::slot_bytes);
        slots_ = 0;
    }

    __device__ bool is_inside() const {
        return is_inside_;
    }

    __device__ __forceinline__ void write(Accumulators &acc) const {
        if constexpr (packs) {
            if (wg_packs_results(&job_)) {
                if (has(WG_WRITE_ACTIVATED | WG_WRITE_ADDED)) {
                    finish(acc);
                }
                has(WG_WRITE_BF16) ? write_packed<bf16>(acc) : write_packed<fp16>(acc);
                return;
            }
        }
        if constexpr (Width % raw_columns == 0) {
            if (job_.store == WG_STORE_VECTORS) {
                write_raw(acc);
                return;
            }
        }
        store_slabs_by_element(acc, store_buffer_.slot(0), out_, at_, WG_HOPPER_SLAB_ROWS);
    }

  private:
    using Cut = Chunks<Slabs, Width>;
    static constexpr bool packs = std::is_same_v<Acc, float>;
    static constexpr int chunks = Cut::count;

    __device__ bool has(int bits) const {
        return packs && (job_.writing & bits) != 0;
    }
    __device__ static Acc *sums_of(Accumulators &acc, int chunk) {
        return &acc[Cut::slab(chunk)][Cut::column(chunk) / 2];
    }
    __device__ OutputCoord corner_of(int chunk) const {
        return at_.moved(Cut::slab(chunk) * WG_HOPPER_SLAB_ROWS, Cut::column(chunk));
    }
    template <bool Transposed> __device__ TmaCoord box_of(int chunk) const {
        const OutputCoord at = corner_of(chunk);
        return {Transposed ? at.row : at.column, Transposed ? at.column : at.row, at.matrix};
    }
    __device__ const wg_tensor_map &map_of(int pair, int chunk) const {
        return maps_.at[pair + (chunk < Cut::whole ? 0 : 1)];
    }

    // After a plain assignment, ptxas would serialise the products.
    __device__ __forceinline__ static void overwrite(float &sum, float value) {
        asm volatile("mov.f32 %0, %1;" : "+f"(sum) : "f"(value));
    }

    template <typename T>
    __device__ __forceinline__ void seed_across(Accumulators &acc, OutputCoord at) const {
        constexpr int groups = packed_columns / 8;
        uint32_t biases[(Width + packed_columns - 1) / packed_columns];
#pragma unroll
        for (int i = 0; i * packed_columns < Width; i++) {
            biases[i] = fetch_biases(out_.bias, at.column + i * packed_columns, out_.columns);
        }
        const int lane = read_laneid();
#pragma unroll
        for (int j = 0; j < Width / 8; j++) {
            const float2 bias = biases_of_group<T>(biases[j / groups], j % groups, lane);
#pragma unroll
            for (int i = 0; i < 4 * Slabs; i++) {
                overwrite(acc[i / 4][4 * j + i % 4], i % 2 == 0 ? bias.x : bias.y);
            }
        }
    }

    __device__ __forceinline__ void seed_down(Accumulators &acc, OutputCoord at) const {
        const int first = at.row + read_laneid() / 4;
        uint16_t biases[2 * Slabs];
#pragma unroll
        for (int i = 0; i < 2 * Slabs; i++) {
            const int row = first + i / 2 * WG_HOPPER_SLAB_ROWS + i % 2 * 8;
            biases[i] = static_cast<const uint16_t *>(out_.bias)[min(row, out_.rows - 1)];
        }
#pragma unroll
        for (int i = 0; i < 2 * Slabs; i++) {
            const float bias = widen(biases[i], has(WG_WRITE_BF16) ? WG_BF16 : WG_FP16);
#pragma unroll
            for (int j = i % 2 * 2; j < Width / 2; j += 4) {
                overwrite(acc[i / 2][j], bias);
                overwrite(acc[i / 2][j + 1], bias);
            }
        }
    }

    // The loop is there so that one copy of the code adds a residual, before or after.
    __device__ __forceinline__ void finish(Accumulators &acc) const {
#pragma unroll 1
        for (int when = WG_WRITE_ADDED_BEFORE;; when = WG_WRITE_ADDED_AFTER) {
            if (has(when)) {
                has(WG_WRITE_BF16) ? add_residual<bf16>(acc) : add_residual<fp16>(acc);
            }
            if (when == WG_WRITE_ADDED_AFTER) {
                return;
            }
            if (has(WG_WRITE_ACTIVATED)) {
                activate_all<fp16>(out_.epilogue,
                                   reinterpret_cast<float(&)[Slabs * Width / 2]>(acc));
            }
            if (!has(WG_WRITE_ADDED_AFTER)) {
                return;
            }
        }
    }

    template <typename T> __device__ __forceinline__ void add_residual(Accumulators &acc) const {
        has(WG_WRITE_TRANSPOSED) ? add_boxes<T, true>(acc) : add_boxes<T, false>(acc);
    }

    template <typename T, bool Transposed>
    __device__ __forceinline__ void add_boxes(Accumulators &acc) const {
        const int lane = read_laneid();
#pragma unroll
        for (int i = 0; i < chunks; i++) {
            PackedSubtile residual;
            residual.from_box<Transposed>(store_buffer_.slot(i), Cut::columns(i), lane);
            add_chunk<T>(sums_of(acc, i), residual, Cut::columns(i));
        }
        fence_operands(acc);
    }

    template <typename T> __device__ __forceinline__ void write_packed(Accumulators &acc) const {
        if (!has(WG_WRITE_TRANSPOSED | WG_WRITE_BY_LANES | WG_WRITE_GATED)) {
            write_boxes<T, false>(acc);
        } else if (has(WG_WRITE_TRANSPOSED)) {
            write_boxes<T, true>(acc);
        } else if (has(WG_WRITE_BY_LANES)) {
            write_by_lanes<T>(acc);
        } else if constexpr (Width % WG_SWIGLU_COLUMNS == 0) {
            write_swiglu<T>(acc);
        }
    }

    // Returns the slot of a chunk, once it is free. A tile's chunks come in order.
    __device__ __forceinline__ uint32_t open(int chunk) const {
        if (chunk == 0 || slots_ == WG_WRITE_ONE_SLOT) {
            tma_store_wait<0>();
        } else if (chunk >= StoreBuffer::slots && slots_ == WG_WRITE_TWO_SLOTS) {
            tma_store_wait<StoreBuffer::slots - 1>();
        }
        __syncwarp();
        const int index = slots_ == WG_WRITE_TWO_SLOTS ? chunk % StoreBuffer::slots : chunk;
        return store_buffer_.slot(slots_ == WG_WRITE_ONE_SLOT ? 0 : index);
    }

    // TMA drops whatever lies outside the output.
    template <typename T, bool Transposed>
    __device__ __forceinline__ void write_boxes(Accumulators &acc) const {
        const int lane = read_laneid();
#pragma unroll
        for (int i = 0; i < chunks; i++) {
            PackedSubtile packed;
            packed.pack<T>(sums_of(acc, i), Cut::columns(i));
            const uint32_t slot = open(i);
            packed.to_box<Transposed>(slot, Cut::columns(i), lane);
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), box_of<Transposed>(i));
        }
    }

    template <typename T> __device__ __forceinline__ void write_swiglu(Accumulators &acc) const {
#pragma unroll
        for (int i = 0; i < chunks; i++) {
            const uint32_t slot = open(i);
            const OutputCoord at = corner_of(i);
            stage_gated<T>(slot, sums_of(acc, i), Cut::columns(i));
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), {at.column / 2, at.row, at.matrix});
        }
    }

    // The loop stays rolled, since these stores take many instructions.
    template <typename T> __device__ __forceinline__ void write_by_lanes(Accumulators &acc) const {
        const uint32_t slot = store_buffer_.slot(0);
#pragma unroll 1
        for (int chunk = 0; chunk < chunks; chunk++) {
            const OutputCoord at = corner_of(chunk);
            if (!at.is_inside(out_)) {
                continue;
            }
            __syncwarp();
            stage_one<T, 0>(acc, chunk, slot);
            __syncwarp();
            out_.scattered ? store_vectors(slot, out_, at, Cut::columns(chunk))
                           : store_shifted(slot, out_, at, Cut::columns(chunk));
        }
    }

    // Registers cannot be indexed at run time.
    template <typename T, int Chunk>
    __device__ __forceinline__ static void stage_one(Accumulators &acc, int chunk, uint32_t slot) {
        if constexpr (Chunk + 1 < chunks) {
            if (chunk != Chunk) {
                return stage_one<T, Chunk + 1>(acc, chunk, slot);
            }
        }
        PackedSubtile packed = {};
        packed.pack<T>(sums_of(acc, Chunk), Cut::columns(Chunk));
        packed.stage(slot);
    }

    __device__ __forceinline__ void write_raw(const Accumulators &acc) const {
        constexpr int across = Width / raw_columns;
#pragma unroll
        for (int i = 0; i < Slabs * across; i++) {
            const int column = i % across * raw_columns;
            const OutputCoord at = at_.moved(i / across * WG_HOPPER_SLAB_ROWS, column);
            const uint32_t slot = open(i);
            stage_raw(slot, &acc[i / across][column / 2], raw_columns);
            StoreBuffer::store(slot, maps_.at[WG_OUT_MAPS], {at.column, at.row, at.matrix});
        }
    }

    const wg_hopper_job &job_;
    const wg_output &out_;
    const wg_hopper_maps &maps_;
    StoreBuffer store_buffer_;
    Mbarrier residual_;
    int slots_ = job_.writing & (WG_WRITE_ONE_SLOT | WG_WRITE_TWO_SLOTS);
    OutputCoord at_ = {};
    bool is_inside_ = false;
};

} // namespace wg::hopper
