#include "harness/plan/columns.h"

#include "harness/plan/cells.h"

#include <ctype.h>
#include <string.h>

enum { SHORTEST_STEM = 3 };

typedef struct {
    const wg_family *family;
    const wg_table *table;
    const char *headings[WG_MAX_HEADINGS];
    wg_columns *columns;
} mapper;

void wg_list_headings(const wg_family *family, const char *headings[WG_MAX_HEADINGS]) {
    memset(headings, 0, WG_MAX_HEADINGS * sizeof *headings);
    size_t count = 0;
    headings[count++] = "name";
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        headings[count++] = family->axes[axis].name;
    }
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        const char *shorthand = family->axes[axis].shorthand;
        if (shorthand && wg_find_word(headings, wg_span_of(shorthand)) == WG_NO_WORD) {
            headings[count++] = shorthand;
        }
    }
}

static wg_span heading_of(const mapper *map, size_t column, char buffer[WG_NAME_SIZE]) {
    return wg_fold(wg_span_of(wg_table_heading(map->table, column)), buffer);
}

static wg_axis_set axes_of(const wg_family *family, wg_span heading) {
    size_t axis = wg_find_axis(family, heading);
    return axis != WG_NO_WORD ? wg_axis_bit(axis) : wg_shorthand_axes(family, heading);
}

static bool map_column(const mapper *map, size_t column, wg_reason *why) {
    char buffer[WG_NAME_SIZE];
    wg_span heading = heading_of(map, column, buffer);
    wg_columns *columns = map->columns;
    bool is_name = wg_span_is(heading, "name");
    wg_axis_set axes = axes_of(map->family, heading);
    if (axes & columns->axes || (is_name && columns->name != WG_NO_COLUMN)) {
        return wg_table_refuse(map->table, WG_HEADER_ROW, why,
                               "column %zu: '%s' sets what an earlier column sets", column + 1,
                               buffer);
    }
    columns->name = is_name ? column : columns->name;
    columns->axes |= axes;
    for (size_t axis = 0; axis < map->family->axis_count; axis++) {
        if (axes & wg_axis_bit(axis)) {
            columns->of_axis[axis] = column;
        }
    }
    return true;
}

/* "knid" for "kind". */
static bool is_swap_of(wg_span heading, const char *name) {
    size_t same = 0;
    while (same < heading.length && heading.start[same] == name[same]) {
        same++;
    }
    return heading.length == strlen(name) && same + 2 <= heading.length &&
           heading.start[same] == name[same + 1] && heading.start[same + 1] == name[same] &&
           strcmp(heading.start + same + 2, name + same + 2) == 0;
}

/* "batch_size", "seqlen", "padding" and "m_(rows)". */
static bool is_built_on(wg_span heading, const char *name) {
    for (wg_span word; wg_next_word(&heading, "_()[]./:*#\xC2\xA0", &word);) {
        if (wg_skip_prefix(&word, name) && (word.length == 0 || strlen(name) >= SHORTEST_STEM)) {
            return true;
        }
    }
    return false;
}

/* "precision", over a first cell of "fp16". */
static bool holds_choice(const mapper *map, size_t column, const wg_axis *axis) {
    const char *cell = wg_table_rows(map->table) > 0 ? wg_table_cell(map->table, 0, column) : "";
    int64_t value = 0;
    wg_reason ignored;
    return axis->choices && isalpha((unsigned char)*cell) &&
           wg_parse_cell(axis, cell, ',', &value, &ignored);
}

/* The axis that an unknown column seems meant for, or NULL. */
static const char *find_meaning(const mapper *map, size_t column, wg_span heading) {
    const char *nearest = wg_nearest_word(map->headings, heading);
    for (const char *const *name = map->headings + 1; !nearest && *name; name++) {
        bool is_unset = !(axes_of(map->family, wg_span_of(*name)) & map->columns->axes);
        size_t axis = wg_find_axis(map->family, wg_span_of(*name));
        if (is_unset &&
            (is_swap_of(heading, *name) || is_built_on(heading, *name) ||
             (axis != WG_NO_WORD && holds_choice(map, column, &map->family->axes[axis])))) {
            nearest = *name;
        }
    }
    return nearest;
}

static bool append_headings(const mapper *map, wg_reason *why) {
    wg_append(why->text, sizeof why->text, "the columns are ");
    wg_append_words(why->text, sizeof why->text, map->headings);
    return false;
}

/* A lone letter is an axis in some other notation, or of another family. */
static bool check_unknown(const mapper *map, size_t column, wg_span heading, wg_reason *why) {
    const char *meant = heading.length > 0 ? find_meaning(map, column, heading) : NULL;
    if (!meant && !(heading.length == 1 && isalpha((unsigned char)heading.start[0]))) {
        return true;
    }
    wg_table_refuse(map->table, WG_HEADER_ROW, why, "column %zu: unknown column '%.48s'; ",
                    column + 1, wg_table_heading(map->table, column));
    if (!meant) {
        return append_headings(map, why);
    }
    wg_append(why->text, sizeof why->text, "did you mean '%s'? If not, rename or delete it", meant);
    return false;
}

static bool pass_over_others(const mapper *map, wg_notes *notes, wg_reason *why) {
    char note[WG_TEXT_SIZE] = "";
    for (size_t column = 0; column < wg_table_columns(map->table); column++) {
        char buffer[WG_NAME_SIZE];
        wg_span heading = heading_of(map, column, buffer);
        /* Spreadsheets leave empty columns, and pandas numbers its rows in an unnamed first one. */
        if ((heading.length == 0 && column > 0) ||
            wg_find_word(map->headings, heading) != WG_NO_WORD) {
            continue;
        }
        if (!check_unknown(map, column, heading, why)) {
            return false;
        }
        wg_append(note, sizeof note, "%s column %zu ('%.48s')",
                  *note ? "," : "passed over, as no axis:", column + 1,
                  wg_table_heading(map->table, column));
    }
    if (*note) {
        wg_add_note(notes, wg_table_line(map->table, WG_HEADER_ROW), note);
    }
    return true;
}

bool wg_map_columns(const wg_family *family, const wg_table *table, wg_columns *columns,
                    wg_notes *notes, wg_reason *why) {
    *columns = (wg_columns){.name = WG_NO_COLUMN};
    mapper map = {.family = family, .table = table, .columns = columns};
    wg_list_headings(family, map.headings);
    for (size_t column = 0; column < wg_table_columns(table); column++) {
        if (!map_column(&map, column, why)) {
            return false;
        }
    }
    if (!pass_over_others(&map, notes, why)) {
        return false;
    }
    if (!columns->axes) {
        wg_table_refuse(table, WG_HEADER_ROW, why,
                        "no header that names axes between commas, semicolons or tabs; ");
        return append_headings(&map, why);
    }
    return true;
}
