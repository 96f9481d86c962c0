/* Reads an instruction's operands. */
#include "tests/emulator/parser.h"
#include "tests/emulator/support.h"

#include <stdlib.h>

enum { CONSTANT_SLOTS = 1 << 15, MAX_OPERANDS = 250, CONSTANT_WORDS = 2 * EMU_LANES };
/* Handlers read this many operands without asking how many there are. */
enum { MIN_OPERANDS = 5 };

_Alignas(64) uint32_t emu_constants[CONSTANT_SLOTS * CONSTANT_WORDS];

static emu_operand constant(uint64_t value) {
    static uint16_t slots[2 * CONSTANT_SLOTS];
    static uint64_t values[CONSTANT_SLOTS];
    static uint16_t count;
    uint16_t probe = (uint16_t)(value * UINT64_C(0x9e3779b97f4a7c15) >> 48);
    while (slots[probe] && values[slots[probe]] != value) {
        probe++;
    }
    if (!slots[probe]) {
        if (++count == CONSTANT_SLOTS) {
            emu_die("the kernels have more than %d different constants", CONSTANT_SLOTS);
        }
        slots[probe] = count;
        values[count] = value;
        for (int i = 0; i < CONSTANT_WORDS; i++) {
            emu_constants[count * CONSTANT_WORDS + i] = (uint32_t)(value >> i / EMU_LANES * 32);
        }
    }
    return (emu_operand){.kind = EMU_CONSTANT, .planes = 2, .at = slots[probe] * 2U * EMU_LANES};
}

static bool find_register(const emu_parser *parser, wg_span name, emu_operand *found) {
    for (size_t i = parser->declaration_count; i-- > 0;) {
        const emu_declaration *declared = &parser->declarations[i];
        const size_t stem = declared->name.length;
        if (name.length < stem || memcmp(name.start, declared->name.start, stem) != 0) {
            continue;
        }
        uint32_t number = 0;
        size_t end = stem;
        for (; end < name.length && name.start[end] >= '0' && name.start[end] <= '9'; end++) {
            number = 10 * number + (uint32_t)(name.start[end] - '0');
        }
        if (end == name.length && (end > stem ? number < declared->count : !declared->count)) {
            *found = (emu_operand){.at = declared->first + number, .planes = declared->planes};
            return true;
        }
    }
    return false;
}

static emu_operand preset(emu_parser *parser, int special, uint32_t offset) {
    emu_kernel *kernel = parser->kernel;
    for (size_t i = 0; i < kernel->preset_count; i++) {
        if (kernel->presets[i].special == special && kernel->presets[i].offset == offset) {
            return kernel->presets[i].operand;
        }
    }
    const emu_operand operand = {.at = parser->register_count++, .planes = 2};
    *EMU_APPEND(kernel->presets, kernel->preset_count, emu_preset) =
        (emu_preset){operand, special, offset};
    return operand;
}

const emu_variable *emu_place_variable(emu_parser *parser, emu_variable variable) {
    emu_kernel *kernel = parser->kernel;
    size_t *used = variable.space == EMU_SHARED  ? &kernel->static_shared
                   : variable.space == EMU_LOCAL ? &kernel->local_bytes
                                                 : &kernel->parameter_bytes;
    if (variable.bytes > 0) {
        variable.address = emu_round_up(*used, variable.alignment);
        *used = variable.address + variable.bytes;
    } else if (variable.alignment > kernel->dynamic_alignment) {
        kernel->dynamic_alignment = variable.alignment;
    }
    emu_variable *placed = EMU_APPEND(parser->variables, parser->variable_count, emu_variable);
    *placed = variable;
    return placed;
}

static bool find_address(emu_parser *parser, wg_span name, emu_operand *found) {
    const emu_module *module = parser->kernel->module;
    const emu_variable *variable =
        emu_find_variable(parser->variables, parser->variable_count, name);
    if (!variable) {
        variable = emu_find_variable(module->variables, module->variable_count, name);
        if (variable && variable->space == EMU_SHARED) {
            variable = emu_place_variable(parser, *variable);
        }
    }
    if (variable) {
        *found = variable->space != EMU_SHARED
                     ? constant(variable->address)
                     : preset(parser, variable->bytes ? EMU_STATIC_SHARED : EMU_DYNAMIC_SHARED,
                              (uint32_t)variable->address);
    }
    return variable != NULL;
}

static bool find_name(emu_parser *parser, wg_span name, emu_operand *found) {
    if (find_register(parser, name, found) || find_address(parser, name, found)) {
        return true;
    }
    const int special = emu_find_special(name);
    if (special >= 0) {
        *found = preset(parser, special, 0);
    } else if (emu_is(name, "_")) {
        *found = (emu_operand){.kind = EMU_SINK, .planes = 2};
    } else if (emu_is(name, "WARP_SZ")) {
        *found = constant(EMU_LANES);
    } else if (emu_is(name, "%clock") || emu_is(name, "%clock64") || emu_is(name, "%globaltimer")) {
        *found = (emu_operand){.kind = EMU_CLOCK};
    } else {
        return false;
    }
    return true;
}

static emu_operand read_literal(emu_lexer *lexer, wg_span opcode) {
    const char *start = lexer->token.start;
    emu_lexer digits = *lexer;
    emu_accept(&digits, "-");
    const bool is_decimal = memchr(digits.token.start, '.', digits.token.length) != NULL;
    if (!is_decimal) {
        return constant(emu_read_number(lexer));
    }
    char *end = NULL;
    const double value = strtod(start, &end);
    *lexer = emu_lexer_at(end);
    const bool is_double = memcmp(opcode.start + opcode.length - 3, "f64", 3) == 0;
    return constant(is_double ? emu_double_bits(value) : emu_float_bits((float)value));
}

static bool read_operand(emu_parser *parser, wg_span opcode, emu_operand *operand) {
    emu_lexer *lexer = &parser->lexer;
    const bool negated = emu_accept(lexer, "!");
    if (emu_at_number(lexer)) {
        *operand = read_literal(lexer, opcode);
    } else if (!find_name(parser, emu_next(lexer), operand)) {
        return false;
    }
    operand->negated = negated;
    while (emu_accept(lexer, "+") || emu_is(lexer->token, "-")) {
        uint64_t term = emu_read_number(lexer);
        while (emu_accept(lexer, "*")) {
            term *= emu_read_number(lexer);
        }
        operand->offset += (int32_t)term;
    }
    return true;
}

bool emu_read_guard(emu_parser *parser, emu_operand *guard) {
    return read_operand(parser, wg_span_of("mov.pred"), guard);
}

typedef struct {
    emu_operand items[MAX_OPERANDS];
    size_t count;
} operand_list;

static void read_labels(emu_parser *parser, emu_lexer *lexer, operand_list *list) {
    do {
        *EMU_APPEND(parser->jumps, parser->jump_count, emu_label) =
            (emu_label){emu_next(lexer), parser->scope, parser->kernel->length - 1, list->count};
        list->items[list->count++] = (emu_operand){.kind = EMU_LABEL};
    } while (list->count < MAX_OPERANDS && emu_accept(lexer, ","));
}

/* One of a, a|b, {a, b}, [a + 4] and [a, {b, c}]. */
static bool read_group(emu_parser *parser, wg_span opcode, operand_list *list) {
    emu_lexer *lexer = &parser->lexer;
    int depth = 0;
    do {
        const bool is_address = emu_accept(lexer, "[");
        depth += is_address + emu_accept(lexer, "{");
        if (list->count == MAX_OPERANDS ||
            !read_operand(parser, opcode, &list->items[list->count])) {
            return false;
        }
        emu_operand *operand = &list->items[list->count++];
        operand->is_address = is_address;
        if (operand->offset && !is_address) {
            return false;
        }
        while (depth > 0 && (emu_accept(lexer, "}") || emu_accept(lexer, "]"))) {
            depth--;
        }
    } while (emu_accept(lexer, depth > 0 ? "," : "|"));
    return depth == 0;
}

static bool read_groups(emu_parser *parser, wg_span opcode, emu_instruction *in,
                        operand_list *list) {
    emu_lexer *lexer = &parser->lexer;
    const bool is_branch = memcmp(opcode.start, "bra", 3) == 0;
    const bool is_switch = memcmp(opcode.start, "brx", 3) == 0;
    while (!emu_is(lexer->token, ";")) {
        if (is_branch) {
            read_labels(parser, lexer, list);
        } else if (is_switch && in->group_count == 1) {
            emu_lexer targets = parser->branch_targets;
            read_labels(parser, &targets, list);
            emu_next(lexer);
        } else if (in->group_count == EMU_MAX_GROUPS || !read_group(parser, opcode, list)) {
            return false;
        }
        in->groups[++in->group_count] = (uint8_t)list->count;
        emu_accept(lexer, ",");
    }
    return true;
}

bool emu_read_operands(emu_parser *parser, wg_span opcode, emu_instruction *in) {
    operand_list list;
    list.count = 0;
    const bool is_known = read_groups(parser, opcode, in, &list);
    emu_skip_past(&parser->lexer, ";");
    for (int group = in->group_count; group < EMU_MAX_GROUPS; group++) {
        in->groups[group + 1] = in->groups[group];
    }
    while (list.count < MIN_OPERANDS) {
        list.items[list.count++] = constant(0);
    }
    in->operands = emu_new(list.count, sizeof(emu_operand));
    memcpy(in->operands, list.items, list.count * sizeof(emu_operand));
    return is_known;
}
