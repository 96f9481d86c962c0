/* `1,234` is one number in London and another in Berlin. A file's other numbers settle which, since
 * `231,0752` has only one reading; where they do not, the cell is refused. */
#include "harness/results/result_file.h"

#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/table/localized_number.h"
#include "harness/table/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_DIGITS = 17 };

static const char *const HEADINGS[] = {"family",  "sweep", "name",  "variant", "origin", "status",
                                       "time_us", "note",  "check", "key",     "value",  NULL};
static const char *const TEXTS[] = {"name",  "sweep",  "variant",         "config",  "kernel",
                                    "note",  "key",    "finding",         "model",   "layer",
                                    "shape", "digest", "arrivals_digest", "padding", NULL};
/* clang-format off */
static const char *const FIGURES[] = {
    "time_us", "time_lo_us", "time_hi_us", "samples", "spread_pct", "item_us", "tflops", "gbps",
    "vs_vendor", "vs_vendor_lo", "vs_vendor_hi", "flops", "floor_us", "waves", "sm_mhz", "watts",
    "joules", "pj_per_byte", "predicted_sectors", "used_pct", "sectors_per_request", "dram_bytes",
    "l2_hit_pct", "bank_conflicts", "occupancy_pct", "tensor_pct", NULL};
/* clang-format on */
static const char *const UNITS[] = {"us",    "ms", "pct", "bytes",      "gbps",    "mhz", "watts",
                                    "ratio", "lo", "hi",  "capability", "runtime", NULL};

typedef enum {
    TEXT,
    UNKNOWN,  /* respelt where it is a number */
    QUANTITY, /* the same, and it tells of the file's decimal mark */
    FIGURE,   /* the same, and it must be a number */
    AXIS      /* the same, and whole and exact */
} cell_kind;

typedef struct {
    const wg_schema *schemas;
    wg_table *table;
    size_t row, column;
    cell_kind kind;
    bool has_points, has_commas; /* as decimal marks, beyond doubt */
} reader;

static bool is_among(const char *const *words, const char *word) {
    return wg_find_word(words, wg_span_of(word)) != WG_NO_WORD;
}

static bool names_quantity(const char *name) {
    const char *unit = strrchr(name, '_');
    return (unit && is_among(UNITS, unit + 1)) || strstr(name, "tflops") ||
           strcmp(name, "cuda_driver") == 0;
}

static cell_kind kind_of_column(const wg_schema *schema, const char *name) {
    if (is_among(TEXTS, name)) {
        return TEXT;
    }
    if (wg_is_numeric(wg_find_default(schema, name))) {
        return AXIS;
    }
    if (is_among(FIGURES, name)) {
        return FIGURE;
    }
    return names_quantity(name) ? QUANTITY : UNKNOWN;
}

/* Visits the cells that may be numbers, but for those of digits alone. */
static bool walk(reader *at, bool (*visit)(reader *, const char *, wg_reason *), wg_reason *why) {
    const wg_table *table = at->table;
    const size_t families = wg_table_find(table, "family");
    const size_t keys = wg_table_find(table, "key");
    const size_t values = wg_table_find(table, "value");
    cell_kind kinds[WG_MAX_TABLE_COLUMNS] = {TEXT};
    for (at->row = 0; at->row < wg_table_rows(table); at->row++) {
        const char *family = wg_table_cell(table, at->row, families);
        if (at->row == 0 || strcmp(family, wg_table_cell(table, at->row - 1, families)) != 0) {
            for (size_t i = 0; i < wg_table_columns(table); i++) {
                kinds[i] =
                    kind_of_column(wg_find_schema(at->schemas, family), wg_table_heading(table, i));
            }
        }
        if (keys != WG_NO_COLUMN && values != WG_NO_COLUMN) {
            kinds[values] = names_quantity(wg_table_cell(table, at->row, keys)) ? QUANTITY : TEXT;
        }
        for (at->column = 0; at->column < wg_table_columns(table); at->column++) {
            const char *cell = wg_table_cell(table, at->row, at->column);
            at->kind = kinds[at->column];
            if (at->kind != TEXT && cell[strspn(cell, "0123456789")] && !visit(at, cell, why)) {
                return false;
            }
        }
    }
    return true;
}

static bool note_mark(reader *at, const char *cell, wg_reason *why) {
    (void)why;
    if (at->kind != UNKNOWN && !(at->has_points && !strchr(cell, ','))) {
        const bool by_point = wg_read_localized(cell, '.').is_number;
        const bool by_comma = wg_read_localized(cell, ',').is_number;
        at->has_points |= by_point && !by_comma;
        at->has_commas |= by_comma && !by_point;
    }
    return true;
}

static bool refuse_cell(const reader *at, const char *cell, const char *cause, wg_reason *why) {
    return wg_table_refuse(at->table, at->row, why, "%s is '%.32s' in column %zu, %s",
                           wg_table_heading(at->table, at->column), cell, at->column + 1, cause);
}

static bool is_whole(const wg_localized *figure) {
    const double value = wg_read_number(figure->text);
    return floor(value) == value;
}

/* One of a cell's two readings, or NULL if nothing chooses between them. */
static const wg_localized *choose(const reader *at, const wg_localized *point,
                                  const wg_localized *comma) {
    if (!comma->is_number || (point->is_number && strcmp(point->text, comma->text) == 0)) {
        return point;
    }
    if (!point->is_number) {
        return at->kind == UNKNOWN && !at->has_commas ? point : comma;
    }
    if (at->has_points != at->has_commas) {
        return at->has_points ? point : comma;
    }
    if (at->kind == AXIS && is_whole(point) != is_whole(comma)) {
        return is_whole(point) ? point : comma;
    }
    const bool is_as_written = !at->has_commas && wg_table_separator(at->table) == ',';
    return is_as_written || at->kind == UNKNOWN ? point : NULL;
}

static bool respell(reader *at, const char *cell, wg_reason *why) {
    const wg_localized point = wg_read_localized(cell, '.');
    const wg_localized comma = wg_read_localized(cell, ',');
    const wg_localized *figure = choose(at, &point, &comma);
    if (!figure) {
        return refuse_cell(at, cell,
                           "where the mark may be a decimal one or stand between thousands; save "
                           "the numbers with all their decimals and no thousands separator",
                           why);
    }
    if (!figure->is_number) {
        return at->kind < FIGURE || refuse_cell(at, cell, "which is not a number", why);
    }
    char digits[WG_NUMBER_SIZE] = "";
    if (at->kind == AXIS) {
        if (!is_whole(figure)) {
            return refuse_cell(at, cell, "which is not a whole number", why);
        }
        if (figure->may_be_rounded) {
            return refuse_cell(at, cell, "which may have been rounded; save all its digits", why);
        }
        wg_write_number(digits, wg_read_number(figure->text), EXACT_DIGITS);
    }
    return wg_table_rewrite(at->table, at->row, at->column, *digits ? digits : figure->text, why);
}

static bool fold_headings(wg_table *table, wg_reason *why) {
    for (size_t i = 0; i < wg_table_columns(table); i++) {
        char folded[WG_NAME_SIZE];
        wg_normalise_name(wg_span_of(wg_table_heading(table, i)), folded);
        const size_t other = wg_table_find(table, folded);
        if (*folded && other != WG_NO_COLUMN && other != i) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "column '%.64s' appears twice",
                                   folded);
        }
        if (!wg_table_rewrite(table, WG_HEADER_ROW, i, folded, why)) {
            return false;
        }
    }
    return true;
}

/* A name may begin with '#', and its row must not go missing as a comment. */
static bool check_comments(const wg_table *table, const wg_notes *notes, wg_reason *why) {
    return notes->count == 0 || wg_table_find(table, "name") != 0 ||
           wg_refuse(why,
                     "%s:%zu: column 1: a comment, or a name that begins with '#'? Delete the "
                     "line, or move the column of names",
                     wg_table_source(table), notes->items[0].first_line);
}

wg_table *wg_scan_result_table(wg_text *text, const wg_schema *schemas, wg_table_ending ending,
                               wg_reason *why) {
    const wg_header header = wg_find_header(text, HEADINGS);
    wg_notes notes = {0};
    reader at = {.schemas = schemas,
                 .table = wg_table_scan(text,
                                        (wg_dialect){.ending = ending,
                                                     .separator = header.separator,
                                                     .lines_above = header.line - (header.line > 0),
                                                     .notes = &notes},
                                        why)};
    if (at.table && fold_headings(at.table, why) && check_comments(at.table, &notes, why) &&
        walk(&at, note_mark, why) && walk(&at, respell, why)) {
        return at.table;
    }
    wg_table_free(at.table);
    return NULL;
}

wg_table *wg_load_result_table(const char *path, const wg_schema *schemas, wg_table_ending ending,
                               wg_reason *why) {
    wg_text text;
    wg_table *table =
        wg_text_load(path, &text, why) ? wg_scan_result_table(&text, schemas, ending, why) : NULL;
    free(text.bytes);
    return table;
}
