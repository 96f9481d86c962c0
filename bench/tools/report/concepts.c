/* The page that findings link to, which the assembler copies in so that the links work offline.
 * From its first section on, it has only headings, paragraphs and inline code. */
#include "bench/tools/report/sections.h"

#include <ctype.h>
#include <string.h>

__asm__(
    ".pushsection .rodata\nwg_concepts_page:\n.incbin \"docs/concepts.md\"\n.byte 0\n.popsection");
extern const char wg_concepts_page[] __attribute__((visibility("hidden")));

wg_label wg_concept_anchor(const char *heading) {
    wg_label anchor = wg_format_label("%s", heading);
    for (char *at = anchor.text; *at; at++) {
        *at = (char)(*at == ' ' ? '-' : tolower((unsigned char)*at));
    }
    return anchor;
}

static void write_line(const wg_page *page, wg_span line) {
    for (bool is_code = false; line.length > 0; is_code = !is_code) {
        const char *tick = memchr(line.start, '`', line.length);
        const size_t length = tick ? (size_t)(tick - line.start) : line.length;
        fputs(is_code ? "<code>" : "", page->out);
        wg_page_text(page, wg_format_label("%.*s", (int)length, line.start).text);
        fputs(is_code ? "</code>" : "", page->out);
        line = (wg_span){line.start + length + !!tick, line.length - length - !!tick};
    }
    fputc('\n', page->out);
}

void wg_write_concepts(const wg_page *page) {
    wg_page_heading(page, 2, "concepts", "Concepts, with an H100's figures");
    wg_span rest = wg_span_of(strstr(wg_concepts_page, "## "));
    bool is_in_paragraph = false;
    for (wg_span line; wg_next_line(&rest, &line);) {
        if (wg_skip_prefix(&line, "## ")) {
            const wg_label heading = wg_format_label("%.*s", (int)line.length, line.start);
            wg_page_heading(page, 3, wg_concept_anchor(heading.text).text, heading.text);
        } else if (line.length > 0) {
            fputs(is_in_paragraph ? "" : "<p>", page->out);
            write_line(page, line);
        }
        is_in_paragraph = line.length > 0;
    }
}
