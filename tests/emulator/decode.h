/* From an opcode's words to a handler. A decoder takes the modifiers that it honours, and an
 * instruction with any left over is unknown: nothing is ignored by accident. */
#ifndef WG_EMULATOR_DECODE_H
#define WG_EMULATOR_DECODE_H

#include "tests/emulator/program.h"

enum { EMU_MAX_WORDS = 16 };

typedef struct {
    wg_span whole, name;
    wg_span words[EMU_MAX_WORDS];
    int count;
} emu_opcode;

/* Lists of words are separated by spaces. These give a word's position in the list, or -1. */
int emu_position(wg_span word, const char *list);
int emu_take_one(emu_opcode *opcode, const char *list);

bool emu_take(emu_opcode *opcode, const char *list);
/* For hints, scopes and the like, which change no result here. */
void emu_drop(emu_opcode *opcode, const char *list);
/* The first that is left, or EMU_NO_TYPE. */
uint8_t emu_take_type(emu_opcode *opcode);
uint8_t emu_take_space(emu_opcode *opcode);
/* Whether it has one of the orderings by which threads synchronise through memory. Drops any scope.
 */
bool emu_take_ordering(emu_opcode *opcode);
/* Such as m16n8k16; false if there is none. */
bool emu_take_shape(emu_opcode *opcode, int *m, int *n, int *k);

/* Each returns NULL for an instruction that it does not know. */
typedef emu_handler *emu_decoder(emu_opcode *opcode, emu_instruction *in);

emu_decoder emu_decode_lanewise, emu_decode_carry, emu_decode_float, emu_decode_convert,
    emu_decode_move, emu_decode_select, emu_decode_compare, emu_decode_logic, emu_decode_address,
    emu_decode_access, emu_decode_atomic, emu_decode_exchange, emu_decode_barrier,
    emu_decode_mbarrier, emu_decode_fence, emu_decode_control, emu_decode_copy,
    emu_decode_matrix_move, emu_decode_mma, emu_decode_wgmma;

emu_handler emu_do_nothing;

void emu_decode(wg_span word, bool has_known_operands, emu_instruction *in);

#endif
