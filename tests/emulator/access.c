/* Loads, stores and atomics. */
#include "tests/emulator/access.h"

#include "tests/emulator/decode.h"
#include "tests/emulator/lexer.h"

#include <inttypes.h>
#include <math.h>

enum { SYNCHRONISES = 1, VECTOR_BYTES = 16 };

/* ---- Addresses ---- */

static void check_predecessor(const emu_warp *warp, const emu_allocation *allocation, bool writes) {
    if (writes || allocation->written_by + 1 == warp->grid->serial) {
        emu_fault(warp, "race: the kernel may start early, and %s before griddepcontrol.wait",
                  writes ? "writes global memory" : "reads its predecessor's output");
    }
}

uint8_t *emu_find_global(const emu_warp *warp, uint64_t address, size_t bytes, uint32_t alignment,
                         bool writes) {
    emu_allocation *allocation = warp->grid->recent;
    if (!emu_contains(allocation, address, bytes)) {
        allocation = warp->grid->recent = emu_allocation_near(address);
    }
    if (!emu_contains(allocation, address, bytes)) {
        emu_fault(warp,
                  "out of bounds: a global %s of %zu bytes at %#" PRIx64
                  ", which is offset %" PRIu64 " from an allocation of %zu",
                  writes ? "write" : "read", bytes, address, address - allocation->start,
                  allocation->bytes);
    }
    if (address & (alignment - 1)) {
        emu_fault(warp, "misaligned: the global address %#" PRIx64 " is no multiple of %u", address,
                  alignment);
    }
    if (!emu_clock_time(warp->clock, EMU_PREDECESSOR) && warp->grid->checks_races) {
        check_predecessor(warp, allocation, writes);
    }
    if (writes) {
        allocation->written_by = warp->grid->serial;
    }
    return (uint8_t *)(uintptr_t)address;
}

emu_shared_address emu_find_remote(const emu_warp *warp, uint32_t address, uint32_t bytes,
                                   uint32_t alignment) {
    const emu_grid *grid = warp->grid;
    const uint32_t rank = address >> EMU_RANK_SHIFT;
    const uint32_t own = address - (rank << EMU_RANK_SHIFT);
    if (rank >= grid->cluster_size || own < EMU_SHARED_BASE ||
        (uint64_t)own + bytes > grid->shared_end) {
        emu_fault(warp,
                  "out of bounds: %u bytes at shared address %u of rank %u, where %u blocks have "
                  "addresses %d to %u",
                  bytes, own, rank, grid->cluster_size, EMU_SHARED_BASE, grid->shared_end);
    }
    if (own & (alignment - 1)) {
        emu_fault(warp, "misaligned: the shared address %u is no multiple of %u", own, alignment);
    }
    emu_block *block = &warp->block->cluster->blocks[rank];
    if (block != warp->block && warp->current->stays_in_block) {
        emu_fault(warp, "an address of rank %u needs .shared::cluster in rank %u", rank,
                  warp->block->rank);
    }
    if (!block->running) {
        emu_fault(warp, "the block of rank %u has exited, and its shared memory is gone", rank);
    }
    return (emu_shared_address){block, own};
}

uint8_t *emu_find_unshared(const emu_warp *warp, emu_space space, uint64_t address, uint32_t lane,
                           uint32_t bytes, bool writes) {
    if (space == EMU_GLOBAL) {
        return emu_find_global(warp, address, bytes, bytes, writes);
    }
    const emu_kernel *kernel = warp->grid->kernel;
    const bool is_local = space == EMU_LOCAL;
    const size_t size = is_local ? kernel->local_bytes : kernel->parameter_bytes;
    const uint32_t offset = (uint32_t)address;
    if ((size_t)offset + bytes > size || offset & (bytes - 1) || (writes && !is_local)) {
        emu_fault(warp, "out of bounds or misaligned: %u bytes at %u in %zu bytes of %s", bytes,
                  offset, size, is_local ? "local memory" : "read-only parameters");
    }
    return (is_local ? warp->local + lane * size : warp->grid->launch->parameters) + offset;
}

static emu_space space_at(const emu_instruction *in, uint64_t address) {
    return in->space == EMU_GENERIC ? emu_space_of(address) : in->space;
}

/* Atomics and volatile accesses are treated as acquire-release. */
static uint8_t *find_synchronising(emu_warp *warp, emu_shared_address location) {
    emu_join(warp->block->cluster, warp->clock, location.block->atomics);
    emu_join(warp->block->cluster, location.block->atomics, warp->clock);
    emu_advance_clock(warp->clock, warp->actor, emu_clock_time(warp->clock, warp->actor) + 1);
    return location.block->shared + location.address;
}

/* ---- Loads and stores ---- */

static inline void put(void *to, const void *from, uint32_t bytes) {
    for (uint32_t size = 1; size <= VECTOR_BYTES; size *= 2) { /* unrolls into fixed sizes */
        if (bytes == size) {
            memcpy(to, from, size);
        }
    }
}

static const uint8_t *find_readable(emu_warp *warp, const emu_instruction *in, uint64_t address,
                                    uint32_t lane, uint32_t bytes, bool is_first) {
    const emu_space space = space_at(in, address);
    if (space != EMU_SHARED) {
        return emu_find_unshared(warp, space, address, lane, bytes, false);
    }
    const emu_shared_address location = emu_find_shared(warp, (uint32_t)address, bytes, bytes);
    if (!(in->flags & SYNCHRONISES)) {
        emu_note_read(warp, location.block, location.address, bytes, emu_own_stamp(warp));
    } else if (is_first) {
        find_synchronising(warp, location);
    }
    return location.block->shared + location.address;
}

static inline void fetch(uint32_t *plane, const uint8_t *const from[], size_t offset,
                         size_t bytes) {
#pragma GCC unroll 32 /* or it becomes a gather, which is slower */
    for (int i = 0; i < EMU_LANES; i++) {
        uint32_t word = 0;
        memcpy(&word, from[i] + offset, bytes);
        plane[i] = word;
    }
}

static void load_element(emu_warp *warp, const emu_instruction *in, const uint8_t *const from[],
                         uint32_t element, uint32_t lanes) {
    const uint32_t bytes = emu_bytes(in->type);
    const size_t offset = (size_t)element * bytes;
    const uint32_t sign = emu_is_signed(in->type) && bytes < 8 ? 1U << (8 * bytes - 1) : 0;
    uint32_t *to = emu_target(warp, &in->operands[element]);
    uint32_t plane[EMU_LANES];
    if (bytes >= 4) {
        fetch(plane, from, offset, 4);
    } else if (bytes == 2) {
        fetch(plane, from, offset, 2);
    } else {
        fetch(plane, from, offset, 1);
    }
    for (int i = 0; i < EMU_LANES; i++) {
        plane[i] = (plane[i] ^ sign) - sign;
    }
    emu_merge(to, plane, lanes);
    if (in->operands[element].planes == 2) {
        for (int i = 0; i < EMU_LANES; i++) {
            plane[i] = sign ? (uint32_t)((int32_t)plane[i] >> 31) : 0;
        }
        if (bytes == 8) {
            fetch(plane, from, offset + 4, 4);
        }
        emu_merge(to + EMU_LANES, plane, lanes);
    }
}

static void broadcast(emu_warp *warp, const emu_instruction *in, const uint8_t *from,
                      uint32_t lanes) {
    for (size_t element = 0; element < in->count; element++) {
        const emu_operand *to = &in->operands[element];
        uint64_t bits[VECTOR_BYTES / sizeof(uint64_t)] = {0};
        put(bits, from + element * emu_bytes(in->type), emu_bytes(in->type));
        const uint64_t value = emu_extend(in->type, bits[0]);
        for (size_t half = 0; half < to->planes; half++) {
            uint32_t plane[EMU_LANES];
            for (int i = 0; i < EMU_LANES; i++) {
                plane[i] = (uint32_t)(value >> 32 * half);
            }
            emu_merge(emu_target(warp, to) + half * EMU_LANES, plane, lanes);
        }
    }
}

/* Where the lanes' addresses lie, relative to the first's. */
typedef struct {
    uint64_t first;
    int32_t offsets[EMU_LANES]; /* 0 in idle lanes */
    int32_t min, max;
    uint32_t bits; /* that any offset has */
    bool is_near;  /* all have the same high half, and the rest holds */
} address_range;

static inline void find_address_range(const emu_warp *warp, const emu_operand *operand,
                                      uint32_t lanes, address_range *out) {
    const uint32_t *low = emu_source(warp, operand);
    const uint32_t *high = operand->planes == 2 ? low + EMU_LANES : emu_constants;
    const uint32_t first_low = low[emu_first_lane(lanes)];
    const uint32_t first_high = high[emu_first_lane(lanes)];
    int32_t min = 0;
    int32_t max = 0;
    uint32_t bits = 0;
    uint32_t far = 0;
    for (int i = 0; i < EMU_LANES; i++) {
        const uint32_t active = lanes & emu_lane_bits[i] ? UINT32_MAX : 0;
        const int32_t offset = out->offsets[i] = (int32_t)((low[i] - first_low) & active);
        far |= ((high[i] ^ first_high) | (low[i] ^ first_low) >> 31) & active;
        min = offset < min ? offset : min;
        max = offset > max ? offset : max;
        bits |= (uint32_t)offset;
    }
    out->first = emu_address(warp, operand, emu_first_lane(lanes));
    out->min = min;
    out->max = max;
    out->bits = bits;
    out->is_near = far == 0;
}

/* The first lane's pointer, if all lanes are aligned and in one allocation, which one check covers.
 */
static uint8_t *find_in_one_allocation(const emu_warp *warp, const emu_instruction *in,
                                       const address_range *range, uint32_t bytes, bool writes) {
    if (!range->is_near || range->bits & (bytes - 1) || space_at(in, range->first) != EMU_GLOBAL) {
        return NULL;
    }
    uint8_t *first = emu_find_global(warp, range->first, bytes, bytes, writes);
    const size_t span = (size_t)((int64_t)range->max - range->min) + bytes;
    return emu_contains(warp->grid->recent, range->first + (uint64_t)range->min, span) ? first
                                                                                       : NULL;
}

static void run_load(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    static const uint8_t nothing[VECTOR_BYTES];
    const emu_operand *address = &in->operands[in->count];
    const uint32_t bytes = in->count * emu_bytes(in->type);
    warp->has_polled |= in->flags & SYNCHRONISES;
    address_range range;
    find_address_range(warp, address, lanes, &range);
    if (range.is_near && !range.bits && space_at(in, range.first) != EMU_LOCAL) {
        broadcast(warp, in, find_readable(warp, in, range.first, 0, bytes, true), lanes);
        return;
    }
    const uint8_t *first = find_in_one_allocation(warp, in, &range, bytes, false);
    const uint8_t *from[EMU_LANES];
    const uint8_t *base = first ? first : nothing;
    const int32_t used = first ? -1 : 0;
    for (int i = 0; i < EMU_LANES; i++) {
        from[i] = base + (range.offsets[i] & used);
    }
    EMU_EACH_LANE (lane, first ? 0 : lanes) {
        from[lane] = find_readable(warp, in, emu_address(warp, address, lane), lane, bytes,
                                   lane == emu_first_lane(lanes));
    }
    for (uint32_t element = 0; element < in->count; element++) {
        load_element(warp, in, from, element, lanes);
    }
}

/* st.async, which counts its bytes on an mbarrier. */
static void store_tracked(emu_warp *warp, const emu_instruction *in, uint32_t lane,
                          emu_shared_address location, const uint8_t *data, uint32_t bytes) {
    emu_mbarrier *barrier =
        emu_find_mbarrier(warp, emu_shared_operand(warp, emu_group(in, 2), lane, 8, 8));
    emu_write_shared(warp, location.block, location.address, data, bytes,
                     emu_mbarrier_stamp(warp, barrier));
    emu_advance_mbarrier(warp, barrier, 0, -(int64_t)bytes);
}

static void run_store(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t size = emu_bytes(in->type);
    const uint32_t bytes = in->count * size;
    address_range range;
    find_address_range(warp, in->operands, lanes, &range);
    uint8_t *first = find_in_one_allocation(warp, in, &range, bytes, true);
    EMU_EACH_LANE (lane, lanes) {
        uint8_t data[VECTOR_BYTES + sizeof(uint64_t)];
        for (size_t element = 0; element < in->count; element++) {
            const uint64_t value = emu_read(warp, &in->operands[1 + element], lane);
            memcpy(data + element * size, &value, sizeof value);
        }
        const uint64_t address = emu_address(warp, in->operands, lane);
        const emu_space space = space_at(in, address);
        if (space != EMU_SHARED) {
            put(first ? first + range.offsets[lane]
                      : emu_find_unshared(warp, space, address, lane, bytes, true),
                data, bytes);
            continue;
        }
        const emu_shared_address location = emu_find_shared(warp, (uint32_t)address, bytes, bytes);
        if (in->mode) {
            store_tracked(warp, in, lane, location, data, bytes);
        } else if (in->flags & SYNCHRONISES) {
            put(find_synchronising(warp, location), data, bytes);
        } else {
            emu_write_shared(warp, location.block, location.address, data, bytes,
                             emu_own_stamp(warp));
        }
    }
    emu_note_progress(warp);
}

static bool take_access(emu_opcode *opcode, emu_instruction *in) {
    in->flow = EMU_MASKED;
    in->space = emu_take_space(opcode);
    in->type = emu_take_type(opcode);
    in->flags = emu_take_ordering(opcode) ? SYNCHRONISES : 0;
    in->count = (uint8_t)(2 << (emu_take_one(opcode, "v2 v4 v8") + 1) >> 1);
    emu_drop(opcode, "nc ca cg cs lu cv wb wt noftz L1::evict_normal L1::evict_unchanged "
                     "L1::evict_first L1::evict_last L1::no_allocate L2::cache_hint L2::64B "
                     "L2::128B L2::256B");
    return in->type != EMU_NO_TYPE && in->count * emu_bytes(in->type) <= VECTOR_BYTES;
}

emu_handler *emu_decode_access(emu_opcode *opcode, emu_instruction *in) {
    in->writes = !emu_is(opcode->name, "st");
    in->mode = emu_take(opcode, "async") && emu_take(opcode, "mbarrier::complete_tx::bytes");
    return !take_access(opcode, in) ? NULL : in->writes ? run_load : run_store;
}

/* ---- Atomics ---- */

enum { ADD, MIN, MAX, AND, OR, XOR, INC, DEC, EXCH, CAS };

static uint64_t reduce_floats(int operation, emu_type type, uint64_t old, uint64_t value) {
    const emu_type element = emu_formats[type].element;
    uint64_t result = 0;
    for (int at = 0; at < emu_formats[type].bits; at += emu_formats[element].bits) {
        const double a = emu_value_of(element, old >> at);
        const double b = emu_value_of(element, value >> at);
        const double reduced = operation == ADD ? a + b : (operation == MIN ? fmin : fmax)(a, b);
        result |= emu_bits_of(element, reduced, EMU_NEAREST, false) << at;
    }
    return result;
}

uint64_t emu_reduce(int operation, emu_type type, uint64_t old, uint64_t value, uint64_t swap) {
    if (emu_is_float(type)) {
        return reduce_floats(operation, type, old, value);
    }
    const uint64_t a = emu_extend(type, old);
    const uint64_t b = emu_extend(type, value);
    const bool is_less = emu_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
    const uint64_t results[] = {
        [ADD] = a + b,
        [MIN] = is_less ? a : b,
        [MAX] = is_less ? b : a,
        [AND] = a & b,
        [OR] = a | b,
        [XOR] = a ^ b,
        [INC] = is_less ? a + 1 : 0,
        [DEC] = a == 0 || a > b ? b : a - 1,
        [EXCH] = b,
        [CAS] = a == b ? swap : a,
    };
    return results[operation];
}

void emu_reduce_into(int operation, emu_type type, uint8_t *to, const uint8_t *from, size_t bytes) {
    const size_t size = emu_bytes(type);
    for (size_t at = 0; at < bytes; at += size) {
        uint64_t old = 0;
        uint64_t value = 0;
        memcpy(&old, to + at, size);
        memcpy(&value, from + at, size);
        const uint64_t result = emu_reduce(operation, type, old, value, 0);
        memcpy(to + at, &result, size);
    }
}

static void run_atomic(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_operand *target = emu_group(in, in->writes);
    const uint32_t size = emu_bytes(in->type);
    const uint32_t bytes = in->count * size;
    EMU_EACH_LANE (lane, lanes) {
        const uint64_t address = emu_address(warp, target, lane);
        uint8_t *memory =
            space_at(in, address) == EMU_SHARED
                ? find_synchronising(warp, emu_find_shared(warp, (uint32_t)address, bytes, bytes))
                : emu_find_global(warp, address, bytes, bytes, true);
        for (int i = 0; i < in->count; i++, memory += size) {
            uint64_t old = 0;
            memcpy(&old, memory, size);
            const uint64_t result =
                emu_reduce(in->mode, in->type, old, emu_read(warp, &target[1 + i], lane),
                           in->mode == CAS ? emu_read(warp, &target[2], lane) : 0);
            if (memcmp(memory, &result, size) != 0) {
                memcpy(memory, &result, size);
                emu_note_progress(warp);
            }
            if (in->writes) {
                emu_write(warp, &in->operands[i], lane, old);
            }
        }
    }
    warp->has_polled = true;
}

emu_handler *emu_decode_atomic(emu_opcode *opcode, emu_instruction *in) {
    const int operation = emu_take_one(opcode, EMU_REDUCTIONS);
    in->writes = emu_is(opcode->name, "atom");
    in->mode = (uint8_t)operation;
    return take_access(opcode, in) && operation >= 0 ? run_atomic : NULL;
}
