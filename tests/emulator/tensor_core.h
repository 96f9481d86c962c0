/* The tensor cores' arithmetic. Its unit is a core matrix: 8 rows of 16 bytes, which is also what a
 * register holds across a warp. Every input type widens to float exactly, and so do the sums of
 * 8-bit integers over one instruction's k. */
#ifndef WG_EMULATOR_TENSOR_CORE_H
#define WG_EMULATOR_TENSOR_CORE_H

#include "tests/emulator/machine.h"

enum { EMU_CORE_ROWS = 8, EMU_CORE_ROW_BYTES = 16, EMU_CORE_BYTES = 128, EMU_CORES_ALONG_K = 2 };

/* 8 rows of 4, 8 or 16 values, without gaps; or the transpose of that. */
typedef struct {
    _Alignas(32) float values[EMU_CORE_BYTES];
} emu_core_matrix;

void emu_widen_core_matrix(emu_type type, const void *bytes, bool transposes,
                           emu_core_matrix *core);

/* One 16 x 8 MMA. `a` is as mma.sync's registers, and `b` has rows that run along n. */
typedef struct {
    const emu_core_matrix *a, *b;
    int cores_along_k;
    emu_type input, accumulator;
    float sign;
} emu_mma;

/* to = the product + from, in 4 registers, or 2 for f16. Without `from`, just the product. */
void emu_multiply(const emu_warp *warp, const emu_mma *mma, const emu_operand *to,
                  const emu_operand *from);

/* Faults unless all 32 lanes take part. */
void emu_require_whole_warp(const emu_warp *warp, uint32_t lanes);

#endif
