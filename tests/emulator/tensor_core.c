#include "tests/emulator/tensor_core.h"

enum { ROWS = EMU_CORE_ROWS };

typedef float row __attribute__((vector_size(ROWS * sizeof(float)), may_alias));

void emu_require_whole_warp(const emu_warp *warp, uint32_t lanes) {
    if (lanes != UINT32_MAX) {
        emu_fault(warp, "this instruction needs all 32 lanes, and has %08x", lanes);
    }
}

#define WIDEN(type, value)                                                                         \
    for (size_t i = 0; i < EMU_CORE_BYTES / sizeof(type); i++) {                                   \
        type bits;                                                                                 \
        memcpy(&bits, from + i * sizeof bits, sizeof bits);                                        \
        to[i] = value;                                                                             \
    }

static void widen(emu_type type, const uint8_t *restrict from, float *restrict to) {
    switch (type) {
    case EMU_F16:
        WIDEN(uint16_t, emu_from_f16(bits))
        break;
    case EMU_BF16:
        WIDEN(uint16_t, emu_float((uint32_t)bits << 16))
        break;
    case EMU_TF32:
        WIDEN(uint32_t, emu_float(bits & ~0x1fffU))
        break;
    case EMU_E4M3:
        WIDEN(uint8_t, emu_from_e4m3(bits))
        break;
    case EMU_E5M2:
        WIDEN(uint8_t, emu_from_f16((uint32_t)bits << 8))
        break;
    case EMU_S8:
        WIDEN(int8_t, (float)bits)
        break;
    default:
        WIDEN(uint8_t, (float)bits)
    }
}

static inline void transpose(const float *restrict from, float *restrict to, size_t columns) {
    for (size_t column = 0; column < columns; column++) {
        for (size_t i = 0; i < ROWS; i++) {
            to[column * ROWS + i] = from[i * columns + column];
        }
    }
}

void emu_widen_core_matrix(emu_type type, const void *bytes, bool transposes,
                           emu_core_matrix *core) {
    emu_core_matrix plain;
    widen(type, bytes, transposes ? plain.values : core->values);
    if (!transposes) {
        return;
    }
    if (emu_bytes(type) == 2) {
        transpose(plain.values, core->values, 8);
    } else if (emu_bytes(type) == 4) {
        transpose(plain.values, core->values, 4);
    } else {
        transpose(plain.values, core->values, 16);
    }
}

/* Rows 0 to 7, or 8 to 15. */
static inline void multiply_half(const emu_mma *mma, int half, size_t depth, emu_core_matrix *out) {
    row accumulators[ROWS] = {{0}};
    for (int core = 0; core < mma->cores_along_k; core++) {
        const float *a = mma->a[2 * core + half].values;
        const row *b = (const row *)mma->b[core].values;
        for (size_t k = 0; k < depth; k++) {
            for (size_t i = 0; i < ROWS; i++) {
                accumulators[i] += a[i * depth + k] * b[k];
            }
        }
    }
    for (size_t i = 0; i < ROWS; i++) {
        ((row *)out->values)[i] = accumulators[i] * mma->sign;
    }
}

/* Each lane holds two neighbours of `accumulators`. */
static void add_halves(const emu_warp *warp, const float *accumulators, const emu_operand *to,
                       const emu_operand *from) {
    for (uint32_t lane = 0; lane < EMU_LANES; lane++, accumulators += 2) {
        const uint32_t old = from ? emu_word(warp, from, lane) : 0;
        emu_write(warp, to, lane,
                  emu_to_f16(accumulators[0] + emu_from_f16(old)) |
                      emu_to_f16(accumulators[1] + emu_from_f16(old >> 16)) << 16);
    }
}

static void add_words(const emu_warp *warp, emu_type type, const float *accumulators,
                      const emu_operand *to, const emu_operand *from) {
    static const uint32_t zeros[EMU_LANES];
    const uint32_t *even = from ? emu_source(warp, &from[0]) : zeros;
    const uint32_t *odd = from ? emu_source(warp, &from[1]) : zeros;
    uint32_t results[2][EMU_LANES];
    for (size_t i = 0; type == EMU_F32 && i < EMU_LANES; i++) {
        results[0][i] = emu_float_bits(emu_float(even[i]) + accumulators[2 * i]);
        results[1][i] = emu_float_bits(emu_float(odd[i]) + accumulators[2 * i + 1]);
    }
    for (size_t i = 0; type != EMU_F32 && i < EMU_LANES; i++) {
        results[0][i] = even[i] + (uint32_t)(int32_t)accumulators[2 * i];
        results[1][i] = odd[i] + (uint32_t)(int32_t)accumulators[2 * i + 1];
    }
    emu_copy_planes(emu_target(warp, &to[0]), results[0], 1);
    emu_copy_planes(emu_target(warp, &to[1]), results[1], 1);
}

void emu_multiply(const emu_warp *warp, const emu_mma *mma, const emu_operand *to,
                  const emu_operand *from) {
    const ptrdiff_t registers = mma->accumulator == EMU_F16 ? 1 : 2;
    for (int half = 0; half < 2; half++) {
        emu_core_matrix accumulators;
        if (emu_bytes(mma->input) == 2) {
            multiply_half(mma, half, 8, &accumulators);
        } else if (emu_bytes(mma->input) == 4) {
            multiply_half(mma, half, 4, &accumulators);
        } else {
            multiply_half(mma, half, 16, &accumulators);
        }
        const emu_operand *old = from ? from + half * registers : NULL;
        if (mma->accumulator == EMU_F16) {
            add_halves(warp, accumulators.values, to + half, old);
        } else {
            add_words(warp, mma->accumulator, accumulators.values, to + half * registers, old);
        }
    }
}
