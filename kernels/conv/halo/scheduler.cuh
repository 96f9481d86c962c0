// The order in which a persistent block of the halo kernel takes its tiles, and their stages.
#pragma once

#include "kernels/conv/halo/params.h"

namespace wg::halo {

using Params = wg_halo_params;

// One tile of accumulators. Rows and columns count the pixels of one phase.
struct Tile {
    int n_tile, group;
    int image, row, column;
    int first_sub_filter, end_sub_filter;
};

// A phase of dgrad that no tap reaches is one step, whose loads lie outside their tensors and so
// give zeros.
struct SubFilter {
    wg_stride_phase h, w;
    int chunks;
    bool is_empty;

    __device__ SubFilter(const Params &params, int index) {
        const auto [row, column] = wg_divide(index, params.phases_w);
        h = params.dim_h.phase[row];
        w = params.dim_w.phase[column];
        is_empty = h.taps * w.taps == 0;
        chunks = is_empty ? 1 : params.chunks;
        h.taps = is_empty ? 1 : h.taps;
        w.taps = is_empty ? 1 : w.taps;
    }
};

// Calls visit(tile) for the tiles of one item: one, or for dgrad perhaps one for each phase.
template <typename Visit>
__device__ __forceinline__ void for_each_tile_of(const Params &params, int item,
                                                 const Visit &visit) {
    const wg_division n = wg_divide(item, params.n_tiles);
    const wg_division group = wg_divide(n.quotient, params.groups);
    const wg_division w = wg_divide(group.quotient, params.tiles_w);
    const wg_division h = wg_divide(w.quotient, params.tiles_h);
    const wg_division image = wg_divide(h.quotient, params.tiles_n);
    // The last phases tend to have the most taps, so they start first.
    const int end = params.sub_filters - image.quotient;
    const int per_tile = params.is_dgrad ? 1 : params.sub_filters;
    int first = params.splits_phases ? end - 1 : 0;
#pragma unroll 1
    do {
        visit(Tile{n.remainder, group.remainder, image.remainder * params.tile_images,
                   h.remainder * params.tile_rows, w.remainder * params.tile_columns, first,
                   first + per_tile});
        first += per_tile;
    } while (first < end);
}

template <typename Visit>
__device__ __forceinline__ void for_each_tile(const Params &params, const Visit &visit) {
#pragma unroll 1
    for (int item = static_cast<int>(blockIdx.x); item < params.items; item += params.blocks) {
        for_each_tile_of(params, item, visit);
    }
}

// Calls visit(sub_filter, chunk) for each of a tile's patches. These loops have no path around
// them, which would make ptxas serialise the MMAs.
template <typename Visit>
__device__ __forceinline__ void for_each_patch(const Params &params, const Tile &tile,
                                               const Visit &visit) {
    int index = tile.first_sub_filter;
#pragma unroll 1
    do {
        const SubFilter filter(params, index);
        int chunk = 0;
#pragma unroll 1
        do {
            visit(filter, chunk);
        } while (++chunk < filter.chunks);
    } while (++index < tile.end_sub_filter);
}

template <typename Visit>
__device__ __forceinline__ void for_each_tap(const SubFilter &filter, const Visit &visit) {
    int r = 0;
    int s = 0;
#pragma unroll 1
    do {
        visit(r, s);
        if (++s == filter.w.taps) {
            s = 0;
            r++;
        }
    } while (r < filter.h.taps);
}

} // namespace wg::halo
