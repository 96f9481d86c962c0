#include "harness/base/bits.h"

#include "harness/base/words.h"

const char *wg_name_bits(const char *const *names, uint64_t bits, char text[WG_NAME_SIZE]) {
    text[0] = '\0';
    for (size_t i = 0; names[i]; i++) {
        if (bits >> i & 1) {
            wg_append_item(text, WG_NAME_SIZE, "+", "%s", names[i]);
        }
    }
    return text;
}

unsigned wg_parse_bits(const char *const *names, const char *text) {
    unsigned bits = 0;
    for (wg_span rest = wg_span_of(text), name; wg_next_word(&rest, "+ ", &name);) {
        const size_t index = wg_find_word(names, name);
        bits |= index == WG_NO_WORD ? 0 : 1U << index;
    }
    return bits;
}
