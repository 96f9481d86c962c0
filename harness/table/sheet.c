#include "harness/table/sheet.h"

#include <ctype.h>
#include <string.h>

enum { MAX_LINES_ABOVE = 100 };

const char *wg_heading_key(wg_span heading, char key[WG_NAME_SIZE]) {
    size_t length = 0;
    while (heading.length > 0 && length + 1 < WG_NAME_SIZE) {
        if (wg_skip_prefix(&heading, "\u00A0")) {
            continue;
        }
        if (!strchr(" \t\r\n_-.#*`\\()[]", *heading.start)) {
            key[length++] = (char)tolower((unsigned char)*heading.start);
        }
        heading = (wg_span){heading.start + 1, heading.length - 1};
    }
    key[length] = '\0';
    return key;
}

bool wg_names_match_key(const char *names, const char *key) {
    wg_span rest = wg_span_of(names);
    for (wg_span name; wg_next_item(&rest, ',', &name);) {
        char other[WG_NAME_SIZE];
        if (name.length > 0 && tolower((unsigned char)*name.start) == (unsigned char)*key &&
            strcmp(wg_heading_key(name, other), key) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_known(const char *const *headings, wg_span cell) {
    char key[WG_NAME_SIZE];
    wg_heading_key(cell, key);
    while (*headings && !wg_names_match_key(*headings, key)) {
        headings++;
    }
    return *headings != NULL;
}

static bool is_number(wg_span folded) {
    return folded.start[0] >= '0' && folded.start[0] <= '9' &&
           strspn(folded.start, "0123456789.+ekmg") == folded.length;
}

static wg_header split(wg_span line, char separator, const char *const *headings) {
    wg_header found = {.separator = separator};
    for (wg_span cell; wg_next_item(&line, separator, &cell);) {
        cell = wg_trim(cell);
        wg_span quoted = cell;
        if (wg_skip_prefix(&quoted, "\"")) {
            wg_next_item(&quoted, '"', &cell);
        }
        char buffer[WG_NAME_SIZE];
        wg_span folded = wg_normalise_name(cell, buffer);
        found.cells += folded.length > 0;
        found.known += is_known(headings, cell);
        found.numbers += is_number(folded);
    }
    return found;
}

static wg_header split_best(wg_span line, const char *const *headings) {
    wg_header best = split(line, ',', headings);
    for (const char *separator = ";\t|"; *separator; separator++) {
        wg_header other = split(line, *separator, headings);
        if (other.known > best.known || (other.known == best.known && other.cells > best.cells)) {
            best = other;
        }
    }
    return best;
}

static bool is_empty(wg_span line) {
    wg_span word;
    return wg_is_comment(line.start) || !wg_next_word(&line, " \t,;\"|-:", &word);
}

wg_header wg_find_header(const wg_text *text, const char *const *headings) {
    wg_header best = {0};
    size_t first = 0;
    size_t seen = 0;
    wg_span rest = {text->bytes, text->size};
    wg_span line;
    for (size_t number = 1; seen <= MAX_LINES_ABOVE && wg_next_line(&rest, &line); number++) {
        if (is_empty(line)) {
            continue;
        }
        first = seen++ == 0 ? number : first;
        wg_header here = split_best(line, headings);
        /* One number may be part of a title, as in "Batch,32"; rows must never pass for titles. */
        bool is_row =
            here.numbers > 1 || here.numbers == here.cells || (here.numbers > 0 && best.known > 1);
        if (best.line == 0 || (!is_row && here.numbers == 0 && here.known > 0 &&
                               (here.known > best.known || best.numbers > 0))) {
            best = here;
            best.line = number;
        }
        if (is_row) {
            break;
        }
    }
    best.title_line = first < best.line ? first : 0;
    return best;
}

/* A title may begin with a bracket too, so what follows the brackets decides. */
static bool is_json(const char *text) {
    text += strspn(text, " \t\r\n");
    const char *value = text + strspn(text, "{[ \t\r\n");
    return value != text &&
           (*value == '"' || *value == '\'' ||
            (isdigit((unsigned char)*value) && value[strspn(value, "0123456789.")] == ','));
}

wg_table *wg_read_sheet(wg_text *text, const wg_header *header, size_t max_rows, wg_notes *notes,
                        wg_reason *why) {
    if (is_json(text->bytes)) {
        wg_refuse(why, "%s: JSON is not read; convert it to CSV with a header row", text->source);
        return NULL;
    }
    if (header->title_line > 0) {
        char note[WG_TEXT_SIZE];
        snprintf(note, sizeof note, "skipped: text above the header, which is line %zu",
                 header->line);
        wg_add_note(notes, header->title_line, note);
    }
    return wg_table_scan(text,
                         (wg_dialect){.separator = header->separator,
                                      .lines_above = header->line > 0 ? header->line - 1 : 0,
                                      .max_rows = max_rows,
                                      .notes = notes},
                         why);
}
