#include "harness/plan/shapes.h"

#include "harness/base/array.h"
#include "harness/plan/import/log.h"
#include "harness/plan/unknown_columns.h"

#include <string.h>

static bool check_suits(const wg_family *family, const wg_importer *importer, const char *source,
                        wg_reason *why) {
    wg_span rest = wg_span_of(importer->columns);
    for (wg_span column; wg_next_item(&rest, ',', &column);) {
        if (wg_find_axis(family, column) == WG_NO_WORD) {
            return wg_refuse(why, "%s: %s is for another benchmark: %s has no axis '%.*s'", source,
                             importer->title, family->name, WG_QUOTE(column));
        }
    }
    return true;
}

typedef struct {
    size_t column;
    const char *name;
} family_column;

static bool names_family(const wg_table *table, size_t row, const family_column *family) {
    char folded[WG_NAME_SIZE];
    return wg_span_is(
        wg_normalise_name(wg_span_of(wg_table_cell(table, row, family->column)), folded),
        family->name);
}

static bool is_own_row(const wg_table *table, size_t row, const void *context) {
    const family_column *family = context;
    return !*wg_table_cell(table, row, family->column) || names_family(table, row, family);
}

static bool has_named_row(const wg_table *table, const family_column *family) {
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        if (names_family(table, row, family)) {
            return true;
        }
    }
    return false;
}

/* A table of several families keeps this one's rows, and the columns that they fill. Where no row
 * names this family, a `family` column is only a label. */
static bool select_family(const char *name, wg_table *table, wg_notes *notes, wg_reason *why) {
    const family_column family = {wg_find_heading(table, "family"), name};
    const size_t rows = wg_table_rows(table);
    if (!has_named_row(table, &family)) {
        return true;
    }
    for (size_t row = 0; row < rows; row++) {
        if (!is_own_row(table, row, &family)) {
            wg_add_note(notes, wg_table_line(table, row), "skipped: a case of another family");
        }
    }
    wg_table_filter(table, is_own_row, &family);
    for (size_t column = 0; wg_table_rows(table) < rows && column < wg_table_columns(table);
         column++) {
        const bool is_unused = wg_is_empty_column(table, column);
        if (is_unused && !wg_table_rewrite(table, WG_HEADER_ROW, column, "", why)) {
            return false;
        }
    }
    return true;
}

/* Columns that do not fit are most likely those of the families that the rows name. */
static bool map_columns(wg_shapes *shapes, wg_reason *why) {
    const wg_table *table = shapes->table;
    const family_column family = {wg_find_heading(table, "family"), shapes->columns.family->name};
    if (wg_map_columns(shapes->table, &shapes->columns, &shapes->notes, why)) {
        return true;
    }
    if (family.column == WG_NO_COLUMN || has_named_row(table, &family)) {
        return false;
    }
    const wg_reason cause = *why;
    return wg_refuse(why, "no row's family is %s; %s", family.name, cause.text);
}

bool wg_read_shapes(const wg_family *family, wg_text *text, wg_shapes *shapes, wg_reason *why) {
    static const char *const own_names[] = {"name", NULL};
    *shapes = (wg_shapes){.columns = {.family = family, .own_names = own_names}};
    wg_header header = wg_find_columns(text, &shapes->columns);
    /* A table may quote a log in a column, and a program's output may hold one axis's name. */
    const wg_importer *importer = header.known > 1 ? NULL : wg_recognise_log(text);
    if (!importer) {
        shapes->table = wg_read_sheet(text, &header, WG_MAX_CASES, &shapes->notes, why);
    } else if (check_suits(family, importer, text->source, why)) {
        shapes->table = wg_import_log(importer, text, &shapes->notes, why);
    }
    return shapes->table && select_family(family->name, shapes->table, &shapes->notes, why) &&
           map_columns(shapes, why) &&
           (shapes->columns.axes ||
            wg_table_refuse(shapes->table, WG_HEADER_ROW, why, "no column names an axis"));
}

/* Sums of sizes are well formed, and would be measured as a shape. */
static bool is_total(const char *cell) {
    static const char *const labels[] = {"total", "totals", "total:", "grand_total", NULL};
    char folded[WG_NAME_SIZE];
    return wg_find_word(labels, wg_normalise_name(wg_span_of(cell), folded)) != WG_NO_WORD;
}

static bool check_row(const wg_shapes *file, size_t row, wg_reason *why) {
    const wg_table *table = file->table;
    const size_t name = file->columns.own[0];
    const bool is_last = row + 1 == wg_table_rows(table);
    for (size_t column = 0; is_last && column < wg_table_columns(table); column++) {
        if (is_total(wg_table_cell(table, row, column))) {
            return wg_refuse_cell(table, row, column,
                                  "a row of totals is no shape; delete or rename it", why);
        }
    }
    /* A result is one line, which is how a truncated one is recognised. */
    return !strpbrk(wg_table_cell(table, row, name), "\r\n") ||
           wg_refuse_cell(table, row, name, "a name cannot span lines", why);
}

static bool add_row(const wg_shapes *file, size_t row, const wg_grid *grid, wg_cases *cases,
                    wg_case_names *names, wg_reason *why) {
    wg_case base = {{0}};
    if (!check_row(file, row, why) || !wg_read_axes(&file->columns, row, false, base.value, why)) {
        return false;
    }
    size_t first = cases->count;
    wg_reason cause;
    if (!wg_expand_grid(file->columns.family, grid, &base, cases, &cause)) {
        return wg_table_refuse(file->table, row, why, "%s", cause.text);
    }
    if (file->columns.own[0] == WG_NO_COLUMN) {
        return true;
    }
    if (!WG_RESERVE(names, cases->count)) {
        return wg_table_refuse(file->table, row, why, "out of memory");
    }
    for (size_t i = first; i < cases->count; i++) {
        names->items[i] = wg_table_cell(file->table, row, file->columns.own[0]);
    }
    return true;
}

static bool check_count(const wg_table *table, const wg_grid *grid, wg_reason *why) {
    size_t total = wg_table_rows(table);
    if (total == 0) {
        return wg_table_refuse(table, WG_HEADER_ROW, why, "no cases follow the header");
    }
    for (size_t list = 0; list < grid->count && total <= WG_MAX_CASES; list++) {
        total *= grid->lists[list].values.count;
    }
    return total <= WG_MAX_CASES ||
           wg_refuse(why,
                     "%s: its %zu rows times the flags' lists are more than the limit of %d cases",
                     wg_table_source(table), wg_table_rows(table), WG_MAX_CASES);
}

bool wg_expand_shapes(const wg_shapes *shapes, const wg_axis_flags *flags, wg_cases *cases,
                      wg_case_names *names, wg_reason *why) {
    wg_grid grid;
    bool fine = wg_read_grid(shapes->columns.family, flags, shapes->columns.axes, &grid, why) &&
                check_count(shapes->table, &grid, why);
    for (size_t row = 0; fine && row < wg_table_rows(shapes->table); row++) {
        fine = add_row(shapes, row, &grid, cases, names, why);
    }
    wg_grid_free(&grid);
    return fine;
}
