/* wgmma. The four warps of a warpgroup meet at each, and the last to arrive computes it for all. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"
#include "tests/emulator/tensor_core.h"
#include "tests/emulator/tma.h"

enum { ROWS = EMU_CORE_ROWS, ROW_BYTES = EMU_CORE_ROW_BYTES, MAX_COLUMN_CORES = 32 };
enum { ACCUMULATORS, A, B, SCALE_D, A_SIGN, B_SIGN };

typedef struct {
    uint32_t start, leading, stride, swizzle, base;
    bool k_major;
} matrix_descriptor;

static matrix_descriptor read_descriptor(const emu_warp *warp, const emu_operand *operand,
                                         bool k_major) {
    static const uint32_t SWIZZLES[] = {0, 128, 64, 32};
    const uint64_t bits = emu_read(warp, operand, 0);
    if (bits != emu_read(warp, operand, EMU_LANES - 1)) {
        emu_fault(warp, "the lanes' matrix descriptors differ");
    }
    return (matrix_descriptor){.start = (uint32_t)(bits & 0x3fff) << 4,
                               .leading = (uint32_t)(bits >> 16 & 0x3fff) << 4,
                               .stride = (uint32_t)(bits >> 32 & 0x3fff) << 4,
                               .base = (uint32_t)(bits >> 49 & 7) << 7,
                               .swizzle = SWIZZLES[bits >> 62],
                               .k_major = k_major};
}

/* Before the swizzle. `across` counts core matrices along m or n. */
static uint32_t core_start(const matrix_descriptor *from, uint32_t across, uint32_t along_k) {
    if (!from->swizzle) {
        return from->start + across * from->stride + along_k * from->leading;
    }
    if (from->k_major) {
        return from->start + across * from->stride + along_k * ROW_BYTES;
    }
    const uint32_t side_by_side = from->swizzle / ROW_BYTES;
    return from->start + across % side_by_side * ROW_BYTES + across / side_by_side * from->leading +
           along_k * from->stride;
}

typedef struct {
    emu_warp *readers; /* the writes must be visible to each */
    int reader_count;
    emu_stamp stamp;
    const emu_stamp *first;   /* the write of the tile's first row */
    const emu_stamp *cleared; /* the last write that was found to be visible to them */
} tile_read;

static const emu_cell *cell_at(const emu_warp *warp, uint32_t address) {
    emu_find_shared(warp, warp->block->rank << EMU_RANK_SHIFT | address, ROW_BYTES, ROW_BYTES);
    return &warp->block->shadow[address / EMU_CELL_BYTES];
}

static uint32_t swizzled(const matrix_descriptor *from, uint32_t address) {
    return emu_swizzle(address - from->base, from->swizzle) + from->base;
}

static tile_read start_tile_read(emu_warp *readers, int count, const matrix_descriptor *from,
                                 emu_stamp stamp) {
    return (tile_read){readers, count, stamp, &cell_at(readers, swizzled(from, from->start))->write,
                       NULL};
}

/* A kernel may load fewer rows than wgmma reads, and discard what comes of the rest. So in a tile
 * that the TMA unit began, a row written by anything else is not a race, but reads as poison unless
 * that write is visible. */
static bool read_row(tile_read *read, uint32_t address) {
    const emu_block *block = read->readers->block;
    const emu_stamp *write = &cell_at(read->readers, address)->write;
    const int strictness = read->readers->grid->checks_races;
    const bool may_be_spare =
        emu_is_async(read->first) && write->actor != read->first->actor && strictness < 2;
    if (!may_be_spare) {
        emu_record(&block->shadow[address / EMU_CELL_BYTES].read, read->stamp, UINT16_MAX);
    }
    if (read->cleared && write->time == read->cleared->time &&
        write->actor == read->cleared->actor) {
        return true;
    }
    for (int i = 0; i < read->reader_count && strictness > 0; i++) {
        if (may_be_spare && !emu_is_visible(&read->readers[i], write, true)) {
            return false;
        }
        emu_check_read(&read->readers[i], block, address, ROW_BYTES, true);
    }
    read->cleared = write;
    return true;
}

static void read_core(tile_read *read, const matrix_descriptor *from, uint32_t across,
                      uint32_t along_k, uint8_t bytes[EMU_CORE_BYTES]) {
    const uint32_t start = core_start(from, across, along_k);
    const uint32_t pitch = from->swizzle ? from->swizzle : ROW_BYTES;
    for (uint32_t row = 0; row < ROWS; row++, bytes += ROW_BYTES) {
        const uint32_t address = swizzled(from, start + row * pitch);
        if (read_row(read, address)) {
            memcpy(bytes, read->readers->block->shared + address, ROW_BYTES);
        } else {
            memset(bytes, EMU_POISON, ROW_BYTES);
        }
    }
}

static bool has_a_in_registers(const emu_instruction *in) {
    return emu_group_size(in, A) > 1;
}

/* Only 16-bit types have these operands, and A has none if it is in registers. */
static bool is_k_major(const emu_warp *warp, const emu_instruction *in, int operand) {
    const int group = in->group_count - (operand == A ? 2 : 1);
    return emu_bytes(in->source_type) != 2 || emu_word(warp, emu_group(in, group), 0) == 0;
}

static void read_a(emu_warp *warp, const emu_instruction *in, emu_stamp stamp,
                   emu_core_matrix a[4]) {
    if (has_a_in_registers(in)) {
        for (int i = 0; i < 4; i++) {
            emu_widen_core_matrix(in->source_type, emu_source(warp, emu_group(in, A) + i), false,
                                  &a[i]);
        }
        return;
    }
    const matrix_descriptor from = read_descriptor(warp, emu_group(in, A), is_k_major(warp, in, A));
    tile_read read = start_tile_read(warp, 1, &from, stamp);
    for (uint32_t i = 0; i < 4; i++) {
        uint8_t bytes[EMU_CORE_BYTES];
        read_core(&read, &from, 2 * (uint32_t)(warp->index % EMU_WARPGROUP) + i % 2, i / 2, bytes);
        emu_widen_core_matrix(in->source_type, bytes, !from.k_major, &a[i]);
    }
}

static void read_b(emu_warp *warps, const emu_instruction *in, emu_stamp stamp,
                   emu_core_matrix b[][EMU_CORES_ALONG_K]) {
    const matrix_descriptor from =
        read_descriptor(warps, emu_group(in, B), is_k_major(warps, in, B));
    tile_read read = start_tile_read(warps, EMU_WARPGROUP, &from, stamp);
    for (uint32_t across = 0; across < in->count; across++) {
        for (uint32_t along_k = 0; along_k < EMU_CORES_ALONG_K; along_k++) {
            uint8_t bytes[EMU_CORE_BYTES];
            read_core(&read, &from, across, along_k, bytes);
            emu_widen_core_matrix(in->second_type, bytes, from.k_major, &b[across][along_k]);
        }
    }
}

static uint16_t actor_of(const emu_warp *warp) {
    return (uint16_t)(warp->block->first_warpgroup_actor + warp->index / EMU_WARPGROUP);
}

static void multiply(emu_warp *warps, const emu_instruction *in) {
    static emu_core_matrix b[MAX_COLUMN_CORES][EMU_CORES_ALONG_K];
    const int registers = emu_group_size(in, ACCUMULATORS);
    const bool is_negated = emu_is_float(in->type) && emu_word(warps, emu_group(in, A_SIGN), 0) !=
                                                          emu_word(warps, emu_group(in, B_SIGN), 0);
    const emu_stamp stamp = emu_stamp_of(warps, actor_of(warps), warps->wgmma_commits + 1, true);
    read_b(warps, in, stamp, b);
    for (emu_warp *warp = warps; warp < warps + EMU_WARPGROUP; warp++) {
        if (emu_read(warp, emu_group(in, B), 0) != emu_read(warps, emu_group(in, B), 0)) {
            emu_fault(warp, "the warps of a warpgroup have different descriptors of B");
        }
        emu_core_matrix a[4];
        read_a(warp, in, stamp, a);
        const bool adds = emu_predicate(warp, emu_group(in, SCALE_D));
        emu_mma mma = {a, NULL, EMU_CORES_ALONG_K, in->source_type, in->type, is_negated ? -1 : 1};
        const emu_operand *accumulators = in->operands;
        for (int across = 0; across < in->count; across++, accumulators += registers / in->count) {
            mma.b = b[across];
            emu_multiply(warp, &mma, accumulators, adds ? accumulators : NULL);
        }
        warp->wgmmas_issued = warp->wgmma_commits + 1;
        for (int i = 0; i < registers; i++) {
            warp->wgmma_group_of[in->operands[i].at / EMU_LANES] = warp->wgmmas_issued;
        }
        warp->is_released = true;
    }
    emu_note_progress(warps);
}

static void run_wgmma(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const int first = warp->index / EMU_WARPGROUP * EMU_WARPGROUP;
    emu_warp *warps = &warp->block->warps[first];
    if (!warp->has_arrived) {
        emu_require_whole_warp(warp, lanes);
        if (!warp->has_wgmma_fence || first + EMU_WARPGROUP > (int)warp->grid->warps) {
            emu_fault(warp, "wgmma needs a whole warpgroup, and a wgmma.fence before the first");
        }
        warp->has_arrived = true;
        int met = 0;
        for (int i = 0; i < EMU_WARPGROUP; i++) {
            met += warps[i].has_arrived && !warps[i].is_released && warps[i].current == in;
        }
        if (met == EMU_WARPGROUP) {
            multiply(warps, in);
        }
    }
    warp->has_arrived = warp->stalls = !warp->is_released;
    warp->is_released = false;
}

static void run_fence(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    warp->has_wgmma_fence = true;
}

static void run_commit(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    warp->wgmma_commits++;
}

static void run_wait(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const uint32_t latest = emu_word(warp, in->operands, 0);
    if (warp->wgmma_commits > warp->wgmmas_done + latest) {
        warp->wgmmas_done = warp->wgmma_commits - latest;
        emu_advance_clock(warp->clock, actor_of(warp), warp->wgmmas_done);
    }
}

/* A move is only the compiler renaming a register, so it passes the wait on. */
void emu_check_accumulators(emu_warp *warp, const emu_instruction *in) {
    const int results = in->writes ? emu_group_size(in, 0) : 0;
    uint32_t awaited = 0;
    for (int i = results; i < emu_operand_count(in); i++) {
        const emu_operand *operand = &in->operands[i];
        if (operand->kind == EMU_REGISTER && operand->planes == 1 &&
            warp->wgmma_group_of[operand->at / EMU_LANES] > warp->wgmmas_done) {
            awaited = warp->wgmma_group_of[operand->at / EMU_LANES];
        }
    }
    if (awaited && !in->is_move && warp->grid->checks_races) {
        emu_fault(
            warp,
            "race: this reads an accumulator of wgmma before wgmma.wait_group has covered it");
    }
    for (int i = 0; i < results && !in->accumulates; i++) {
        if (in->operands[i].planes == 1) {
            warp->wgmma_group_of[in->operands[i].at / EMU_LANES] = awaited;
        }
    }
}

emu_handler *emu_decode_wgmma(emu_opcode *opcode, emu_instruction *in) {
    static emu_handler *const HANDLERS[] = {NULL, run_fence, run_commit, run_wait, run_wgmma};
    emu_handler *run =
        HANDLERS[1 + emu_take_one(opcode, "fence commit_group wait_group mma_async")];
    int m = 0;
    int n = 0;
    int k = 0;
    emu_drop(opcode, "sync aligned");
    emu_take_shape(opcode, &m, &n, &k);
    in->flow = EMU_COLLECTIVE;
    in->writes = in->accumulates = run == run_wgmma;
    in->count = (uint8_t)(n / ROWS);
    in->type = emu_take_type(opcode);
    in->source_type = emu_take_type(opcode);
    in->second_type = emu_take_type(opcode);
    return run;
}
