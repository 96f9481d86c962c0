/* Reads a kernel: its parameters, directives, declarations, labels and instructions. */
#include "tests/emulator/parser.h"

#include "tests/emulator/decode.h"
#include "tests/emulator/support.h"

#include <stdlib.h>

static emu_lexer find_entry(const emu_kernel *kernel) {
    for (const char *at = kernel->module->ptx; (at = strstr(at, ".entry ")) != NULL; at++) {
        emu_lexer lexer = emu_lexer_at(at);
        emu_next(&lexer);
        if (emu_accept(&lexer, kernel->name)) {
            return lexer;
        }
    }
    emu_die("the PTX lacks the kernel %s", kernel->name);
}

static void read_parameters(emu_parser *parser) {
    emu_kernel *kernel = parser->kernel;
    emu_expect(&parser->lexer, "(");
    while (kernel->parameter_count < EMU_MAX_PARAMETERS && emu_accept(&parser->lexer, ".param")) {
        emu_type type;
        const emu_variable *placed =
            emu_place_variable(parser, emu_read_variable(&parser->lexer, EMU_PARAM, &type));
        kernel->parameters[kernel->parameter_count].offset = placed->address;
        kernel->parameters[kernel->parameter_count++].bytes = placed->bytes;
        emu_accept(&parser->lexer, ",");
    }
    emu_expect(&parser->lexer, ")");
}

static void read_tuning(emu_lexer *lexer, emu_kernel *kernel) {
    while (!emu_is(lexer->token, "{")) {
        const wg_span directive = emu_next(lexer);
        unsigned values[3] = {1, 1, 1};
        for (int i = 0; i < 3 && emu_at_number(lexer); i++) {
            values[i] = (unsigned)emu_read_number(lexer);
            emu_accept(lexer, ",");
        }
        if (emu_is(directive, ".maxntid") || emu_is(directive, ".reqntid")) {
            kernel->max_threads = values[0] * values[1] * values[2];
        } else if (emu_is(directive, ".minnctapersm")) {
            kernel->min_blocks = values[0];
        } else if (emu_is(directive, ".reqnctapercluster")) {
            memcpy(kernel->cluster, values, sizeof values);
        }
    }
}

static void read_registers(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    const emu_type type = emu_type_named(lexer->token);
    if (type == EMU_NO_TYPE) {
        emu_reject(lexer, "a register's type");
    }
    emu_next(lexer);
    do {
        emu_declaration declared = {.name = emu_next(lexer),
                                    .first = parser->register_count,
                                    .planes = (uint8_t)((emu_bytes(type) + 3) / 4),
                                    .scope = parser->scope};
        if (emu_accept(lexer, "<")) {
            declared.count = (uint32_t)emu_read_number(lexer);
            emu_expect(lexer, ">");
        }
        parser->register_count += declared.count ? declared.count : 1;
        *EMU_APPEND(parser->declarations, parser->declaration_count, emu_declaration) = declared;
    } while (emu_accept(lexer, ","));
    emu_expect(lexer, ";");
}

static emu_source_location read_position(emu_lexer *lexer) {
    emu_source_location place = {0};
    place.file = (uint32_t)emu_read_number(lexer);
    place.line = (uint32_t)emu_read_number(lexer);
    place.column = (uint32_t)emu_read_number(lexer);
    return place;
}

/* A caller is listed before what was inlined at it. */
static uint32_t find_caller(const emu_kernel *kernel, emu_source_location call) {
    size_t index = kernel->place_count - 1;
    while (index > 0 &&
           memcmp(&kernel->places[index], &call, offsetof(emu_source_location, caller)) != 0) {
        index--;
    }
    return (uint32_t)index;
}

static void read_place(emu_lexer *lexer, emu_kernel *kernel) {
    emu_source_location place = read_position(lexer);
    if (emu_accept(lexer, ",")) {
        emu_skip_past(lexer, "inlined_at");
        place.caller = find_caller(kernel, read_position(lexer));
    }
    *EMU_APPEND(kernel->places, kernel->place_count, emu_source_location) = place;
}

static void read_directive(emu_parser *parser) {
    emu_lexer *lexer = &parser->lexer;
    if (emu_accept(lexer, ".loc")) {
        read_place(lexer, parser->kernel);
        return;
    }
    if (memcmp(lexer->token.start, ".reg", 4) == 0) { /* its type may follow without a space */
        *lexer = emu_lexer_at(lexer->token.start + 4);
        read_registers(parser);
        return;
    }
    const wg_span directive = emu_next(lexer);
    emu_type type;
    if (emu_is(directive, ".shared") || emu_is(directive, ".local")) {
        const emu_space space = emu_is(directive, ".shared") ? EMU_SHARED : EMU_LOCAL;
        emu_place_variable(parser, emu_read_variable(lexer, space, &type));
    } else if (emu_is(directive, ".branchtargets")) {
        parser->branch_targets = *lexer;
    }
    emu_skip_past(lexer, ";");
}

static void read_statement(emu_parser *parser) {
    emu_kernel *kernel = parser->kernel;
    emu_instruction in = {.text = parser->lexer.token.start,
                          .place = (uint32_t)kernel->place_count - 1};
    in.is_guarded = emu_accept(&parser->lexer, "@");
    if (in.is_guarded && !emu_read_guard(parser, &in.guard)) {
        emu_reject(&parser->lexer, "a predicate before it");
    }
    const wg_span word = emu_next(&parser->lexer);
    if (emu_accept(&parser->lexer, ":")) {
        *EMU_APPEND(parser->labels, parser->label_count, emu_label) =
            (emu_label){word, parser->scope, kernel->length, 0};
        return;
    }
    emu_instruction *added = EMU_APPEND(kernel->code, kernel->length, emu_instruction);
    emu_decode(word, emu_read_operands(parser, word, &in), &in);
    kernel->has_wgmma |= in.accumulates;
    *added = in;
}

static void close_scope(emu_parser *parser) {
    while (parser->declaration_count > 0 &&
           parser->declarations[parser->declaration_count - 1].scope == parser->scope) {
        parser->declaration_count--;
    }
    parser->scope = parser->outer_scopes[parser->scope];
}

/* Scope 0 is the one around the kernel. */
static void read_body(emu_parser *parser) {
    *EMU_APPEND(parser->outer_scopes, parser->scope_count, size_t) = 0;
    do {
        if (emu_accept(&parser->lexer, "{")) {
            *EMU_APPEND(parser->outer_scopes, parser->scope_count, size_t) = parser->scope;
            parser->scope = parser->scope_count - 1;
        } else if (emu_accept(&parser->lexer, "}")) {
            close_scope(parser);
        } else if (*parser->lexer.token.start == '.') {
            read_directive(parser);
        } else if (!emu_accept(&parser->lexer, ";")) {
            read_statement(parser);
        }
    } while (parser->scope > 0);
    parser->lexer = emu_lexer_at("exit;");
    read_statement(parser);
}

static int compare_labels(const void *left, const void *right) {
    const emu_label *one = left;
    const emu_label *other = right;
    if (one->scope != other->scope) {
        return one->scope < other->scope ? -1 : 1;
    }
    if (one->name.length != other->name.length) {
        return one->name.length < other->name.length ? -1 : 1;
    }
    return memcmp(one->name.start, other->name.start, one->name.length);
}

static void resolve_jump(const emu_parser *parser, emu_label jump) {
    for (; jump.scope > 0; jump.scope = parser->outer_scopes[jump.scope]) {
        const emu_label *label =
            bsearch(&jump, parser->labels, parser->label_count, sizeof jump, compare_labels);
        if (label) {
            parser->kernel->code[jump.instruction].operands[jump.operand].at =
                (uint32_t)label->instruction;
            return;
        }
    }
    emu_reject(&(emu_lexer){jump.name}, "a known label");
}

void emu_load_kernel(emu_kernel *kernel) {
    if (kernel->code) {
        return;
    }
    emu_index_module(kernel->module);
    emu_parser parser = {.lexer = find_entry(kernel), .kernel = kernel};
    *EMU_APPEND(kernel->places, kernel->place_count, emu_source_location) =
        (emu_source_location){0};
    *EMU_APPEND(parser.labels, parser.label_count, emu_label) = (emu_label){.name = wg_span_of("")};
    kernel->dynamic_alignment = 16;
    read_parameters(&parser);
    read_tuning(&parser.lexer, kernel);
    read_body(&parser);
    qsort(parser.labels, parser.label_count, sizeof(emu_label), compare_labels);
    for (size_t i = 0; i < parser.jump_count; i++) {
        resolve_jump(&parser, parser.jumps[i]);
    }
    emu_allocate_registers(kernel, parser.register_count);
    free(parser.declarations);
    free(parser.variables);
    free(parser.labels);
    free(parser.jumps);
    free(parser.outer_scopes);
}
