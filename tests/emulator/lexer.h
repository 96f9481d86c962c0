/* Splits PTX into words and punctuation. A word includes dots and pairs of colons. */
#ifndef WG_EMULATOR_LEXER_H
#define WG_EMULATOR_LEXER_H

#include "tests/emulator/program.h"

typedef struct {
    wg_span token; /* the next one; empty at the end */
} emu_lexer;

emu_lexer emu_lexer_at(const char *text);
wg_span emu_next(emu_lexer *lexer);
/* Takes the next token if it is this one. */
bool emu_accept(emu_lexer *lexer, const char *token);
void emu_expect(emu_lexer *lexer, const char *token);
void emu_skip_past(emu_lexer *lexer, const char *token);
void emu_skip_line(emu_lexer *lexer);
bool emu_at_number(const emu_lexer *lexer);
/* An integer, or the bits of a 0f or 0d literal, with its sign. */
uint64_t emu_read_number(emu_lexer *lexer);
/* What follows a state space in a declaration, up to any initialiser. */
emu_variable emu_read_variable(emu_lexer *lexer, emu_space space, emu_type *type);
_Noreturn void emu_reject(const emu_lexer *lexer, const char *problem);

/* EMU_NO_TYPE if it names none. A leading dot is allowed. */
emu_type emu_type_named(wg_span name);

static inline bool emu_same(wg_span one, wg_span other) {
    return one.length == other.length && memcmp(one.start, other.start, one.length) == 0;
}

static inline bool emu_is(wg_span text, const char *string) {
    return text.length > 0 && text.start[0] == string[0] && emu_same(text, wg_span_of(string));
}

#endif
