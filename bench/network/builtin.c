/* The tables of models/, which the assembler copies into the executable. */
#include "bench/network/network.h"
#include "harness/base/words.h"

#include <stdlib.h>
#include <string.h>

#define EMBED(symbol, name)                                                                        \
    __asm__(".pushsection .rodata\nwg_table_" #symbol ":\n.incbin \"models/" name ".csv\"\n"       \
            ".byte 0\n.popsection");                                                               \
    extern const char wg_table_##symbol[] __attribute__((visibility("hidden")));
#define TEXT(symbol, name) wg_table_##symbol,

WG_FOR_EACH_NETWORK(EMBED)

static const char *const NAMES[] = {WG_BUILTIN_NAMES NULL};
static const char *const TABLES[] = {WG_FOR_EACH_NETWORK(TEXT)};

bool wg_load_network(const char *name, wg_network *network, wg_notes *notes, wg_reason *why) {
    const size_t builtin = wg_find_word(NAMES, wg_span_of(name));
    wg_text text;
    *network = (wg_network){0};
    const bool has_text = builtin == WG_NO_WORD ? wg_text_load(name, &text, why)
                                                : wg_text_copy(name, TABLES[builtin],
                                                               strlen(TABLES[builtin]), &text, why);
    const bool is_read = has_text && wg_read_network(&text, network, notes, why);
    free(text.bytes);
    return is_read;
}
