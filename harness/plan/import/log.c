#include "harness/plan/import/log.h"

#include "harness/base/tally.h"
#include "harness/plan/values.h"

#include <stdlib.h>
#include <string.h>

struct wg_log {
    const wg_importer *importer;
    wg_notes *notes;
    size_t line;
    size_t rows; /* repeats included */
    wg_tally shapes;
    bool out_of_memory;
};

static const wg_importer *const IMPORTERS[] = {&wg_lt_importer, &wg_tunableop_importer,
                                               &wg_miopen_importer};

void wg_log_row(wg_log *log, const char *cells, size_t calls) {
    log->rows++;
    if (!wg_tally_add(&log->shapes, cells, log->line, calls)) {
        log->out_of_memory = true;
    }
}

void wg_log_note(wg_log *log, const char *text) {
    wg_add_note(log->notes, log->line, text);
}

const char *wg_translate(wg_log *log, const wg_log_term *terms, wg_span word) {
    while (terms->theirs && !wg_span_is(word, terms->theirs)) {
        terms++;
    }
    if (terms->note) {
        wg_log_note(log, terms->note);
    }
    return terms->ours;
}

bool wg_read_size(wg_span text, int64_t *size) {
    return wg_parse_integer(text, 0, INT64_MAX, size, &(wg_reason){{0}});
}

static bool belongs(const wg_importer *importer, wg_span line) {
    return importer->recognises(line) && !wg_is_comment(line.start);
}

const wg_importer *wg_recognise_log(const wg_text *text) {
    wg_span rest = {text->bytes, text->size};
    for (wg_span line; wg_next_line(&rest, &line);) {
        for (size_t i = 0; i < WG_COUNT(IMPORTERS); i++) {
            if (belongs(IMPORTERS[i], line)) {
                return IMPORTERS[i];
            }
        }
    }
    return NULL;
}

static bool read_lines(wg_log *log, const wg_text *text, wg_reason *why) {
    wg_span rest = {text->bytes, text->size};
    for (wg_span line; wg_next_line(&rest, &line);) {
        log->line++;
        if (!belongs(log->importer, line)) {
            if (wg_trim(line).length > 0) {
                wg_log_note(log, "skipped: other text");
            }
        } else if (!log->importer->read(line, log)) {
            wg_log_note(log, "skipped: a line that is cut short or malformed");
        }
        if (log->out_of_memory) {
            return wg_refuse(why, "%s:%zu: out of memory", text->source, log->line);
        }
        if (log->shapes.count > WG_MAX_CASES) {
            return wg_refuse(why, "%s:%zu: more than the limit of %d cases", text->source,
                             log->line, WG_MAX_CASES);
        }
    }
    return log->shapes.count > 0 ||
           wg_refuse(why, "%s: %s without a shape that can be measured; %s", text->source,
                     log->importer->title, log->importer->hint);
}

static bool write_csv(const wg_log *log, wg_text *csv) {
    FILE *stream = open_memstream(&csv->bytes, &csv->size);
    if (!stream) {
        return false;
    }
    fprintf(stream, "%s,name\n", log->importer->columns);
    for (size_t i = 0; i < log->shapes.count; i++) {
        const wg_tally_entry *shape = &log->shapes.items[i];
        fputs(shape->key, stream);
        if (log->importer->counts_calls) {
            fprintf(stream, " (%zu call%s)", shape->total, shape->total == 1 ? "" : "s");
        }
        fputc('\n', stream);
    }
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

static wg_table *make_table(const wg_log *log, const char *source, wg_reason *why) {
    wg_text csv = {0};
    snprintf(csv.source, sizeof csv.source, "%s", source);
    if (!write_csv(log, &csv)) {
        free(csv.bytes);
        wg_refuse(why, "%s: out of memory", source);
        return NULL;
    }
    wg_table *table = wg_table_scan(&csv, (wg_dialect){0}, why);
    for (size_t row = 0; table && row < log->shapes.count; row++) {
        wg_table_set_line(table, row, log->shapes.items[row].first_line);
    }
    return table;
}

wg_table *wg_import_log(const wg_importer *importer, const wg_text *text, wg_notes *notes,
                        wg_reason *why) {
    wg_log log = {.importer = importer, .notes = notes};
    wg_table *table = read_lines(&log, text, why) ? make_table(&log, text->source, why) : NULL;
    if (table) {
        char summary[WG_TEXT_SIZE];
        snprintf(summary, sizeof summary, "read as %s; shapes: %zu, of which distinct: %zu",
                 importer->title, log.rows, log.shapes.count);
        wg_add_note(notes, 0, summary);
    }
    wg_tally_free(&log.shapes);
    return table;
}
