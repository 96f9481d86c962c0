/* The state that the two halves of the parser share: statements, and their operands. */
#ifndef WG_EMULATOR_PARSER_H
#define WG_EMULATOR_PARSER_H

#include "tests/emulator/lexer.h"

typedef struct {
    wg_span name;
    uint32_t first, count; /* a count of 0 is one register, without a number after its name */
    uint8_t planes;
    size_t scope;
} emu_declaration;

/* A label, or a use of one. */
typedef struct {
    wg_span name;
    size_t scope, instruction, operand;
} emu_label;

typedef struct {
    emu_lexer lexer;
    emu_kernel *kernel;
    emu_declaration *declarations; /* those in scope */
    size_t declaration_count;
    uint32_t register_count;
    emu_variable *variables;
    size_t variable_count;
    emu_label *labels, *jumps;
    size_t label_count, jump_count;
    size_t *outer_scopes;
    size_t scope_count, scope;
    emu_lexer branch_targets; /* the latest list of them */
} emu_parser;

/* Reads up to the semicolon, for the kernel's last instruction. False if it names something that is
 * not known. */
bool emu_read_operands(emu_parser *parser, wg_span opcode, emu_instruction *in);
bool emu_read_guard(emu_parser *parser, emu_operand *guard);
/* Gives a shared, local or parameter variable its address. */
const emu_variable *emu_place_variable(emu_parser *parser, emu_variable variable);

#endif
