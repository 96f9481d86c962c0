// The epilogue of the sm_90 GEMM kernel: a consumer warp stores its accumulators, in subtiles of 64
// columns and a narrower one for the rest, or of 32 columns if results have 32 bits.
//
// A warp is alone or one of two on its scheduler, so each branch or parameter that it waits for
// costs as much as a dozen accumulators. Hence the epilogue goes over the whole tile one operation
// at a time, and waits for no load: the bias is added before the main loop ends, and TMA prefetches
// the residual into the store buffer. In a long loop the residual too is added on the way, a
// subtile at a time. int32 accumulators are scaled to floats first, and take their bias then, as do
// those with row scales.
#pragma once

#include "kernels/arch/tma_evict_first.cuh"
#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/store_buffer.cuh"
#include "kernels/gemm/dequantize.cuh"
#include "kernels/gemm/generic_epilogue.cuh"
#include "kernels/gemm/int8_epilogue.cuh"
#include "kernels/gemm/packed_epilogue.cuh"
#include "kernels/gemm/register_epilogue.cuh"
#include "kernels/gemm/sm90/bias.cuh"
#include "kernels/gemm/sm90/scales.cuh"
#include "kernels/gemm/sm90/specialized.cuh"
#include "kernels/gemm/sm90/subtiles.cuh"
#include "kernels/gemm/transposed_epilogue.cuh"
#include "kernels/gemm/unrolled.cuh"

namespace wg::hopper {

// Serves one tile: perhaps load_bias and each add_addend, then begin, load_row_scales,
// apply_row_scales, wait_residual, and perhaps write.
template <typename Kind, int Atoms, int Width, bool Grouped> class Epilogue {
  public:
    using Accumulators = accumulator_t<Kind>[Atoms][Width / 2];

    __device__ Epilogue(const wg_hopper_params &params, const wg_hopper_maps &maps,
                        uint32_t store_buffer, Mbarrier residual)
        : params_(params), out_(params.out), maps_(maps), store_buffer_(store_buffer),
          residual_(residual) {}

    // Whether addends may wait until after the first step. Other kinds have no registers to spare.
    static constexpr bool defers_addends =
        std::is_same_v<Kind, AnyFloat> || Known<Kind>::is_specialized;

    // What is added to the accumulators before the main loop ends: the bias, if any, and then each
    // subtile of a residual.
    __device__ int addends() const {
        if (has(WG_EPI_RESIDUAL_IN_LOOP)) {
            return 1 + subtiles;
        }
        return !scales && has(WG_EPI_BIAS) && !has(WG_EPI_ROW_SCALES) ? 1 : 0;
    }

    // `at` is the first atom's corner.
    __device__ __forceinline__ void load_bias(OutputCoord at) {
        at_ = at;
        pdl_wait();
        if (has(WG_EPI_BIAS) && !has(WG_EPI_RAW)) {
            bias_.load(out_, at, has(WG_EPI_TRANSPOSED));
        }
    }

    // Each requests the next. Before the first step, the accumulators are cleared.
    __device__ __forceinline__ void add_addend(Accumulators &acc, int index, bool has_begun) const {
        if constexpr (!scales) {
            if (index == 0) {
                if (!has_begun) {
                    clear_accumulators(acc);
                }
                add_bias(acc);
            }
            if (has(WG_EPI_RESIDUAL_IN_LOOP)) {
                add_loaded_subtile(acc, index - 1);
                load_subtile(index);
            }
        }
    }

    __device__ bool loads_residual() const {
        return has(WG_EPI_RESIDUAL);
    }

    __device__ __forceinline__ void begin(OutputCoord at) {
        at_ = at;
        const int above =
            has(WG_EPI_BY_WARPGROUP) ? fresh_warp() % warps_per_group * fragment_rows : 0;
        is_inside_ = at.moved(-above, 0).is_inside(out_);
        pdl_wait();
        if (has(WG_EPI_RESIDUAL) && lane_index() == 0) {
            StoreBuffer::wait_all();
            load_residual_boxes();
        }
        if (scales && has(WG_EPI_BIAS)) {
            has(WG_EPI_INT8) ? load_late_biases<int8_t>() : load_late_biases<uint16_t>();
        }
        if (!is_int4 && !Known<Kind>::is_specialized &&
            !has(WG_EPI_RESIDUAL | WG_EPI_RESIDUAL_IN_LOOP) &&
            out_.residual_mode != WG_RESIDUAL_NONE) {
            prefetch_residual(out_, at, Atoms, WG_WGMMA_ROWS, width());
        }
        __syncwarp();
    }

    // `at` is the first atom's corner among the scales, and its matrix the expert.
    __device__ __forceinline__ void load_row_scales(OutputCoord at) {
        if constexpr (is_fp8) {
            if (has(WG_EPI_ROW_SCALES)) {
                row_scales_.load(params_, at);
            }
        }
    }

    // Each split of K is scaled before they are reduced, and the first takes the bias.
    __device__ __forceinline__ void apply_row_scales(Accumulators &acc, bool is_first_split) const {
        if constexpr (is_fp8) {
            if (!has(WG_EPI_ROW_SCALES)) {
                return;
            }
            row_scales_.apply(acc);
            if (is_first_split && has(WG_EPI_BIAS)) {
                Bias<Atoms, Width> bias;
                bias.load(out_, at_, has(WG_EPI_TRANSPOSED));
                bias.add(acc, true, has(WG_EPI_TRANSPOSED));
            }
        }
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
        if (!has(WG_EPI_BY_TMA | WG_EPI_BY_LANES | WG_EPI_RAW)) {
            if constexpr (is_int4) {
                store_transposed(acc[0], out_, at_, width());
            } else if constexpr (std::is_same_v<Kind, PlainTf32>) {
                store_from_registers(acc, out_, at_, WG_WGMMA_ROWS, width());
            } else {
                store_generic(acc, store_buffer_.slot(0), out_, at_, WG_WGMMA_ROWS, width());
            }
        } else if constexpr (scales) {
            has(WG_EPI_RAW) ? write_raw(acc) : write_scaled(acc);
        } else {
            if (has(WG_EPI_ACTIVATION | WG_EPI_RESIDUAL)) {
                apply_activation_and_residual(acc);
            }
            if (has(WG_EPI_RAW)) {
                write_raw(acc);
            } else {
                is_bf16() ? write_packed<bf16>(acc) : write_packed<fp16>(acc);
            }
        }
    }

  private:
    using Layout = Subtiles<Atoms, Width>;
    using Values = float[Atoms][Width / 2];
    static constexpr bool scales = std::is_same_v<Kind, int8_t>;
    static constexpr bool is_fp8 = std::is_same_v<Kind, fp8>;
    static constexpr bool is_int4 = std::is_same_v<Kind, Int4Weights>; // and so always swapped
    static constexpr int subtiles = Layout::count;
    static constexpr int raw_across = Width < raw_columns ? 1 : Width / raw_columns;
    // The flags that layout.c never sets for this kernel, whose code is left out.
    static constexpr int impossible =
        (scales ? WG_EPI_BY_WARPGROUP | WG_EPI_BF16 | WG_EPI_TRANSPOSED | WG_EPI_SWIGLU |
                      WG_EPI_TRIMMED
                : WG_EPI_INT8) |
        (Width % raw_columns == 0 ? 0 : WG_EPI_RAW) | (is_fp8 ? 0 : WG_EPI_ROW_SCALES) |
        (defers_addends && Atoms * Width >= WG_HOPPER_LOOP_RESIDUAL ? 0 : WG_EPI_RESIDUAL_IN_LOOP) |
        (is_int4 ? WG_EPI_BY_WARPGROUP | WG_EPI_BY_LANES | WG_EPI_RAW | WG_EPI_SWIGLU : 0);

    __device__ bool has(int bits) const {
        return (is_int4 && (bits & WG_EPI_TRANSPOSED) != 0) ||
               has_flags<Kind>(params_, bits & ~impossible);
    }
    __device__ bool is_bf16() const {
        return is_fp8 || has(WG_EPI_BF16);
    }
    __device__ bool has_raw_residual() const {
        return std::is_same_v<Kind, AnyFloat> && Atoms * Width <= WG_HOPPER_RAW_RESIDUAL &&
               has(WG_EPI_RAW);
    }
    __device__ int width() const {
        return has(WG_EPI_TRIMMED) ? Width - WG_HOPPER_TRIM : Width;
    }
    __device__ static float *acc_of(Values &acc, int subtile) {
        return &acc[Layout::atom(subtile)][Layout::column(subtile) / 2];
    }
    __device__ OutputCoord corner_of(int subtile) const {
        return at_.moved(Layout::atom(subtile) * WG_WGMMA_ROWS, Layout::column(subtile));
    }
    template <bool Transposed> __device__ TmaCoord box_of(int subtile) const {
        const OutputCoord at = corner_of(subtile);
        return {Transposed ? at.row : at.column, Transposed ? at.column : at.row, at.matrix};
    }
    __device__ TmaCoord raw_box_of(int subtile) const {
        return {at_.column + subtile % raw_across * raw_columns,
                at_.row + subtile / raw_across * WG_WGMMA_ROWS, at_.matrix};
    }
    __device__ bool is_trimmed(int subtile) const {
        return Layout::ends_atom(subtile) && has(WG_EPI_TRIMMED);
    }
    __device__ const wg_tensor_map &map_of(int pair, int subtile) const {
        return maps_.at[pair + (subtile >= Layout::whole || is_trimmed(subtile) ? 1 : 0)];
    }

    // A load that is out of bounds faults unless its map starts at a valid address, as that of an
    // overlapping output need not. So experts' residual has a plain map.
    __device__ __forceinline__ void load_residual_box(uint32_t slot, const wg_tensor_map &map,
                                                      TmaCoord at) const {
        if constexpr (Grouped) {
            at = {at.column, at.row + at.plane - (out_.transposed ? out_.columns : out_.rows), 0};
        }
        tma_load_evict_first(slot, map, at, residual_);
    }

    __device__ __forceinline__ void load_residual_boxes() const {
        const int size = has_raw_residual() ? 4 : has(WG_EPI_INT8) ? 1 : 2;
        residual_.arrive_expect_tx(Atoms * fragment_rows * width() * size);
        if (has_raw_residual()) {
#pragma unroll
            for (int i = 0; i < Atoms * raw_across; i++) {
                load_residual_box(store_buffer_.slot(i), maps_.at[WG_RESIDUAL_MAPS], raw_box_of(i));
            }
            return;
        }
#pragma unroll
        for (int i = 0; i < subtiles; i++) {
            load_residual_box(store_buffer_.slot(i), map_of(WG_RESIDUAL_MAPS, i),
                              has(WG_EPI_TRANSPOSED) ? box_of<true>(i) : box_of<false>(i));
        }
    }

    __device__ __forceinline__ void add_bias(Values &acc) const {
        if (has(WG_EPI_BIAS) && has(WG_EPI_RAW)) {
            Bias<Atoms, Width>::add_fp32(acc, out_, at_);
        } else if (has(WG_EPI_BIAS)) {
            bias_.add(acc, is_bf16(), has(WG_EPI_TRANSPOSED));
        }
    }

    // Loads a subtile of the residual into the first slot. A tile uses an even number of the
    // barrier's phases, so that the next one starts from the same parity.
    __device__ __forceinline__ void load_subtile(int subtile) const {
        __syncwarp();
        if (lane_index() == 0 && subtile < subtiles) {
            const int columns =
                Layout::columns(subtile) - (is_trimmed(subtile) ? WG_HOPPER_TRIM : 0);
            StoreBuffer::wait_all();
            residual_.arrive_expect_tx(fragment_rows * columns * int{sizeof(uint16_t)});
            load_residual_box(store_buffer_.slot(0), map_of(WG_RESIDUAL_MAPS, subtile),
                              has(WG_EPI_TRANSPOSED) ? box_of<true>(subtile)
                                                     : box_of<false>(subtile));
        } else if (lane_index() == 0 && subtiles % 2 != 0) {
            residual_.arrive();
        }
        __syncwarp();
    }

    // Registers cannot be indexed at run time.
    __device__ __forceinline__ void add_loaded_subtile(Values &acc, int subtile) const {
        unrolled<subtiles>([&](auto i) {
            if (subtile != i) {
                return;
            }
            residual_.wait(i & 1);
            const int lane = read_laneid();
            const PackedSubtile residual = has(WG_EPI_TRANSPOSED)
                                               ? staged_residual<true>(i, 0, lane)
                                               : staged_residual<false>(i, 0, lane);
            float *const own = acc_of(acc, i);
            is_bf16() ? accumulate_subtile<bf16>(own, residual, Layout::columns(i))
                      : accumulate_subtile<fp16>(own, residual, Layout::columns(i));
        });
    }

    template <bool Transposed>
    __device__ __forceinline__ PackedSubtile staged_residual(int subtile, int slot,
                                                             int lane) const {
        PackedSubtile residual = {};
        if (!Transposed && is_trimmed(subtile)) {
            residual.from_box<false>(store_buffer_.slot(slot),
                                     Layout::columns(subtile) - WG_HOPPER_TRIM, lane);
        } else {
            residual.from_box<Transposed>(store_buffer_.slot(slot), Layout::columns(subtile), lane);
        }
        return residual;
    }

    // They stay as bits, since converting would wait for the loads.
    template <typename T> __device__ __forceinline__ void load_late_biases() {
#pragma unroll
        for (int i = 0; i < raw_across; i++) {
            const int column = min(at_.column + i * warp_size + read_laneid(), out_.columns - 1);
            // NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): int8 is a signed number
            late_biases_[i] = static_cast<const T *>(out_.bias)[column];
        }
    }

    __device__ __forceinline__ void scale(const Accumulators &acc, Values &values) const {
        static_assert(Width % warp_size == 0);
        const int lane = read_laneid();
#pragma unroll
        for (int j = 0; j < Width / 8; j++) {
            const int bits = late_biases_[j / 4];
            const float held = has(WG_EPI_INT8) ? static_cast<float>(bits)
                                                : widen(static_cast<uint16_t>(bits), WG_FP16);
            const int holder = 8 * (j % 4) + 2 * (lane % 4);
            const float bias[] = {__shfl_sync(full_mask, held, holder),
                                  __shfl_sync(full_mask, held, holder + 1)};
#pragma unroll
            for (int i = 0; i < 4 * Atoms; i++) {
                const int32_t sum = acc[i / 4][4 * j + i % 4];
                values[i / 4][4 * j + i % 4] = static_cast<float>(sum) * out_.scale + bias[i % 2];
            }
        }
    }

    __device__ __forceinline__ void write_scaled(Accumulators &acc) const {
        Values values;
        scale(acc, values);
        apply_activation_and_residual(values);
        has(WG_EPI_INT8) ? write_int8(values) : write_boxes<fp16>(values);
        // The next wgmma names the accumulators as inputs, which would keep both arrays alive.
#pragma unroll
        for (int i = 0; i < Atoms * Width / 2; i++) {
            acc[i / (Width / 2)][i % (Width / 2)] =
                __float_as_int(values[i / (Width / 2)][i % (Width / 2)]);
        }
    }

    // Given a whole scaled tile at once, ptxas starts on every value, and spills.
    __device__ __forceinline__ void activate_tile(Values &acc) const {
        constexpr int parts = scales ? 2 * Atoms : 1;
        using Part = float[Atoms * Width / 2 / parts];
        if constexpr (scales) {
#pragma unroll
            for (int i = 0; i < parts; i++) {
                activate_all<fp16>(out_.epilogue, reinterpret_cast<Part *>(acc)[i]);
            }
        } else if (Atoms * Width / 2 > most_rotated || !wg_uses_tanh(out_.epilogue)) {
            activate_all<fp16>(out_.epilogue, reinterpret_cast<Part &>(acc));
        } else {
            apply_silu_or_gelu(params_, reinterpret_cast<Part &>(acc));
        }
    }

    // The loop is there so that one copy of the code adds a residual, before or after.
    __device__ __forceinline__ void apply_activation_and_residual(Values &acc) const {
#pragma unroll 1
        for (int when = WG_EPI_RESIDUAL_BEFORE;; when = WG_EPI_RESIDUAL_AFTER) {
            if (has(when)) {
                add_residual(acc);
            }
            if (when == WG_EPI_RESIDUAL_AFTER) {
                return;
            }
            if (has(WG_EPI_ACTIVATION)) {
                activate_tile(acc);
            }
            if (!has(WG_EPI_RESIDUAL_AFTER)) {
                return;
            }
        }
    }

    // Keeps a subtile's additions from sinking below the next one's loads, which would spill.
    __device__ __forceinline__ static void pin(Values &acc, int subtile) {
#pragma unroll
        for (int i = 0; i < packed_columns / 2; i++) {
            if (2 * i < Layout::columns(subtile)) {
                asm volatile("" : "+f"(acc_of(acc, subtile)[i]));
            }
        }
    }

    __device__ __forceinline__ void add_residual(Values &acc) const {
        const int lane = read_laneid();
        if (has(WG_EPI_INT8)) {
#pragma unroll
            for (int i = 0; i < subtiles; i++) {
                add_int8_subtile(acc_of(acc, i), store_buffer_.slot(i), Layout::columns(i), lane);
                pin(acc, i);
            }
        } else if (has_raw_residual()) {
            add_raw(acc, lane);
        } else if (has(WG_EPI_TRANSPOSED)) {
            is_bf16() ? add_boxes<bf16, true>(acc, lane) : add_boxes<fp16, true>(acc, lane);
        } else {
            is_bf16() ? add_boxes<bf16, false>(acc, lane) : add_boxes<fp16, false>(acc, lane);
        }
    }

    __device__ __forceinline__ void add_raw(Values &acc, int lane) const {
        constexpr int pairs = raw_columns / 4;
#pragma unroll
        for (int i = 0; i < Atoms * raw_across * pairs; i++) {
            const Pair<float> more =
                staged_pair<float>(store_buffer_.slot(i / pairs), i % pairs, lane);
            float *const own = &acc[2 * i / (Width / 2)][2 * i % (Width / 2)];
            own[0] += more.first;
            own[1] += more.second;
        }
    }

    template <typename T, bool Transposed>
    __device__ __forceinline__ void add_boxes(Values &acc, int lane) const {
        unrolled<subtiles>([&](auto i) {
            add_subtile<T>(acc_of(acc, i), staged_residual<Transposed>(i, i, lane),
                           Layout::columns(i));
            pin(acc, i);
        });
    }

    template <typename T> __device__ __forceinline__ void write_packed(Values &acc) const {
        if (!has(WG_EPI_TRANSPOSED | WG_EPI_BY_LANES | WG_EPI_SWIGLU)) {
            write_boxes<T>(acc);
        } else if (Known<Kind>::is_specialized || has(WG_EPI_TRANSPOSED)) {
            write_transposed<T>(acc);
        } else if (has(WG_EPI_BY_LANES)) {
            write_by_lanes<T>(acc);
        } else {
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
    template <typename T> __device__ __forceinline__ void write_boxes(Values &acc) const {
        const int lane = read_laneid();
        unrolled<subtiles>([&](auto i) {
            PackedSubtile packed;
            packed.pack<T>(acc_of(acc, i), Layout::columns(i));
            const uint32_t slot = acquire(i);
            if (is_trimmed(i)) {
                packed.to_box<false>(slot, Layout::columns(i) - WG_HOPPER_TRIM, lane);
            } else {
                packed.to_box<false>(slot, Layout::columns(i), lane);
            }
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), box_of<false>(i));
        });
    }

    // A warp's 16 rows are only 32 bytes of each stored line, which TMA writes at half its rate. By
    // warpgroup, warp w's slot instead collects the w-th 16 columns of all four warps' rows.
    template <typename T> __device__ __forceinline__ void write_transposed(Values &acc) const {
        constexpr int part_bytes = fragment_rows * sizeof(T);
        constexpr int first_barrier = 3; // after __syncthreads' and ping_pong.cuh's
        const bool together = has(WG_EPI_BY_WARPGROUP);
        const int lane = read_laneid();
        const int warp = together ? fresh_warp() : 0;
        const int part = warp % warps_per_group;
        const auto sync = [&] {
            asm volatile("bar.sync %0, %1;" ::"r"(first_barrier + warp / warps_per_group),
                         "n"(warpgroup_size)
                         : "memory");
        };
        const int stride = !together ? fragment_rows * part_bytes
                                     : (slots_ == 0 ? subtiles * StoreBuffer::slot_bytes
                                                    : params_.store_buffer_bytes);
        const int line = lane / 16 * 8 + lane % 8;
        const int byte = part * part_bytes + lane / 8 % 2 * WG_VECTOR_BYTES;
        const uint32_t offset =
            together ? swizzled(line, byte) - part * stride : in_box(part_bytes, line, byte);
        unrolled<subtiles>([&](auto i) {
            PackedSubtile packed;
            packed.pack<T>(acc_of(acc, i), Layout::columns(i));
            const uint32_t slot = acquire(i);
            if (together && (i == 0 || slots_ == WG_EPI_ONE_SLOT || (i > 1 && slots_ != 0))) {
                sync();
            }
#pragma unroll
            for (int j = 0; j * fragment_rows < Layout::columns(i); j++) {
                stmatrix_x4<true>(slot + offset + j * stride, &packed.pairs[ptrdiff_t{4} * j]);
            }
            fence_proxy_async();
            together ? sync() : __syncwarp();
            const int left =
                Layout::columns(i) - (is_trimmed(i) ? WG_HOPPER_TRIM : 0) - part * fragment_rows;
            const bool is_narrow =
                together ? left < fragment_rows : i >= Layout::whole || is_trimmed(i);
            const OutputCoord at = corner_of(i).moved(-part * fragment_rows, part * fragment_rows);
            if (lane_index() == 0 && left > 0) {
                tma_store(slot, maps_.at[WG_OUT_MAPS + (is_narrow ? 1 : 0)],
                          {at.row, at.column, at.matrix});
            }
        });
    }

    __device__ __forceinline__ void write_int8(Values &acc) const {
        const int lane = read_laneid();
        unrolled<subtiles>([&](auto i) {
            const uint32_t slot = acquire(i);
            stage_int8(slot, acc_of(acc, i), Layout::columns(i), lane);
            if (has(WG_EPI_BY_TMA)) {
                StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), box_of<false>(i));
            } else {
                __syncwarp();
                store_bytes(slot, out_, corner_of(i), Layout::columns(i));
            }
        });
    }

    template <typename T> __device__ __forceinline__ void write_swiglu(Values &acc) const {
        unrolled<subtiles>([&](auto i) {
            const uint32_t slot = acquire(i);
            const OutputCoord at = corner_of(i);
            stage_swiglu<T>(slot, acc_of(acc, i), Layout::columns(i));
            StoreBuffer::store(slot, map_of(WG_OUT_MAPS, i), {at.column / 2, at.row, at.matrix});
        });
    }

    // The loop stays rolled, since these stores take many instructions.
    template <typename T> __device__ __forceinline__ void write_by_lanes(Values &acc) const {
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
            const int columns = min(packed_columns, width() - Layout::column(subtile));
            out_.scattered ? store_vectors(slot, out_, at, columns)
                           : store_shifted(slot, out_, at, columns);
        }
    }

    // Registers cannot be indexed at run time.
    template <typename T, int Subtile>
    __device__ __forceinline__ static void stage_one(Values &acc, int subtile, uint32_t slot) {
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
        unrolled<Atoms * raw_across>([&](auto i) {
            const uint32_t slot = acquire(i);
            stage_raw(slot, &acc[i / raw_across][i % raw_across * raw_columns / 2], raw_columns);
            StoreBuffer::store(slot, maps_.at[WG_OUT_MAPS], raw_box_of(i));
        });
    }

    const wg_hopper_params &params_;
    const wg_output &out_;
    const wg_hopper_maps &maps_;
    StoreBuffer store_buffer_;
    Mbarrier residual_;
    int slots_ = params_.epilogue_flags & (WG_EPI_ONE_SLOT | WG_EPI_TWO_SLOTS);
    OutputCoord at_ = {};
    bool is_inside_ = false;
    Bias<Atoms, Width> bias_;
    RowScales<Atoms, Width> row_scales_;
    int late_biases_[raw_across] = {}; // a lane has one of each 32 columns
};

} // namespace wg::hopper
