#include "harness/plan/columns.h"

#include "harness/plan/cells.h"
#include "harness/plan/unknown_columns.h"

#include <assert.h>
#include <fnmatch.h>
#include <string.h>

static const wg_axis SWITCH = {.name = "switch", .max = 1};

bool wg_refuse_cell(const wg_table *table, size_t row, size_t column, const char *cause,
                    wg_reason *why) {
    return wg_table_refuse(table, row, why, "column %zu (%.32s): %s", column + 1,
                           wg_table_heading(table, column), cause);
}

wg_axis_set wg_listed_axes(const wg_family *family, const char *names) {
    wg_axis_set axes = 0;
    wg_span rest = wg_span_of(names ? names : "");
    for (wg_span name; wg_next_word(&rest, ",", &name);) {
        const size_t axis = wg_find_axis(family, name);
        assert(axis != WG_NO_WORD);
        axes |= wg_axis_bit(axis);
    }
    return axes;
}

/* ---- The header ---- */

wg_header wg_find_columns(const wg_text *text, const wg_columns *columns) {
    const wg_family *family = columns->family;
    assert(family->axis_count <= WG_MAX_TABLE_AXES && family->synonym_count <= WG_MAX_SYNONYMS);
    const char *headings[WG_MAX_OWN_COLUMNS + 2 * WG_MAX_TABLE_AXES + WG_MAX_SYNONYMS + 1];
    size_t count = 0;
    for (; columns->own_names[count]; count++) {
        headings[count] = columns->own_names[count];
    }
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        headings[count++] = family->axes[axis].name;
        headings[count] = family->axes[axis].shorthand;
        count += headings[count] != NULL;
    }
    for (size_t i = 0; i < family->synonym_count; i++) {
        headings[count++] = family->synonyms[i].names;
    }
    headings[count] = NULL;
    return wg_find_header(text, headings);
}

static wg_axis_set named_axes(const wg_family *family, const char *key) {
    wg_axis_set axes = 0;
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        if (wg_names_match_key(axis->name, key)) {
            return wg_axis_bit(i);
        }
        axes |= axis->shorthand && wg_names_match_key(axis->shorthand, key) ? wg_axis_bit(i) : 0;
    }
    return axes;
}

static size_t count_meanings(const wg_family *family, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < family->synonym_count; i++) {
        count += wg_names_match_key(family->synonyms[i].names, key);
    }
    return count;
}

/* Of a name's meanings, the first whose axes have no column, or else the last. */
static const wg_synonym *find_synonym(const wg_columns *columns, const char *key) {
    const wg_family *family = columns->family;
    const wg_synonym *found = NULL;
    for (size_t i = 0; i < family->synonym_count; i++) {
        if (wg_names_match_key(family->synonyms[i].names, key) &&
            (!found || wg_listed_axes(family, found->axes) & columns->axes)) {
            found = &family->synonyms[i];
        }
    }
    return found;
}

static bool refuse_repeat(const wg_table *table, size_t column, size_t earlier, wg_reason *why) {
    return wg_table_refuse(
        table, WG_HEADER_ROW, why, "column %zu: '%.48s' sets what an earlier column sets ('%.48s')",
        column + 1, wg_table_heading(table, column), wg_table_heading(table, earlier));
}

static bool is_switch(const wg_axis_column *source) {
    return source->synonym && source->synonym->on;
}

/* Only different switches may share an axis. */
static bool add_column(wg_columns *columns, wg_axis_column added, wg_reason *why) {
    for (size_t i = 0; i < columns->read_count; i++) {
        const wg_axis_column *earlier = &columns->read[i];
        if ((added.synonym && added.synonym == earlier->synonym) ||
            (added.axes & earlier->axes && !(is_switch(&added) && is_switch(earlier)))) {
            return refuse_repeat(columns->table, added.column, earlier->column, why);
        }
    }
    columns->read[columns->read_count++] = added;
    columns->axes |= added.axes;
    return true;
}

static bool check_fixed(const wg_table *table, size_t column, const char *values, wg_reason *why) {
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        const char *cell = wg_table_cell(table, row, column);
        if (*cell && !wg_cell_is_listed(values, cell)) {
            wg_refuse(why,
                      "'%.48s' cannot be measured from this column, only %.*s; delete the "
                      "column, or say it in another way",
                      cell, (int)strcspn(values, ","), values);
            return wg_refuse_cell(table, row, column, why->text, why);
        }
    }
    return true;
}

static bool map_column(wg_columns *columns, size_t column, const char *key, bool *is_known,
                       wg_reason *why) {
    const wg_table *table = columns->table;
    *is_known = true;
    for (size_t i = 0; columns->own_names[i]; i++) {
        if (wg_names_match_key(columns->own_names[i], key)) {
            const size_t earlier = columns->own[i];
            columns->own[i] = column;
            return earlier == WG_NO_COLUMN || refuse_repeat(table, column, earlier, why);
        }
    }
    for (size_t i = 0; i < columns->family->column_count; i++) {
        if (wg_names_match_key(columns->family->columns[i].name, key)) {
            return true; /* as --list wrote it */
        }
    }
    const wg_axis_set axes = named_axes(columns->family, key);
    if (axes) {
        return add_column(columns, (wg_axis_column){.column = column, .axes = axes}, why);
    }
    const wg_synonym *synonym = find_synonym(columns, key);
    if (!synonym || wg_is_result_column(table, column)) {
        *is_known = false;
        return true;
    }
    if (synonym->only) {
        return check_fixed(table, column, synonym->only, why);
    }
    return add_column(
        columns, (wg_axis_column){column, wg_listed_axes(columns->family, synonym->axes), synonym},
        why);
}

bool wg_map_columns(const wg_table *table, wg_columns *columns, wg_notes *notes, wg_reason *why) {
    columns->table = table;
    for (size_t i = 0; i < WG_MAX_OWN_COLUMNS; i++) {
        columns->own[i] = WG_NO_COLUMN;
    }
    bool is_known[WG_MAX_TABLE_COLUMNS];
    /* A name with several meanings waits for the other columns. */
    for (int is_late = 0; is_late < 2; is_late++) {
        for (size_t column = 0; column < wg_table_columns(table); column++) {
            char key[WG_NAME_SIZE];
            wg_heading_key(wg_span_of(wg_table_heading(table, column)), key);
            if ((count_meanings(columns->family, key) > 1) == is_late &&
                !map_column(columns, column, key, &is_known[column], why)) {
                return false;
            }
        }
    }
    return wg_check_unknown_columns(columns, is_known, notes, why);
}

wg_table *wg_read_columns(wg_text *text, size_t max_rows, wg_columns *columns, wg_notes *notes,
                          wg_reason *why) {
    const wg_header header = wg_find_columns(text, columns);
    wg_table *table = wg_read_sheet(text, &header, max_rows, notes, why);
    if (table && !wg_map_columns(table, columns, notes, why)) {
        wg_table_free(table);
        return NULL;
    }
    return table;
}

/* ---- A row ---- */

/* A switch that has no column is off, as it is in the frameworks. */
static const char *switch_pattern(const wg_columns *columns, const wg_synonym *synonym,
                                  const bool *is_on) {
    for (size_t i = 0; i < columns->read_count; i++) {
        if (columns->read[i].synonym == synonym && is_on[i]) {
            return synonym->on;
        }
    }
    return synonym->off;
}

/* The choice that fits every switch of the axis. */
static bool apply_switches(const wg_columns *columns, const wg_synonym *given, const bool *is_on,
                           int64_t *values) {
    const wg_family *family = columns->family;
    const size_t axis = wg_find_axis(family, wg_span_of(given->axes));
    for (values[axis] = 0; family->axes[axis].choices[values[axis]]; values[axis]++) {
        bool fits = true;
        for (const wg_synonym *other = family->synonyms;
             fits && other < family->synonyms + family->synonym_count; other++) {
            fits = !other->on || strcmp(other->axes, given->axes) != 0 ||
                   fnmatch(switch_pattern(columns, other, is_on),
                           family->axes[axis].choices[values[axis]], 0) == 0;
        }
        if (fits) {
            return true;
        }
    }
    return false;
}

bool wg_read_axes(const wg_columns *columns, size_t row, bool allows_empty, int64_t *values,
                  wg_reason *why) {
    const wg_table *table = columns->table;
    const char separator = wg_table_separator(table);
    bool is_on[WG_COUNT(columns->read)];
    for (size_t i = 0; i < columns->read_count; i++) {
        const wg_axis_column *source = &columns->read[i];
        const char *cell = wg_table_cell(table, row, source->column);
        int64_t state = 0;
        if ((*cell || !allows_empty) &&
            !(is_switch(source) ? wg_parse_cell(&SWITCH, cell, separator, &state, why)
                                : wg_parse_tuple(columns->family->axes, source->axes, cell,
                                                 separator, values, why))) {
            return wg_refuse_cell(table, row, source->column, why->text, why);
        }
        is_on[i] = state != 0;
    }
    for (size_t i = 0; i < columns->read_count; i++) {
        const wg_axis_column *source = &columns->read[i];
        if (is_switch(source) && !apply_switches(columns, source->synonym, is_on, values)) {
            return wg_refuse_cell(table, row, source->column, "it contradicts another column", why);
        }
    }
    return true;
}
