/* A warp's matrix instructions: ldmatrix, stmatrix, movmatrix and mma.sync. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"
#include "tests/emulator/lanewise.h"
#include "tests/emulator/tensor_core.h"

#include <math.h>

enum { ROWS = EMU_CORE_ROWS, ROW_BYTES = EMU_CORE_ROW_BYTES };

typedef struct {
    uint16_t at[ROWS][ROWS];
} matrix;

static void copy_matrix(void *to, const void *from, bool transposes) {
    matrix plain;
    matrix flipped;
    memcpy(&plain, from, sizeof plain);
    for (int i = 0; transposes && i < ROWS; i++) {
        for (int j = 0; j < ROWS; j++) {
            flipped.at[i][j] = plain.at[j][i];
        }
    }
    memcpy(to, transposes ? &flipped : &plain, sizeof plain);
}

static void load_matrices(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_stamp stamp = emu_own_stamp(warp);
    matrix loaded[4];
    emu_require_whole_warp(warp, lanes);
    for (uint32_t lane = 0; lane < in->count * ROWS; lane++) {
        const emu_shared_address from =
            emu_shared_operand(warp, emu_group(in, 1), lane, ROW_BYTES, ROW_BYTES);
        emu_note_read(warp, from.block, from.address, ROW_BYTES, stamp);
        memcpy(loaded[lane / ROWS].at[lane % ROWS], from.block->shared + from.address, ROW_BYTES);
    }
    for (int i = 0; i < in->count; i++) {
        copy_matrix(emu_target(warp, &in->operands[i]), &loaded[i], in->mode);
    }
}

static void store_matrices(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_stamp stamp = emu_own_stamp(warp);
    emu_require_whole_warp(warp, lanes);
    for (uint32_t i = 0; i < in->count; i++) {
        matrix stored;
        copy_matrix(&stored, emu_source(warp, &in->operands[1 + i]), in->mode);
        for (uint32_t row = 0; row < ROWS; row++) {
            const emu_shared_address to =
                emu_shared_operand(warp, in->operands, i * ROWS + row, ROW_BYTES, ROW_BYTES);
            emu_write_shared(warp, to.block, to.address, stored.at[row], ROW_BYTES, stamp);
        }
    }
}

static void move_matrix(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    emu_require_whole_warp(warp, lanes);
    copy_matrix(emu_target(warp, in->operands), emu_source(warp, &in->operands[1]), true);
}

emu_handler *emu_decode_matrix_move(emu_opcode *opcode, emu_instruction *in) {
    static emu_handler *const HANDLERS[] = {load_matrices, store_matrices, move_matrix};
    const int kind = emu_position(opcode->name, "ldmatrix stmatrix movmatrix");
    in->flow = EMU_COLLECTIVE;
    in->writes = HANDLERS[kind] != store_matrices;
    in->mode = emu_take(opcode, "trans");
    in->count = (uint8_t)(1 << (1 + emu_take_one(opcode, "x1 x2 x4")) >> 1);
    emu_drop(opcode, "sync aligned m8n8 shared shared::cta b16");
    return HANDLERS[kind];
}

static void run_mma(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    emu_core_matrix a[2 * EMU_CORES_ALONG_K];
    emu_core_matrix b[EMU_CORES_ALONG_K];
    emu_require_whole_warp(warp, lanes);
    for (int i = 0; i < 2 * in->count; i++) {
        emu_widen_core_matrix(in->source_type, emu_source(warp, emu_group(in, 1) + i), false,
                              &a[i]);
    }
    for (int i = 0; i < in->count; i++) {
        emu_widen_core_matrix(in->second_type, emu_source(warp, emu_group(in, 2) + i), true, &b[i]);
    }
    emu_multiply(warp, &(emu_mma){a, b, in->count, in->source_type, in->type, 1}, in->operands,
                 emu_group(in, 3));
}

static void read_doubles(const emu_warp *warp, const emu_operand *from, double to[EMU_LANES]) {
    const uint32_t *planes = emu_source(warp, from);
    for (int i = 0; i < EMU_LANES; i++) {
        to[i] = emu_get_f64(planes, i);
    }
}

/* A register of A or B is 8 rows by 4 of k, and a pair of the accumulators is 8 by 8. */
static void run_double_mma(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const int halves = emu_group_size(in, 0) / 2;
    emu_require_whole_warp(warp, lanes);
    for (int index = 0; index < 2 * halves; index++) {
        double accumulators[EMU_LANES];
        read_doubles(warp, emu_group(in, 3) + index, accumulators);
        for (int step = 0; step < in->count; step++) {
            double a[EMU_LANES];
            double b[EMU_LANES];
            read_doubles(warp, emu_group(in, 1) + (step * halves + index / 2), a);
            read_doubles(warp, emu_group(in, 2) + step, b);
            for (int k = 0; k < 4; k++) {
                for (int row = 0; row < ROWS; row++) {
                    for (int pair = 0; pair < 4; pair++) {
                        double *sum = &accumulators[4 * row + pair];
                        *sum = fma(a[4 * row + k], b[4 * (2 * pair + index % 2) + k], *sum);
                    }
                }
            }
        }
        uint32_t *to = emu_target(warp, &in->operands[index]);
        for (int i = 0; i < EMU_LANES; i++) {
            emu_put_f64(to, i, accumulators[i]);
        }
    }
}

emu_handler *emu_decode_mma(emu_opcode *opcode, emu_instruction *in) {
    int m = 0;
    int n = 0;
    int k = 0;
    in->flow = EMU_COLLECTIVE;
    in->type = emu_take_type(opcode);
    in->source_type = emu_take_type(opcode);
    in->second_type = emu_take_type(opcode);
    in->count = (uint8_t)emu_group_size(in, 2);
    emu_drop(opcode, "sync aligned row col");
    if (!emu_take_shape(opcode, &m, &n, &k) || emu_take_type(opcode) != in->type) {
        return NULL;
    }
    return in->type == EMU_F64 ? run_double_mma : m == 16 ? run_mma : NULL;
}
