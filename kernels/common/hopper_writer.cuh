// The epilogue of the Hopper tile pipeline: a consumer warp writes its slabs out, in chunks.
//
// Plain    The outbox takes two chunks at once, and a third would wait for the copy engine while
//          the tensor cores idle. So the last chunks of a tile stay in registers, already packed to
//          half their size, and go out once the next tile's products are under way.
// Fused    The bias and the residual are fetched while the tile is multiplied: the first into
//          registers, and the second by TMA into the slots from which the results will leave. One
//          short loop serves all chunks, since code that runs once is slower to fetch than to run.
#pragma once

#include <algorithm>

#include "kernels/common/hopper_job.h"
#include "kernels/common/raw_chunk.cuh"
#include "kernels/common/slab_epilogue.cuh"
#include "kernels/common/tma.cuh"
#include "kernels/common/wgmma.cuh"

namespace wg::hopper {

static_assert(Outbox::slot_bytes == WG_HOPPER_CHUNK_BYTES && Outbox::slots == WG_HOPPER_LEAST_SLOTS);

// For each tile: begin, then await_residual, then perhaps write. `Spare` is how many registers a
// thread has to hold chunks in.
template <typename Sum, int Slabs, int Width, int Spare> class Writer {
  public:
    using Sums = Sum[Slabs][Width / 2];

    __device__ Writer(const wg_hopper_job &job, uint32_t outbox, Barrier residual)
        : job_(job), out_(job.out), outbox_(outbox), residual_(residual) {}

    // Whether `begin` or `flush` would now wait for the last tile's stores.
    __device__ bool is_busy() const {
        return is_busy_;
    }

    __device__ __forceinline__ void flush() {
        if (held_count > 0 && is_busy_ && is_plain()) {
#pragma unroll
            for (int i = 0; i < held_count; i++) {
                send_plain(held_[i], corner_of(chunks - held_count + i));
            }
        }
        is_busy_ = false;
#pragma unroll
        for (int i = 0; i < held_count; i++) { // shows the compiler that the registers are free
            held_[i] = {};
        }
    }

    // `at` is the first slab's corner. The last tile must have been flushed.
    __device__ __forceinline__ void begin(Corner at) {
        at_ = at;
        if constexpr (packs) {
            if (out_.epilogue != WG_EPILOGUE_NONE && is_packed()) {
#pragma unroll
                for (int i = 0; i < bias_count; i++) {
                    biases_[i] = fetch_biases(out_, out_.transposed
                                                        ? at.row + i * WG_HOPPER_SLAB_ROWS
                                                        : at.column + column_of(i));
                }
            }
            if (stages_residual()) {
                load_residual();
            }
        }
    }

    __device__ __forceinline__ void await_residual() {
        if (stages_residual()) {
            residual_.wait(residual_parity_);
            residual_parity_ ^= 1;
        }
    }

    __device__ bool is_inside() const {
        return at_.is_inside(out_);
    }

    __device__ __forceinline__ void write(Sums &sums) {
        if constexpr (packs) {
            if (is_packed()) {
                out_.type == WG_BF16 ? write_packed<bf16>(sums) : write_packed<fp16>(sums);
                return;
            }
        }
        if constexpr (Width % raw_columns == 0) {
            if (job_.store == WG_STORE_VECTORS) {
                write_raw(sums);
                return;
            }
        }
        store_slabs_by_element(sums, outbox_.open(), out_, at_, WG_HOPPER_SLAB_ROWS);
    }

  private:
    static constexpr bool packs = std::is_same_v<Sum, float>;
    static constexpr bool is_narrow = Width < packed_columns;
    static constexpr int per_slab = (Width + packed_columns - 1) / packed_columns;
    static constexpr int chunks = Slabs * per_slab;
    static constexpr int chunk_sums = packed_columns / 2;
    static constexpr int bias_count = std::max(per_slab, Slabs);
    static constexpr int held_count =
        packs ? std::max(0, std::min(chunks - Outbox::slots,
                                     Spare * 4 / static_cast<int>(sizeof(PackedChunk))))
              : 0;

    // Where the width is no whole number of chunks, the last one overlaps its neighbour.
    __device__ static constexpr int column_of(int chunk) {
        const int column = chunk % per_slab * packed_columns;
        return is_narrow || column + packed_columns <= Width ? column : Width - packed_columns;
    }
    __device__ Corner corner_of(int chunk) const {
        return at_.moved(chunk / per_slab * WG_HOPPER_SLAB_ROWS, column_of(chunk));
    }
    __device__ BoxCorner box_of(Corner at) const {
        return out_.transposed ? BoxCorner{at.row, at.column, at.matrix}
                               : BoxCorner{at.column, at.row, at.matrix};
    }

    __device__ bool is_packed() const {
        return job_.writing != WG_WRITE_SUMS;
    }
    __device__ bool is_plain() const {
        return job_.writing == WG_WRITE_PLAIN;
    }
    __device__ bool stages_residual() const {
        return packs && !is_narrow && job_.writing == WG_WRITE_OVER_RESIDUAL;
    }

    __device__ __forceinline__ void load_residual() {
        if (lane_index() == 0) {
            Outbox::drain();
            int bytes = 0;
#pragma unroll 1
            for (int i = 0; i < chunks; i++) {
                const Corner at = corner_of(i);
                if (at.is_inside(out_)) {
                    load_box(outbox_.slot(i), job_.residual_map, box_of(at), residual_);
                    bytes += Outbox::slot_bytes;
                }
            }
            residual_.arrive_expecting(bytes);
        }
        __syncwarp();
    }

    template <typename T> __device__ __forceinline__ void write_packed(Sums &sums) {
        if constexpr (is_narrow) {
            static_assert(Slabs == 1);
            apply_epilogue<T>(sums[0], out_, biases_[0], [&](PackedChunk &residual) {
                fetch_residual<Width / 2>(residual, out_, at_);
            });
            store_pairs(sums[0], out_, at_,
                        [](float low, float high) { return pack_pair<T>(low, high); });
        } else if (is_plain()) {
            write_plain<T>(sums);
        } else {
            write_fused<T>(sums);
        }
    }

    __device__ static const float *chunk_in(const Sums &sums, int chunk) {
        return &sums[chunk / per_slab][column_of(chunk) / 2];
    }

    template <typename T> __device__ __forceinline__ void write_plain(const Sums &sums) {
#pragma unroll
        for (int i = 0; i < chunks; i++) {
            PackedChunk chunk;
            chunk.pack<T>(chunk_in(sums, i));
            if (i < chunks - held_count) {
                send_plain(chunk, corner_of(i));
            } else {
                held_[i - (chunks - held_count)] = chunk;
            }
        }
        is_busy_ = held_count > 0;
    }

    __device__ __forceinline__ void send_plain(const PackedChunk &chunk, Corner at) {
        if (at.is_inside(out_)) {
            const uint32_t slot = outbox_.open();
            out_.transposed ? chunk.stage_transposed(slot) : chunk.stage(slot);
            Outbox::send(slot, job_.out_map, box_of(at));
        }
    }

    // Registers cannot be indexed at run time, so a chunk is moved to where the loop can find it.
    template <int Chunk>
    __device__ __forceinline__ void take(int chunk, const Sums &sums, float (&values)[chunk_sums],
                                         uint32_t &biases) const {
        if constexpr (Chunk < chunks) {
            if (chunk != Chunk) {
                return take<Chunk + 1>(chunk, sums, values, biases);
            }
#pragma unroll
            for (int i = 0; i < chunk_sums; i++) {
                values[i] = chunk_in(sums, Chunk)[i];
            }
            uint32_t choices[] = {biases_[Chunk % per_slab], biases_[Chunk / per_slab]};
            pin(values);
            pin(choices);
            biases = out_.transposed ? choices[1] : choices[0];
        }
    }

    template <typename T> __device__ __forceinline__ void write_fused(Sums &sums) {
        float values[chunk_sums];
        uint32_t biases = 0;
        take<0>(0, sums, values, biases);
#pragma unroll 1
        for (int chunk = 0; chunk < chunks; chunk++) {
            if (corner_of(chunk).is_inside(out_)) {
                send_fused<T>(values, biases, chunk);
            }
            take<1>(chunk + 1, sums, values, biases);
        }
#pragma unroll
        for (int i = 0; i < chunk_sums; i++) { // shows the compiler that they can share registers
            sums[0][i] = values[i];
        }
        is_busy_ = stages_residual();
    }

    template <typename T>
    __device__ __forceinline__ void send_fused(float (&values)[chunk_sums], uint32_t biases,
                                               int index) {
        const Corner at = corner_of(index);
        if (job_.store == WG_STORE_GATED) {
            add_biases_across<T>(values, biases);
            stage_gated<T>(outbox_.open(), values);
            outbox_.send(job_.out_map, {at.column / 2, at.row, at.matrix});
            return;
        }
        apply_epilogue<T>(values, out_, biases, [&](PackedChunk &residual) {
            if (!stages_residual()) {
                fetch_residual<chunk_sums>(residual, out_, at);
            } else if (out_.transposed) {
                residual.unstage<true>(outbox_.slot(index));
            } else {
                residual.unstage<false>(outbox_.slot(index));
            }
        });
        PackedChunk chunk;
        chunk.pack<T>(values);
        const uint32_t slot = stages_residual() ? outbox_.slot(index) : outbox_.open();
        out_.transposed ? chunk.stage_transposed(slot) : chunk.stage(slot);
        if (wg_uses_out_map(&job_)) {
            Outbox::send(slot, job_.out_map, box_of(at));
        } else {
            __syncwarp();
            out_.scattered ? store_vectors(slot, out_, at) : store_shifted(slot, out_, at);
        }
    }

    __device__ __forceinline__ void write_raw(const Sums &sums) {
        constexpr int across = Width / raw_columns;
#pragma unroll
        for (int i = 0; i < Slabs * across; i++) {
            const int column = i % across * raw_columns;
            const Corner at = at_.moved(i / across * WG_HOPPER_SLAB_ROWS, column);
            if (at.is_inside(out_)) {
                stage_raw(outbox_.open(), &sums[i / across][column / 2], raw_columns);
                outbox_.send(job_.out_map, {at.column, at.row, at.matrix});
            }
        }
    }

    const wg_hopper_job &job_;
    const wg_output &out_;
    Outbox outbox_;
    Barrier residual_;
    int residual_parity_ = 0;
    Corner at_ = {};
    uint32_t biases_[bias_count] = {};
    PackedChunk held_[std::max(held_count, 1)];
    bool is_busy_ = false;
};

} // namespace wg::hopper
