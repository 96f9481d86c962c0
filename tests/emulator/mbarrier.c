/* Barriers in shared memory. Their state is kept aside, and a magic value in their place shows
 * whether anything has overwritten them. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"

#include <inttypes.h>

enum { INIT, INVALIDATE, ARRIVE, ARRIVE_AND_DROP, TEST, TRY, EXPECT, COMPLETE };
enum { WITH_BYTES = 1 };
enum { SIZE = 8, MAX_COUNT = (1 << 20) - 1 };

static const uint64_t MARK = UINT64_C(0xffc0ba77ffc0ba77);

static emu_mbarrier *look_up(emu_shared_address location) {
    for (int i = 0; i < location.block->mbarrier_count; i++) {
        if (location.block->mbarriers[i].address == location.address) {
            return &location.block->mbarriers[i];
        }
    }
    return NULL;
}

emu_mbarrier *emu_find_mbarrier(const emu_warp *warp, emu_shared_address location) {
    emu_mbarrier *barrier = look_up(location);
    if (!barrier || memcmp(location.block->shared + location.address, &MARK, SIZE) != 0) {
        emu_fault(warp, "the mbarrier at shared address %u of rank %u %s", location.address,
                  location.block->rank, barrier ? "has been overwritten" : "is not initialised");
    }
    emu_check_read(warp, location.block, location.address, SIZE, false);
    return barrier;
}

void emu_advance_mbarrier(const emu_warp *warp, emu_mbarrier *barrier, int64_t arrivals,
                          int64_t bytes) {
    barrier->pending -= arrivals;
    barrier->bytes += bytes;
    if (barrier->pending < 0 || barrier->bytes > MAX_COUNT || barrier->bytes < -MAX_COUNT) {
        emu_fault(warp,
                  "the mbarrier at %u is out of range: %" PRId64 " of %" PRId64
                  " arrivals and %" PRId64 " bytes are pending",
                  barrier->address, barrier->pending, barrier->expected, barrier->bytes);
    }
    if (barrier->pending == 0 && barrier->bytes == 0) {
        barrier->pending = barrier->expected;
        emu_join(warp->block->cluster, barrier->released, barrier->gathered);
        emu_advance_clock(barrier->released, barrier->actor, ++barrier->phases);
    }
    emu_note_progress(warp);
}

static void initialise(emu_warp *warp, emu_shared_address location, uint32_t arrivals) {
    emu_cluster *cluster = location.block->cluster;
    if (arrivals < 1 || arrivals > MAX_COUNT) {
        emu_fault(warp, "an mbarrier cannot expect %u arrivals", arrivals);
    }
    emu_mbarrier *barrier = look_up(location);
    if (!barrier) {
        if (location.block->mbarrier_count == EMU_MAX_MBARRIERS) {
            emu_fault(warp, "the emulator has only %d mbarriers per block", EMU_MAX_MBARRIERS);
        }
        barrier = &location.block->mbarriers[location.block->mbarrier_count++];
        *barrier = (emu_mbarrier){.address = location.address,
                                  .actor = (uint16_t)cluster->actors++,
                                  .gathered = emu_new_clock(cluster),
                                  .released = emu_new_clock(cluster)};
    }
    barrier->phases += barrier->phases % 2; /* its time runs on, from an even phase */
    barrier->expected = barrier->pending = arrivals;
    barrier->bytes = 0;
    emu_write_shared(warp, location.block, location.address, &MARK, SIZE, emu_own_stamp(warp));
}

static emu_shared_address location_of(const emu_warp *warp, const emu_instruction *in,
                                      uint32_t lane) {
    return emu_shared_operand(warp, emu_group(in, in->writes), lane, SIZE, SIZE);
}

static void run_change(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    EMU_EACH_LANE (lane, lanes) {
        const emu_shared_address location = location_of(warp, in, lane);
        const int64_t amount = emu_word(warp, &in->operands[1], lane);
        if (in->mode == INIT) {
            initialise(warp, location, (uint32_t)amount);
        } else if (in->mode == INVALIDATE) {
            memset(location.block->shared + location.address, EMU_POISON, SIZE);
        } else {
            emu_advance_mbarrier(warp, emu_find_mbarrier(warp, location), 0,
                                 in->mode == EXPECT ? amount : -amount);
        }
    }
}

static void run_arrive(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_mbarrier *told = NULL;
    EMU_EACH_LANE (lane, lanes) {
        emu_mbarrier *barrier = emu_find_mbarrier(warp, location_of(warp, in, lane));
        const int64_t amount = in->group_count > 2 ? emu_word(warp, &in->operands[2], lane) : 1;
        const int64_t arrivals = in->flags & WITH_BYTES ? 1 : amount;
        if (barrier != told) {
            emu_publish(warp, barrier->gathered);
            told = barrier;
        }
        emu_write(warp, in->operands, lane, barrier->phases);
        barrier->expected -= in->mode == ARRIVE_AND_DROP ? arrivals : 0;
        emu_advance_mbarrier(warp, barrier, arrivals, in->flags & WITH_BYTES ? amount : 0);
    }
}

static void run_wait(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t *addresses = emu_source(warp, &in->operands[1]);
    const uint32_t *phases = emu_source(warp, &in->operands[2]);
    uint32_t ended = 0;
    for (uint32_t left = lanes; left;) {
        const uint32_t lane = emu_first_lane(left);
        uint32_t alike = 0;
        for (int i = 0; i < EMU_LANES; i++) {
            const uint32_t differs = (addresses[i] ^ addresses[lane]) | (phases[i] ^ phases[lane]);
            alike |= differs ? 0 : emu_lane_bits[i];
        }
        const emu_mbarrier *barrier = emu_find_mbarrier(warp, location_of(warp, in, lane));
        if ((barrier->phases ^ phases[lane]) & 1) {
            emu_join(warp->block->cluster, warp->clock, barrier->released);
            ended |= alike;
        }
        left &= ~alike;
    }
    emu_set_predicate(warp, in->operands, ended, lanes);
    warp->yields = (lanes & ~ended) != 0;
}

emu_handler *emu_decode_mbarrier(emu_opcode *opcode, emu_instruction *in) {
    const int mode = emu_take_one(
        opcode, "init inval arrive arrive_drop test_wait try_wait expect_tx complete_tx");
    in->flow = EMU_MASKED;
    in->mode = (uint8_t)mode;
    in->writes = mode >= ARRIVE && mode <= TRY;
    in->flags = emu_take(opcode, "expect_tx") ? WITH_BYTES : 0;
    emu_take_space(opcode);
    emu_take_ordering(opcode);
    emu_drop(opcode, "b64 parity noComplete"); /* a state is a phase's number, so has its parity */
    return mode < 0 ? NULL : !in->writes ? run_change : mode < TEST ? run_arrive : run_wait;
}
