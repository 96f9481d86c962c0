#include "tests/emulator/lexer.h"

#include "tests/emulator/support.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else {
            return at;
        }
    }
}

emu_lexer emu_lexer_at(const char *text) {
    const char *start = skip_blanks(text);
    const char *end = start;
    while (is_in_word(*end) || (end[0] == ':' && end[1] == ':')) {
        end += *end == ':' ? 2 : 1;
    }
    if (end == start && *end) {
        end += *end == '"' ? strcspn(end + 1, "\"") + 2 : 1;
    }
    return (emu_lexer){{start, (size_t)(end - start)}};
}

wg_span emu_next(emu_lexer *lexer) {
    const wg_span token = lexer->token;
    if (token.length == 0) {
        emu_die("the PTX ends too soon");
    }
    *lexer = emu_lexer_at(token.start + token.length);
    return token;
}

bool emu_accept(emu_lexer *lexer, const char *token) {
    const bool is_next = emu_is(lexer->token, token);
    if (is_next) {
        emu_next(lexer);
    }
    return is_next;
}

void emu_reject(const emu_lexer *lexer, const char *problem) {
    const char *at = lexer->token.start;
    emu_die("cannot read this PTX (%s): %.*s", problem, (int)strcspn(at, "\n"), at);
}

void emu_expect(emu_lexer *lexer, const char *token) {
    if (!emu_accept(lexer, token)) {
        emu_reject(lexer, token);
    }
}

void emu_skip_past(emu_lexer *lexer, const char *token) {
    while (!emu_is(emu_next(lexer), token)) {
    }
}

void emu_skip_line(emu_lexer *lexer) {
    *lexer = emu_lexer_at(lexer->token.start + strcspn(lexer->token.start, "\n"));
}

bool emu_at_number(const emu_lexer *lexer) {
    return isdigit((unsigned char)*lexer->token.start) || *lexer->token.start == '-';
}

uint64_t emu_read_number(emu_lexer *lexer) {
    const bool is_negative = emu_accept(lexer, "-");
    if (!emu_at_number(lexer)) {
        emu_reject(lexer, "a number");
    }
    const char *digits = emu_next(lexer).start;
    const int prefix = digits[0] == '0' ? tolower((unsigned char)digits[1]) : 0;
    if (prefix == 'f' || prefix == 'd') {
        return strtoull(digits + 2, NULL, 16) ^ (uint64_t)is_negative << (prefix == 'f' ? 31 : 63);
    }
    const uint64_t value =
        prefix == 'b' ? strtoull(digits + 2, NULL, 2) : strtoull(digits, NULL, 0);
    return is_negative ? 0 - value : value;
}

emu_type emu_type_named(wg_span name) {
    if (name.start[0] == '.') {
        name = (wg_span){name.start + 1, name.length - 1};
    }
    for (int type = EMU_PRED; type < EMU_TYPE_COUNT; type++) {
        if (emu_is(name, emu_formats[type].name)) {
            return (emu_type)type;
        }
    }
    return EMU_NO_TYPE;
}

emu_variable emu_read_variable(emu_lexer *lexer, emu_space space, emu_type *type) {
    emu_variable variable = {.space = space};
    *type = EMU_NO_TYPE;
    while (*lexer->token.start == '.') {
        const wg_span word = emu_next(lexer);
        if (emu_is(word, ".align")) {
            /* After the type, it is the alignment of what a parameter points to. */
            const size_t alignment = emu_read_number(lexer);
            variable.alignment = *type ? variable.alignment : alignment;
        } else if (emu_type_named(word)) {
            *type = emu_type_named(word);
        }
    }
    variable.name = emu_next(lexer);
    variable.bytes = emu_bytes(*type);
    variable.alignment = variable.alignment ? variable.alignment : variable.bytes;
    while (emu_accept(lexer, "[")) {
        variable.bytes *= emu_at_number(lexer) ? emu_read_number(lexer) : 0;
        emu_expect(lexer, "]");
    }
    return variable;
}
