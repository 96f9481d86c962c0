/* Asynchronous copies: cp.async, and the TMA unit's plain bulk copies. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"
#include "tests/emulator/tma.h"

enum { CELL = EMU_CELL_BYTES, BARRIER_BYTES = 8 };

/* ---- cp.async ---- */

/* The optional fourth operand is a size, or a predicate to ignore the source. */
static uint32_t source_bytes(const emu_warp *warp, const emu_instruction *in, uint32_t lane,
                             uint32_t bytes) {
    const emu_operand *limit = &in->operands[3];
    if (!in->mode) {
        return bytes;
    }
    return limit->planes ? emu_word(warp, limit, lane)
                         : (emu_predicate(warp, limit) >> lane & 1 ? 0 : bytes);
}

static void run_copy(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_stamp stamp = emu_queue_stamp(warp, &warp->copies, false);
    const uint32_t bytes = emu_word(warp, &in->operands[2], 0);
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t taken = source_bytes(warp, in, lane, bytes);
        if (taken > bytes) {
            emu_fault(warp, "the source size %u is more than the copy's %u", taken, bytes);
        }
        const emu_shared_address to = emu_shared_operand(warp, in->operands, lane, bytes, bytes);
        uint8_t padded[CELL] = {0};
        const uint64_t address = emu_address(warp, &in->operands[1], lane);
        /* As compute-sanitizer does, it wants all of a source in bounds if any of it is read. */
        const uint8_t *from = taken ? emu_find_global(warp, address, bytes, bytes, false) : padded;
        if (taken == CELL) {
            emu_write_shared(warp, to.block, to.address, from, CELL, stamp);
        } else {
            memmove(padded, from, taken);
            emu_write_shared(warp, to.block, to.address, padded, bytes, stamp);
        }
    }
}

static emu_queue *queue_of(emu_warp *warp, const emu_instruction *in) {
    return in->mode ? &warp->bulk_copies : &warp->copies;
}

static void run_commit(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    emu_commit(queue_of(warp, in), lanes);
}

static void run_wait(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    emu_await(warp, queue_of(warp, in), lanes, emu_word(warp, in->operands, 0));
}

static void run_wait_for_all(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    run_commit(warp, in, lanes);
    run_wait(warp, in, lanes);
}

/* Without .noinc, the arrival is first added to those that are pending. */
static void run_arrival(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    emu_commit(&warp->copies, 0);
    EMU_EACH_LANE (lane, lanes) {
        emu_mbarrier *barrier = emu_find_mbarrier(
            warp, emu_shared_operand(warp, in->operands, lane, BARRIER_BYTES, BARRIER_BYTES));
        emu_advance_clock(barrier->gathered, warp->copies.actor, warp->copies.commits);
        emu_advance_mbarrier(warp, barrier, in->mode, 0);
    }
}

/* ---- Bulk copies ---- */

static void complete_in_block(emu_warp *warp, const emu_instruction *in, uint32_t to_address,
                              uint32_t barrier_address, const emu_bulk_load *load) {
    const emu_shared_address to = emu_find_shared(warp, to_address, load->bytes, load->alignment);
    const emu_shared_address location =
        emu_find_shared(warp, barrier_address, BARRIER_BYTES, BARRIER_BYTES);
    if (location.block != to.block) {
        emu_fault(warp, "a copy's mbarrier must be in the block that it copies to");
    }
    emu_mbarrier *barrier = emu_find_mbarrier(warp, location);
    const emu_stamp stamp = emu_mbarrier_stamp(warp, barrier);
    for (uint32_t at = 0; at < load->bytes; at += CELL) {
        const uint32_t address = emu_swizzle(to.address + at, load->swizzle);
        if (in->flags & EMU_REDUCES) {
            emu_reduce_into(in->mode, in->type, to.block->shared + address, load->data + at, CELL);
        } else {
            emu_write_shared(warp, to.block, address, load->data + at, CELL, stamp);
        }
    }
    emu_advance_mbarrier(warp, barrier, 0, -(int64_t)load->bytes);
}

void emu_complete_bulk_load(emu_warp *warp, const emu_instruction *in, uint32_t lane,
                            const emu_bulk_load *load) {
    const uint32_t to = (uint32_t)emu_address(warp, in->operands, lane);
    const uint32_t barrier = (uint32_t)emu_address(warp, load->barrier, lane);
    if (!load->ranks) {
        complete_in_block(warp, in, to, barrier, load);
        return;
    }
    const uint32_t offsets = (1U << EMU_RANK_SHIFT) - 1;
    EMU_EACH_LANE (rank, emu_word(warp, load->ranks, lane) & UINT16_MAX) {
        const uint32_t base = rank << EMU_RANK_SHIFT;
        complete_in_block(warp, in, base | (to & offsets), base | (barrier & offsets), load);
    }
}

static uint32_t bulk_bytes(const emu_warp *warp, const emu_instruction *in, uint32_t lane) {
    const uint32_t bytes = emu_word(warp, &in->operands[2], lane);
    if (bytes % CELL != 0) {
        emu_fault(warp, "misaligned: a bulk copy of %u bytes is no multiple of 16", bytes);
    }
    return bytes;
}

static const uint8_t *read_shared(const emu_warp *warp, const emu_instruction *in, uint32_t lane,
                                  uint32_t bytes, emu_stamp stamp) {
    const emu_shared_address from = emu_shared_operand(warp, &in->operands[1], lane, bytes, CELL);
    for (uint32_t at = 0; at < bytes; at += CELL) {
        emu_note_read(warp, from.block, from.address + at, CELL, stamp);
    }
    return from.block->shared + from.address;
}

static void run_bulk_load(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t bytes = bulk_bytes(warp, in, lane);
        emu_bulk_load load = {.bytes = bytes,
                              .alignment = CELL,
                              .barrier = &in->operands[3],
                              .ranks = in->flags & EMU_MULTICAST ? &in->operands[4] : NULL};
        if (in->space == EMU_SHARED) {
            const emu_mbarrier *barrier = emu_find_mbarrier(
                warp, emu_shared_operand(warp, load.barrier, lane, BARRIER_BYTES, BARRIER_BYTES));
            load.data = read_shared(warp, in, lane, bytes, emu_mbarrier_stamp(warp, barrier));
        } else if (bytes > 0) {
            load.data = emu_find_global(warp, emu_address(warp, &in->operands[1], lane), bytes,
                                        CELL, false);
        }
        if (bytes > 0) {
            emu_complete_bulk_load(warp, in, lane, &load);
        }
    }
}

static void run_bulk_store(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_stamp stamp = emu_queue_stamp(warp, &warp->bulk_copies, true);
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t bytes = bulk_bytes(warp, in, lane);
        const uint8_t *from = read_shared(warp, in, lane, bytes, stamp);
        uint8_t *to =
            emu_find_global(warp, emu_address(warp, in->operands, lane), bytes, CELL, true);
        if (in->flags & EMU_REDUCES) {
            emu_reduce_into(in->mode, in->type, to, from, bytes);
        } else {
            memcpy(to, from, bytes);
        }
    }
    emu_note_progress(warp);
}

static emu_handler *decode_bulk(emu_opcode *opcode, emu_instruction *in) {
    const bool stores = emu_take_space(opcode) == EMU_GLOBAL;
    in->space = emu_take_space(opcode);
    in->flags = emu_take(opcode, "multicast::cluster") ? EMU_MULTICAST : 0;
    in->flags |= emu_take(opcode, "im2col im2col_no_offs") ? EMU_IM2COL : 0;
    if (emu_take(opcode, "reduce")) {
        in->flags |= EMU_REDUCES;
        in->mode = (uint8_t)emu_take_one(opcode, EMU_REDUCTIONS);
        in->type = emu_take_type(opcode);
    }
    emu_drop(opcode, "tile noftz bulk_group mbarrier::complete_tx::bytes");
    if (emu_take(opcode, "tensor")) {
        in->count = (uint8_t)(1 + emu_take_one(opcode, "1d 2d 3d 4d 5d"));
        return stores ? emu_store_tensor : emu_load_tensor;
    }
    return stores ? run_bulk_store : run_bulk_load;
}

emu_handler *emu_decode_copy(emu_opcode *opcode, emu_instruction *in) {
    static emu_handler *const GROUPING[] = {run_commit, run_wait, run_wait_for_all};
    const bool is_bulk = emu_take(opcode, "bulk");
    const bool has_hint = emu_take(opcode, "L2::cache_hint");
    const int grouping = emu_take_one(opcode, "commit_group wait_group wait_all");
    in->flow = EMU_MASKED;
    in->writes = false;
    emu_drop(opcode, "async read");
    if (grouping >= 0) {
        in->mode = is_bulk;
        return GROUPING[grouping];
    }
    if (emu_take(opcode, "prefetch")) {
        opcode->count = 0;
        return emu_do_nothing;
    }
    if (is_bulk) {
        return decode_bulk(opcode, in);
    }
    emu_drop(opcode, "ca cg shared shared::cta global L2::64B L2::128B L2::256B");
    if (emu_take(opcode, "mbarrier")) {
        in->mode = emu_take(opcode, "noinc");
        emu_drop(opcode, "arrive b64");
        return run_arrival;
    }
    in->mode = in->group_count > 3 + has_hint;
    return run_copy;
}
