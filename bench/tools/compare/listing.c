#include "bench/tools/compare/listing.h"

#include "bench/tools/compare/grid.h"
#include "harness/base/words.h"

#include <math.h>

struct wg_lister {
    wg_writer *json; /* or else */
    wg_text_table *grid;
    const char **headings; /* the grid's, which the lines give it */
};

typedef struct {
    void (*list)(wg_lister *, const void *);
    const void *subject;
    const char **headings;
} table_source;

void wg_list(wg_lister *lister, const wg_cells *line) {
    if (lister->json) {
        wg_writer_add(lister->json, line);
        return;
    }
    const char *cells[WG_MAX_GRID_COLUMNS] = {0};
    lister->grid->columns = line->count;
    for (size_t i = 0; i < line->count; i++) {
        lister->headings[i] = line->items[i].column;
        cells[i] = line->items[i].text ? line->items[i].text : line->items[i].digits;
    }
    wg_put_grid_line(lister->grid, cells);
}

static void put_lines(wg_text_table *grid, const void *subject) {
    const table_source *source = subject;
    source->list(&(wg_lister){.grid = grid, .headings = source->headings}, source->subject);
}

static void write_table(FILE *stream, wg_compare_format format,
                        void (*list)(wg_lister *, const void *), const void *subject) {
    if (format == WG_COMPARE_JSON) {
        wg_writer writer = wg_writer_begin(stream, WG_AS_JSON, NULL);
        list(&(wg_lister){.json = &writer}, subject);
        wg_writer_end(&writer);
        return;
    }
    const char *headings[WG_MAX_GRID_COLUMNS] = {0};
    const wg_text_table grid = {.medium = format == WG_COMPARE_MARKDOWN ? WG_FOR_MARKDOWN
                                                                        : WG_FOR_TERMINAL,
                                .headings = headings};
    wg_write_grid(stream, grid, put_lines, &(table_source){list, subject, headings});
}

void wg_write_listing(FILE *stream, wg_compare_format format, const wg_listing *listing) {
    const bool is_json = format == WG_COMPARE_JSON;
    if (is_json) {
        wg_cells summary = {.count = 0};
        wg_put_text(&summary, "result", listing->passes ? "pass" : "fail");
        wg_put_text(&summary, "outcome", listing->outcome);
        fputs("{\"summary\": ", stream);
        wg_write_json_object(stream, &summary);
        fputs(",\n\"rows\": ", stream);
    } else if (format == WG_COMPARE_MARKDOWN) {
        fputs("**", stream);
        wg_write_text(stream, WG_FOR_MARKDOWN, listing->outcome);
        fputs("**\n\n", stream);
        write_table(stream, format, listing->list_runs, listing->subject);
    }
    /* A terminal shows the end, so there the details come first. */
    write_table(stream, format, listing->list_rows, listing->subject);
    if (format != WG_COMPARE_MARKDOWN) {
        fputs(is_json ? ", \"runs\": " : "", stream);
        write_table(stream, format, listing->list_runs, listing->subject);
        wg_write_text(stream, WG_FOR_TERMINAL, is_json ? "}" : listing->outcome);
        fputc('\n', stream);
    }
}

void wg_put_key(wg_cells *line, const wg_record *row, wg_phrase *name) {
    *name->text = '\0';
    wg_append(name->text, sizeof name->text, "%s%s", row->name, wg_phrase_conditions(row).text);
    wg_put_text(line, "family", row->family);
    wg_put_text(line, "case", name->text);
    wg_put_text(line, "variant", row->variant);
}

void wg_put_change(wg_cells *line, double difference) {
    enum { DIGITS = 7 };
    /* To a tenth of a percent; adding 0 turns -0 into 0. */
    wg_put_real(line, "change_pct", round(1000 * expm1(difference)) / 10 + 0.0, DIGITS);
}
