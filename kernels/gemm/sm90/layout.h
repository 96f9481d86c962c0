/* How the Hopper pipeline is laid over one product: pure arithmetic, with no call to CUDA. */
#ifndef WG_GEMM_SM90_LAYOUT_H
#define WG_GEMM_SM90_LAYOUT_H

#include "kernels/gemm/sm90/params.h"

/* Two blocks, or two consumers: one above the other share B; side by side, A. */
typedef enum { WG_UNSPLIT, WG_SPLIT_M, WG_SPLIT_N, WG_PAIRINGS } wg_pairing;

/* Values of `split` that are no number of pieces. */
enum { WG_PARALLEL_SPLIT_K = -1, WG_STREAM_K = 0, WG_WHOLE_TILES = 1 };

/* All in wgmma's terms, which are the product's unless it is swapped. */
typedef struct {
    int slabs, width;     /* the kernel's */
    wg_pairing consumers; /* apart, they take tiles in turn */
    wg_pairing blocks;
    int split;         /* into how many pieces along k each tile of the last wave is cut */
    bool swapped;      /* computes the transpose, so that the fine steps of width fall along m */
    bool narrow_boxes; /* for a B whose rows run along n */
} wg_hopper_choice;

WG_INLINE int wg_tile_rows(const wg_hopper_choice *choice) {
    return choice->slabs * WG_HOPPER_SLAB_ROWS * (choice->consumers == WG_SPLIT_M ? 2 : 1);
}

WG_INLINE int wg_tile_columns(const wg_hopper_choice *choice) {
    return choice->width * (choice->consumers == WG_SPLIT_N ? 2 : 1);
}

typedef struct {
    wg_hopper_job job;                /* but for `used_maps` and its workspace */
    int sum_count;                    /* matrices of sums in the workspace, if it is sliced */
    int64_t counter_bytes, sum_bytes; /* the workspace, in this order */
    double waves;
} wg_hopper_layout;

/* The product's operand that a feed loads. */
const wg_matrix *wg_source_of(const wg_matmul *matmul, const wg_hopper_job *job, int feed);

/* Returns false if the choice makes no sense for this product. */
bool wg_hopper_lay_out(const wg_matmul *matmul, const wg_device *device,
                       const wg_hopper_choice *choice, wg_hopper_layout *layout);

/* An estimate in SM cycles, good enough to rank layouts for a race. */
double wg_hopper_cost(const wg_matmul *matmul, const wg_hopper_choice *choice,
                      const wg_hopper_layout *layout);

#endif
