// Softmax, RMS norm and cross entropy. The best form, on-chip, is common/row_reduction.cu; the two
// here give a row to a warp or a block, which streams it with the same 16-byte accesses.
//
// multipass  reads the row for its maximum, again for its sum, and again for its results.
// online     finds both in one pass, rescaling the sum as the maximum grows.
//
// RMS norm needs no maximum, so both read its rows twice. Cross entropy has no last pass.
#include "kernels/common/row_operations.cuh"
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

template <typename Operation>
__global__ void __launch_bounds__(WG_ROW_MAX_BLOCK, 2)
    stream_rows(wg_row_reduction args, int alignment, bool is_online) {
    using T = typename Operation::Type;
    using Piece = rows::Vectors<T, WG_ROW_FEW_VECTORS>;
    __shared__ float2 of_warp[rows::max_warps];
    const int rank = static_cast<int>(threadIdx.x);
    const int64_t index = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
    if (index >= args.shape.rows) {
        return; // a whole warp, in a block without barriers
    }
    const rows::Row<T> row(args.shape, index, alignment);
    const auto for_pieces = [&](const auto &visit) {
#pragma unroll 1
        for (int first = rank; first < row.vectors;
             first += WG_ROW_FEW_VECTORS * static_cast<int>(blockDim.x)) {
            visit(Piece(row, first,
                        [&](int vector) { return load(row.input_vectors(args) + vector); }));
        }
    };
    const rows::Ends<T> ends(args, row, rank);
    const int label = Operation::has_labels ? rows::label_of(args, index) : -1;

    float2 stats = Operation::reduce([&](const auto &visit) {
        if (!is_online) {
            for_pieces([&](const Piece &piece) { piece.for_each(visit); });
        }
        ends.for_each(visit);
    });
    if (is_online) {
        for_pieces([&](const Piece &piece) { stats = rows::merge_piece<Operation>(stats, piece); });
    }
    Operation operation(static_cast<const T *>(args.x) + row.first, label, rank == 0);
    operation.finish(args, index, rows::merge_group<Operation>(stats, of_warp), rank == 0);
    if (args.out != nullptr) {
        for_pieces([&](const Piece &piece) { piece.template write<1>(args, row, operation); });
        ends.write(args, row, operation);
    }
}

wg_row_reduction reduction_of(const wg_memory_call *call) {
    const Operands operands = operands_of(call);
    wg_row_reduction args = {};
    args.shape = wg_memory_row_shape(call->problem);
    args.x = operands.in;
    args.is_norm = call->problem->pattern == WG_MEMORY_RMSNORM;
    args.norm.gain = operands.aux;
    args.norm.epsilon = WG_MEMORY_RMS_EPSILON;
    args.softmax.scale = 1;
    if (call->problem->pattern == WG_MEMORY_CROSS_ENTROPY) {
        args.softmax.loss = static_cast<float *>(operands.out);
        args.softmax.labels = static_cast<const int32_t *>(operands.aux);
    } else {
        args.out = operands.out;
    }
    return args;
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_rows(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_row_reduction args = reduction_of(call);
    const wg_row_tiling &tiling = call->tuning.rows;
    const int64_t tiles = wg::ceil_div<int64_t>(args.shape.rows, tiling.block_rows);
    if (call->plan) {
        call->plan->tiles = tiles * tiling.splits;
        call->plan->workspace_bytes = wg_row_workspace_bytes(&args.shape, &tiling);
        return true;
    }
    if (call->tuning.form == WG_FORM_ON_CHIP) {
        return wg_launch_row_reduction(&args, &tiling, call->device, call->buffers, call->why);
    }
    const wg::Launch shape = {dim3(static_cast<unsigned>(tiles)),
                              dim3(tiling.group, tiling.block_rows)};
    return wg::rows::with_operation(args, call->why, [&](auto *operation) {
        return wg::launch(stream_rows<std::remove_pointer_t<decltype(operation)>>, shape,
                          call->buffers, call->why, args,
                          wg_row_alignment(&args.shape, tiling.group),
                          call->tuning.form == WG_FORM_ONLINE);
    });
}
