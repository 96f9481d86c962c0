#include "tests/emulator/decode.h"

#include "tests/emulator/lexer.h"
#include "tests/emulator/machine.h"

#include <stdlib.h>

static const struct {
    const char *names;
    emu_decoder *decode;
} DECODERS[] = {
    {"mov", emu_decode_move},
    {"setp set testp", emu_decode_compare},
    {"ld ldu st", emu_decode_access},
    {"selp", emu_decode_select},
    {"bra brx ret exit trap nanosleep setmaxnreg griddepcontrol prefetch prefetchu createpolicy "
     "applypriority discard",
     emu_decode_control},
    {"and or xor not", emu_decode_logic},
    {"cvt", emu_decode_convert},
    {"add sub mul fma mad div min max abs neg rcp sqrt rsqrt ex2 lg2 sin cos tanh copysign",
     emu_decode_float},
    {"add sub mad addc subc madc", emu_decode_carry},
    {"cvta isspacep mapa getctarank", emu_decode_address},
    {"atom red", emu_decode_atomic},
    {"shfl vote match redux elect activemask", emu_decode_exchange},
    {"bar barrier", emu_decode_barrier},
    {"mbarrier", emu_decode_mbarrier},
    {"fence membar", emu_decode_fence},
    {"cp", emu_decode_copy},
    {"ldmatrix stmatrix movmatrix", emu_decode_matrix_move},
    {"mma", emu_decode_mma},
    {"wgmma", emu_decode_wgmma},
};

int emu_position(wg_span word, const char *list) {
    for (int position = 0; *list; position++) {
        const char *end = list;
        while (*end && *end != ' ') {
            end++;
        }
        if (*list == *word.start && emu_same(word, (wg_span){list, (size_t)(end - list)})) {
            return position;
        }
        list = end + (*end == ' ');
    }
    return -1;
}

static void remove_word(emu_opcode *opcode, int index) {
    memmove(&opcode->words[index], &opcode->words[index + 1],
            (size_t)(--opcode->count - index) * sizeof(wg_span));
}

int emu_take_one(emu_opcode *opcode, const char *list) {
    for (int i = 0; i < opcode->count; i++) {
        const int position = emu_position(opcode->words[i], list);
        if (position >= 0) {
            remove_word(opcode, i);
            return position;
        }
    }
    return -1;
}

bool emu_take(emu_opcode *opcode, const char *list) {
    return emu_take_one(opcode, list) >= 0;
}

void emu_drop(emu_opcode *opcode, const char *list) {
    while (emu_take(opcode, list)) {
    }
}

uint8_t emu_take_type(emu_opcode *opcode) {
    for (int i = 0; i < opcode->count; i++) {
        const emu_type type = emu_type_named(opcode->words[i]);
        if (type != EMU_NO_TYPE) {
            remove_word(opcode, i);
            return (uint8_t)type;
        }
    }
    return EMU_NO_TYPE;
}

uint8_t emu_take_space(emu_opcode *opcode) {
    static const uint8_t SPACES[] = {EMU_GENERIC, EMU_GLOBAL, EMU_GLOBAL, EMU_SHARED, EMU_SHARED,
                                     EMU_SHARED,  EMU_LOCAL,  EMU_PARAM,  EMU_PARAM};
    return SPACES[1 + emu_take_one(opcode, "global const shared shared::cta shared::cluster local "
                                           "param param::entry")];
}

bool emu_take_ordering(emu_opcode *opcode) {
    emu_drop(opcode, "weak cta cluster gpu sys");
    return emu_take(opcode, "volatile relaxed acquire release acq_rel");
}

bool emu_take_shape(emu_opcode *opcode, int *m, int *n, int *k) {
    for (int i = 0; i < opcode->count; i++) {
        const char *word = opcode->words[i].start;
        if (word[0] == 'm' && word[1] > '0' && word[1] <= '9') {
            char *end = NULL;
            *m = (int)strtol(word + 1, &end, 10);
            *n = *end == 'n' ? (int)strtol(end + 1, &end, 10) : 0;
            *k = *end == 'k' ? (int)strtol(end + 1, &end, 10) : 0;
            remove_word(opcode, i);
            return true;
        }
    }
    return false;
}

static emu_opcode split(wg_span whole) {
    emu_opcode opcode = {.whole = whole, .name = whole};
    const char *const end = whole.start + whole.length;
    for (const char *at = whole.start; at < end && opcode.count < EMU_MAX_WORDS;) {
        const char *dot = memchr(at, '.', (size_t)(end - at));
        const wg_span word = {at, (size_t)((dot ? dot : end) - at)};
        *(at == whole.start ? &opcode.name : &opcode.words[opcode.count++]) = word;
        at += word.length + 1;
    }
    return opcode;
}

static bool try_decoder(emu_decoder *decode, emu_opcode opcode, emu_instruction *in) {
    emu_instruction decoded = *in;
    decoded.flow = EMU_PURE;
    decoded.writes = true;
    decoded.run = decode(&opcode, &decoded);
    const bool is_known = decoded.run && opcode.count == 0;
    if (is_known) {
        *in = decoded;
    }
    return is_known;
}

void emu_do_nothing(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)warp, (void)in, (void)lanes;
}

static void refuse(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    emu_fault(
        warp, "the emulator does not know the instruction %.*s, or one of its operands",
        (int)emu_lexer_at(in->text + (in->is_guarded ? strcspn(in->text, " ") : 0)).token.length,
        in->text + (in->is_guarded ? strcspn(in->text, " ") + 1 : 0));
}

void emu_decode(wg_span word, bool has_known_operands, emu_instruction *in) {
    const emu_opcode opcode = split(word);
    emu_opcode spaces = opcode;
    in->stays_in_block =
        emu_take(&spaces, "shared shared::cta") && !emu_take(&spaces, "shared::cluster");
    if (has_known_operands && try_decoder(emu_decode_lanewise, opcode, in)) {
        return;
    }
    for (size_t i = 0; has_known_operands && i < WG_COUNT(DECODERS); i++) {
        if (emu_position(opcode.name, DECODERS[i].names) >= 0 &&
            try_decoder(DECODERS[i].decode, opcode, in)) {
            return;
        }
    }
    in->run = refuse;
    in->flow = EMU_MASKED;
}
