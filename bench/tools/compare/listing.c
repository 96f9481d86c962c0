#include "bench/tools/compare/listing.h"

#include "harness/table/printer.h"

#include <math.h>

struct wg_lister {
    wg_writer *json; /* or else */
    wg_printer table;
};

void wg_list(wg_lister *lister, const wg_cells *line) {
    if (lister->json) {
        wg_writer_add(lister->json, line);
    } else {
        wg_printer_cells(&lister->table, line);
    }
}

static void write_table(FILE *stream, wg_compare_format format,
                        void (*list)(wg_lister *, const void *), const void *subject) {
    wg_lister lister = {
        .table = {.stream = stream,
                  .medium = format == WG_COMPARE_MARKDOWN ? WG_FOR_MARKDOWN : WG_FOR_TERMINAL}};
    if (format == WG_COMPARE_JSON) {
        wg_writer writer = wg_writer_begin(stream, WG_AS_JSON, NULL);
        lister.json = &writer;
        list(&lister, subject);
        wg_writer_end(&writer);
    } else {
        list(&lister, subject);
        fputs(wg_printer_end(&lister.table) ? "\n" : "", stream);
    }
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
    *name = wg_phrase_case(row);
    wg_put_text(line, "family", row->family);
    wg_put_text(line, "case", name->text);
    wg_put_text(line, "variant", row->variant);
}

void wg_put_change(wg_cells *line, double difference) {
    enum { DIGITS = 7 };
    /* To a tenth of a percent; adding 0 turns -0 into 0. */
    wg_put_real(line, "change_pct", round(1000 * expm1(difference)) / 10 + 0.0, DIGITS);
}
