/* PTX, parsed and decoded: modules, kernels, instructions and their operands. */
#ifndef WG_EMULATOR_PROGRAM_H
#define WG_EMULATOR_PROGRAM_H

#include "harness/base/words.h"
#include "tests/emulator/formats.h"

#include <stddef.h>

enum {
    EMU_LANES = 32,
    EMU_MAX_GROUPS = 10,
    EMU_MAX_PARAMETERS = 64,
    EMU_SHARED_BASE = 1024, /* where a block's shared memory starts, as on the card */
    EMU_RANK_SHIFT = 24     /* a shared address holds its block's rank in the cluster above this */
};

/* A register is a plane of 32 words, one per lane. A 64-bit one is two planes, the low halves
 * first, and a predicate is one word, with a bit per lane. Above a 16-bit value there may be
 * anything. */
typedef enum { EMU_REGISTER, EMU_CONSTANT, EMU_LABEL, EMU_SINK, EMU_CLOCK } emu_operand_kind;

typedef struct {
    uint32_t at; /* a word of the warp's registers or of the constants, or an instruction */
    uint8_t kind, planes;
    bool negated, is_address;
    int32_t offset; /* of an address */
} emu_operand;

typedef enum {
    EMU_PURE,       /* writes every lane of its first operand; the executor restores idle lanes */
    EMU_MASKED,     /* looks after the lanes itself */
    EMU_COLLECTIVE, /* waits for the whole warp */
    EMU_MEMBERS,    /* waits for the lanes that its last operand names */
    EMU_BRANCH,
    EMU_SWITCH,
    EMU_EXIT
} emu_flow;

typedef enum { EMU_GENERIC, EMU_GLOBAL, EMU_SHARED, EMU_LOCAL, EMU_PARAM } emu_space;

typedef struct emu_warp emu_warp;
typedef struct emu_instruction emu_instruction;
typedef void emu_handler(emu_warp *warp, const emu_instruction *in, uint32_t lanes);

struct emu_instruction {
    emu_handler *run;
    emu_operand *operands; /* flat; a group is what stands between two commas outside brackets */
    emu_operand guard;
    bool is_guarded;
    bool writes;      /* its first group */
    bool accumulates; /* and reads that group too */
    bool is_move;
    bool stays_in_block; /* it names shared memory, and not the cluster's */
    uint8_t flow, space, type, source_type, second_type, rounding;
    uint8_t mode, count; /* these and `flags` are the handler's own */
    uint16_t flags;
    uint8_t group_count, groups[EMU_MAX_GROUPS + 1];
    uint32_t place; /* in the kernel's `places` */
    const char *text;
};

/* A line of source, and the one that it was inlined at. Location 0 is unknown. */
typedef struct {
    uint32_t file, line, column, caller;
} emu_source_location;

/* A register that holds a special register's value, or a shared address, from the start. */
typedef struct {
    emu_operand operand;
    int special; /* from emu_find_special, or one of the two below */
    uint32_t offset;
} emu_preset;

enum { EMU_STATIC_SHARED = -1, EMU_DYNAMIC_SHARED = -2 };

typedef struct {
    wg_span name;
    emu_space space;
    size_t bytes, alignment; /* dynamic shared memory has no bytes */
    uint64_t address;
} emu_variable;

typedef struct emu_kernel emu_kernel;

typedef struct {
    const char *ptx;
    bool is_indexed;
    emu_variable *variables;
    size_t variable_count;
    wg_span *files;
    size_t file_count;
} emu_module;

struct emu_kernel {
    emu_module *module;
    const char *name;

    emu_instruction *code;
    size_t length;
    emu_source_location *places;
    size_t place_count;
    emu_preset *presets;
    size_t preset_count;
    size_t register_words;
    bool has_wgmma;

    struct {
        size_t offset, bytes;
    } parameters[EMU_MAX_PARAMETERS];
    size_t parameter_count, parameter_bytes;
    size_t static_shared, dynamic_alignment, local_bytes;
    unsigned max_threads, min_blocks, cluster[3]; /* from its directives, or 0 */

    size_t dynamic_limit; /* 0 until the host sets it */
    bool allows_large_clusters;
};

/* Every constant of every kernel, each spread over two planes. The first is 0. */
extern uint32_t emu_constants[];

/* Parses and decodes the kernel on first use. Text that is not PTX ends the process. An instruction
 * that is not known is an error only when it is reached. */
void emu_load_kernel(emu_kernel *kernel);

/* Reads the module's variables and file names, once. */
void emu_index_module(emu_module *module);
const emu_variable *emu_find_variable(const emu_variable *variables, size_t count, wg_span name);

/* Renumbers the registers, so that those whose live ranges do not overlap share their words. Before
 * it, `at` is an index below `count`. */
void emu_allocate_registers(emu_kernel *kernel, size_t count);

/* Such as "`bar.sync 0` (a.cuh:7 < b.cu:90)". */
void emu_describe(const emu_kernel *kernel, const emu_instruction *in, char *text, size_t size);

/* The index of a special register such as %tid.x, or -1. */
int emu_find_special(wg_span name);

static inline const emu_operand *emu_group(const emu_instruction *in, int group) {
    return in->operands + in->groups[group];
}

static inline int emu_group_size(const emu_instruction *in, int group) {
    return in->groups[group + 1] - in->groups[group];
}

static inline int emu_operand_count(const emu_instruction *in) {
    return in->groups[in->group_count];
}

#endif
