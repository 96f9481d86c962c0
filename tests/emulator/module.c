/* What a module holds outside its kernels: variables, and the names of its source files. */
#include "tests/emulator/heap.h"
#include "tests/emulator/lexer.h"
#include "tests/emulator/support.h"

#include <stdio.h>

const emu_variable *emu_find_variable(const emu_variable *variables, size_t count, wg_span name) {
    for (size_t i = count; i-- > 0;) {
        if (emu_same(variables[i].name, name)) {
            return &variables[i];
        }
    }
    return NULL;
}

static void read_global(emu_module *module, emu_lexer *lexer) {
    emu_type type;
    emu_variable variable = emu_read_variable(lexer, EMU_GLOBAL, &type);
    uint8_t *memory = emu_allocate(variable.bytes, false);
    if (!memory) {
        emu_die("there is no room for a module's variable");
    }
    memset(memory, 0, variable.bytes);
    if (emu_accept(lexer, "=")) {
        emu_accept(lexer, "{");
        for (size_t at = 0; at < variable.bytes && emu_at_number(lexer); at += emu_bytes(type)) {
            const uint64_t value = emu_read_number(lexer);
            memcpy(memory + at, &value, emu_bytes(type));
            emu_accept(lexer, ",");
        }
    }
    variable.address = (uintptr_t)memory;
    *EMU_APPEND(module->variables, module->variable_count, emu_variable) = variable;
}

static void read_file(emu_module *module, emu_lexer *lexer) {
    const size_t index = emu_read_number(lexer);
    const wg_span path = emu_next(lexer);
    const char *end = path.start + path.length - 1;
    const char *start = end;
    while (start[-1] != '/' && start[-1] != '"') {
        start--;
    }
    while (module->file_count <= index) {
        *EMU_APPEND(module->files, module->file_count, wg_span) = wg_span_of("?");
    }
    module->files[index] = (wg_span){start, (size_t)(end - start)};
}

static void read_directive(emu_module *module, emu_lexer lexer) {
    emu_type type;
    (void)(emu_accept(&lexer, ".extern") || emu_accept(&lexer, ".visible") ||
           emu_accept(&lexer, ".weak"));
    if (emu_accept(&lexer, ".shared")) {
        *EMU_APPEND(module->variables, module->variable_count, emu_variable) =
            emu_read_variable(&lexer, EMU_SHARED, &type);
    } else if (emu_accept(&lexer, ".global") || emu_accept(&lexer, ".const")) {
        read_global(module, &lexer);
    } else if (emu_accept(&lexer, ".file")) {
        read_file(module, &lexer);
    }
}

/* A kernel's own shared variables are listed too, which does no harm: they hide these. */
void emu_index_module(emu_module *module) {
    for (const char *line = module->ptx; line && !module->is_indexed; line = strchr(line, '\n')) {
        line += strspn(line, "\n\t ");
        if (line[0] == '.' && line[1] != 'l') {
            read_directive(module, emu_lexer_at(line));
        }
    }
    module->is_indexed = true;
}

void emu_describe(const emu_kernel *kernel, const emu_instruction *in, char *text, size_t size) {
    enum { LONGEST = 72 };
    const int whole = (int)strcspn(in->text, ";\n");
    size_t used = (size_t)snprintf(text, size, "`%.*s%s`", whole < LONGEST ? whole : LONGEST,
                                   in->text, whole > LONGEST ? "..." : "");
    const char *lead = " at";
    for (uint32_t i = in->place; i && used < size; i = kernel->places[i].caller) {
        const emu_source_location *place = &kernel->places[i];
        if (place->file < kernel->module->file_count) {
            const wg_span file = kernel->module->files[place->file];
            used += (size_t)snprintf(text + used, size - used, "%s %.*s:%u", lead, (int)file.length,
                                     file.start, place->line);
            lead = " <";
        }
    }
}
