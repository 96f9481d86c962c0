#include "bench/tools/report/page.h"

#include "bench/tools/report/script.h"
#include "bench/tools/report/style.h"
#include "harness/base/words.h"
#include "harness/table/escape.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { LONGEST_TEXT = 2048 };

static void markup(const wg_page *page, const char *html, const char *markdown) {
    fputs(page->is_html ? html : markdown, page->out);
}

void wg_page_text(const wg_page *page, const char *text) {
    wg_write_text(page->out, page->is_html ? WG_FOR_XML : WG_FOR_MARKDOWN, text);
}

__attribute__((format(printf, 2, 0))) static void
write_formatted(const wg_page *page, const char *format, va_list arguments) {
    char text[LONGEST_TEXT];
    vsnprintf(text, sizeof text, format, arguments);
    wg_page_text(page, text);
}

void wg_begin_page(const wg_page *page, const char *title) {
    if (page->is_html) {
        fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<meta http-equiv=\"Content-Security-Policy\" "
              "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
              "'" WG_SCRIPT_HASH "'\">\n<title>",
              page->out);
        wg_page_text(page, title);
        fputs("</title>\n<style>\n", page->out);
        wg_write_style(page->out);
        fputs("</style>\n</head>\n<body>\n<main>\n", page->out);
    }
    markup(page, "<h1>", "# ");
    wg_page_text(page, title);
    markup(page, "</h1>\n", "\n\n");
}

void wg_end_page(const wg_page *page) {
    if (page->is_html) {
        fprintf(page->out, "</main>\n<script>%s</script>\n</body>\n</html>\n", wg_page_script);
    }
}

void wg_page_anchor(const wg_page *page, const char *anchor) {
    if (page->run > 0) {
        fprintf(page->out, "run%zu-", page->run);
    }
    wg_page_text(page, anchor);
}

void wg_page_link(const wg_page *page, const char *anchor, const char *text) {
    if (page->is_html) {
        fputs("<a href=\"#", page->out);
        wg_page_anchor(page, anchor);
        fputs("\">", page->out);
    }
    wg_page_text(page, text);
    markup(page, "</a>", "");
}

void wg_page_heading(const wg_page *page, int level, const char *anchor, const char *text) {
    const bool folds = page->folds && level == 2;
    level += page->run > 0;
    if (!page->is_html) {
        fprintf(page->out, "%.*s ", level, "######");
        wg_page_text(page, text);
        fputs("\n\n", page->out);
        return;
    }
    fprintf(page->out, "%s<h%d", folds ? "<details class=\"section\"><summary>" : "", level);
    if (anchor) {
        fputs(" id=\"", page->out);
        wg_page_anchor(page, anchor);
        fputc('"', page->out);
    }
    fputc('>', page->out);
    wg_page_text(page, text);
    fprintf(page->out, "</h%d>%s\n", level, folds ? "</summary>" : "");
}

void wg_page_paragraph(const wg_page *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    markup(page, "<p>", "");
    write_formatted(page, format, arguments);
    markup(page, "</p>\n", "\n\n");
    va_end(arguments);
}

/* Markdown's block is indented, since no text can end that kind early. */
void wg_page_listing(const wg_page *page, const char *text) {
    markup(page, "<pre>", "");
    wg_span rest = wg_span_of(text);
    for (wg_span span; wg_next_line(&rest, &span);) {
        char line[LONGEST_TEXT] = "";
        wg_append(line, sizeof line, "%.*s", (int)span.length, span.start);
        markup(page, "", "    ");
        wg_write_text(page->out, page->is_html ? WG_FOR_XML : WG_FOR_TERMINAL, line);
        fputs(span.length < sizeof line ? "\n" : "...\n", page->out);
    }
    markup(page, "</pre>\n", "\n");
}

bool wg_begin_details(const wg_page *page, const char *format, ...) {
    if (page->is_html) {
        va_list arguments;
        va_start(arguments, format);
        fputs("<details><summary>", page->out);
        write_formatted(page, format, arguments);
        fputs("</summary>\n", page->out);
        va_end(arguments);
    }
    return page->is_html;
}

void wg_end_details(const wg_page *page) {
    fputs("</details>\n", page->out);
}

/* In Markdown a table is the printer's, and its cells are plain text. */
void wg_begin_table(wg_page *page, const char *const *headings) {
    page->table = (wg_printer){.stream = page->out, .medium = WG_FOR_MARKDOWN};
    markup(page, "<table><thead><tr>", "");
    for (; *headings; headings++) {
        const bool is_figure = **headings == '>';
        wg_printer_column(&page->table, *headings + 1, is_figure ? WG_RIGHT : WG_LEFT, 0);
        if (page->is_html) {
            fputs(is_figure ? "<th class=\"figure\">" : "<th>", page->out);
            wg_page_text(page, *headings + 1);
            fputs("</th>", page->out);
        }
    }
    markup(page, "</tr></thead><tbody>\n", "");
    if (!page->is_html) {
        wg_printer_start(&page->table);
    }
}

/* A narrow screen shows no row of headings, so a cell carries its own. */
static void write_html_cell(wg_page *page, const wg_page_cell_parts *cell) {
    wg_printer *table = &page->table;
    const wg_printer_field *column = &table->columns[table->next_column];
    fprintf(page->out, "%s<td%s data-name=\"", table->next_column == 0 ? "<tr>" : "",
            column->alignment == WG_RIGHT ? " class=\"figure\""
            : cell->is_indented           ? " class=\"part\""
                                          : "");
    wg_page_text(page, column->heading);
    fputs("\">", page->out);
    if (cell->anchor) {
        wg_page_link(&(wg_page){page->out, true, .run = cell->run}, cell->anchor, cell->text);
    } else {
        wg_page_text(page, cell->text);
    }
    if (cell->badge) {
        fputs(*cell->text ? " " : "", page->out);
        wg_page_badge(page, cell->tone, cell->badge);
    }
    table->next_column = (table->next_column + 1) % table->column_count;
    fputs(table->next_column == 0 ? "</td></tr>\n" : "</td>", page->out);
}

void wg_page_rich_cell(wg_page *page, const wg_page_cell_parts *cell) {
    if (page->is_html) {
        write_html_cell(page, cell);
    } else if (cell->badge) {
        wg_printer_format(&page->table, "%s%s%s", cell->text, *cell->text ? " " : "", cell->badge);
    } else {
        wg_printer_text(&page->table, cell->text);
    }
}

void wg_page_cell(wg_page *page, const char *format, ...) {
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wg_page_rich_cell(page, &(wg_page_cell_parts){.text = text});
}

void wg_end_table(const wg_page *page) {
    markup(page, "</tbody></table>\n", "\n");
}

void wg_page_badge(const wg_page *page, wg_tone tone, const char *text) {
    static const char *const CLASSES[] = {"good", "bad", "mixed", "doubtful", "neutral"};
    const char *emphasis = tone == WG_NEUTRAL ? "" : "**";
    if (page->is_html) {
        fprintf(page->out, "<span class=\"badge %s\">", CLASSES[tone]);
    }
    markup(page, "", emphasis);
    wg_page_text(page, text);
    markup(page, "</span>", emphasis);
}
