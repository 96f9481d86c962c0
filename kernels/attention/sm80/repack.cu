// Copies heads between two layouts, in the widest words that both are aligned to.
#include "kernels/attention/repack.h"

#include "kernels/attention/params.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int words_per_thread = 8;

struct Repack {
    wg_attention_params from, to;
    int operands[WG_ATTENTION_TENSORS];
    wg_divisor head_rows[WG_ATTENTION_TENSORS];
    wg_divisor row_words; // of `to`
    int from_words, block_rows;
    int element_bytes;
};

template <typename Word>
__device__ __forceinline__ Word *words_of(const wg_attention_params &params, int element_bytes,
                                          int operand, wg_division row) {
    const int64_t offset =
        wg_row_offset(&params.layouts[wg_primal_of(operand)], row.quotient, row.remainder);
    return reinterpret_cast<Word *>(static_cast<char *>(params.operands[operand]) +
                                    offset * element_bytes);
}

// blockIdx.y picks the tensor. A block takes whole rows, counted across all heads.
template <typename Word>
__global__ void __launch_bounds__(threads) repack_heads(const __grid_constant__ Repack args) {
    const int operand = args.operands[blockIdx.y];
    const wg_divisor head_rows = args.head_rows[blockIdx.y];
    const int first_row = static_cast<int>(blockIdx.x) * args.block_rows;
    const int rows =
        min(args.block_rows, args.to.problem.batch *
                                     args.to.layouts[wg_primal_of(operand)].heads.value *
                                     head_rows.value -
                                 first_row);
    Word words[words_per_thread] = {};
    Word *to[words_per_thread] = {};
    pdl_wait();
#pragma unroll
    for (int i = 0; i < words_per_thread; i++) {
        const auto [row, column] =
            wg_divide(static_cast<int>(threadIdx.x) + i * threads, args.row_words);
        if (row < rows) {
            const wg_division place = wg_divide(first_row + row, head_rows);
            to[i] = words_of<Word>(args.to, args.element_bytes, operand, place) + column;
            if (column < args.from_words) {
                words[i] = words_of<Word>(args.from, args.element_bytes, operand, place)[column];
            }
        }
    }
#pragma unroll
    for (int i = 0; i < words_per_thread; i++) {
        if (to[i] != nullptr) {
            *to[i] = words[i];
        }
    }
}

// Its lowest set bit is the alignment of every row of the operand.
int64_t alignment_bits(const wg_attention_params &params, int operand, int element_bytes) {
    const wg_attention_strides &strides = params.layouts[wg_primal_of(operand)].strides;
    return (params.problem.head_dim | strides.row | strides.head | strides.batch) * element_bytes |
           reinterpret_cast<intptr_t>(params.operands[operand]);
}

} // namespace
} // namespace wg

bool wg_repack_heads(const wg_attention_params *from, const wg_attention_params *to,
                     unsigned operands, const wg_buffers *buffers, wg_reason *why) {
    wg::Repack args = {};
    args.from = *from;
    args.to = *to;
    args.element_bytes = static_cast<int>(wg_dtype_size(to->problem.type));
    int count = 0;
    int64_t max_rows = 0;
    int64_t bits = sizeof(uint64_t);
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        if ((operands >> i & 1) != 0) {
            const wg_head_layout &layout = to->layouts[wg_primal_of(i)];
            args.head_rows[count] = wg_make_divisor(layout.rows);
            args.operands[count++] = i;
            max_rows =
                wg_max(max_rows, int64_t{to->problem.batch} * layout.heads.value * layout.rows);
            bits |= wg::alignment_bits(*from, i, args.element_bytes) |
                    wg::alignment_bits(*to, i, args.element_bytes);
        }
    }
    const int word_bytes = static_cast<int>(bits & -bits);
    args.row_words = wg_make_divisor(to->problem.head_dim * args.element_bytes / word_bytes);
    args.from_words = from->problem.head_dim * args.element_bytes / word_bytes;
    args.block_rows = wg::threads * wg::words_per_thread / args.row_words.value;
    wg::Launch shape;
    shape.grid = dim3(static_cast<unsigned>(wg_ceil_div(max_rows, args.block_rows)), count);
    shape.block = wg::threads;
    shape.pdl = true;
    const auto wide = word_bytes == 4 ? wg::repack_heads<uint32_t> : wg::repack_heads<uint64_t>;
    return wg::launch(word_bytes == 2 ? wg::repack_heads<uint16_t> : wide, shape, buffers, why,
                      args);
}
