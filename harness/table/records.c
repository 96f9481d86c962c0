#include "harness/table/records.h"

size_t wg_end_of_records(wg_span text, size_t records) {
    size_t end = 0;
    bool is_quoted = false;
    bool is_blank = true;
    for (size_t at = 0; at < text.length && records > 0; at++) {
        const char character = text.start[at];
        is_quoted ^= character == '"';
        if (character == '\n' && !is_quoted) {
            records -= !is_blank;
            is_blank = true;
            end = at + 1;
        } else {
            is_blank &= character == '\r';
        }
    }
    return end;
}

size_t wg_end_of_cells(wg_span record, size_t cells) {
    size_t at = 0;
    for (bool is_quoted = false; at < record.length && cells > 0; at++) {
        is_quoted ^= record.start[at] == '"';
        cells -= record.start[at] == ',' && !is_quoted;
    }
    return at;
}
