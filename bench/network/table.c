/* Reads a layer table's columns and cells. */
#include "bench/network/edges.h"
#include "harness/plan/cells.h"
#include "harness/table/sheet.h"
#include "kernels/common/host_family.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST = 1 << 24, ABSENT = -1 };

static const char *const OPS[] = {"conv",    "linear",   "attention", "norm",  "maxpool",
                                  "avgpool", "upsample", "pointwise", "input", NULL};
static const char *const NORMS[] = {"none", "batch", "layer", "rms", NULL};
/* Each pair is one wg_residual. */
static const char *const RESIDUALS[] = {"0", "none", "1", "before", "2", "after", NULL};

typedef struct {
    wg_axis axis;
    size_t offset;
} column;

#define COLUMN(field, ...)                                                                         \
    { {.name = #field, __VA_ARGS__}, offsetof(wg_layer_cells, field) }
#define SIZE(field) COLUMN(field, .min = 1, .max = LARGEST)
#define PAIRED(field, least, both)                                                                 \
    COLUMN(field, .min = (least), .max = LARGEST, .shorthand = (both))

static const column COLUMNS[] = {
    COLUMN(op, .choices = OPS),
    SIZE(c),
    SIZE(h),
    SIZE(w),
    SIZE(k),
    SIZE(r),
    SIZE(s),
    PAIRED(stride_h, 1, "stride"),
    PAIRED(stride_w, 1, "stride"),
    PAIRED(pad_h, 0, "pad"),
    PAIRED(pad_w, 0, "pad"),
    PAIRED(dil_h, 1, "dil"),
    PAIRED(dil_w, 1, "dil"),
    SIZE(groups),
    SIZE(rows),
    SIZE(in),
    SIZE(out),
    SIZE(heads),
    SIZE(kv_heads),
    SIZE(seq),
    SIZE(head_dim),
    COLUMN(causal, .max = 1),
    COLUMN(norm, .choices = NORMS),
    COLUMN(act, .choices = wg_epilogue_choices),
    COLUMN(residual, .choices = RESIDUALS),
    COLUMN(bias, .max = 1),
    SIZE(classes),
    SIZE(anchors),
};

/* The headings that follow those of COLUMNS. */
enum { NAME = WG_COUNT(COLUMNS), INPUT, ADD, SHORTHANDS };
static const char *const OTHER_HEADINGS[] = {"name", "input", "add", "stride", "pad", "dil"};
enum { HEADINGS = WG_COUNT(COLUMNS) + WG_COUNT(OTHER_HEADINGS) };

typedef struct {
    wg_table *table;
    const char *headings[HEADINGS + 1];
    size_t place[HEADINGS]; /* each heading's column, or WG_NO_COLUMN */
    wg_notes *notes;
} sheet;

/* ---- The header ---- */

static bool claim(sheet *file, size_t heading, size_t place, wg_reason *why) {
    if (file->place[heading] != WG_NO_COLUMN) {
        return wg_table_refuse(file->table, WG_HEADER_ROW, why,
                               "column %zu: an earlier column sets '%s'", place + 1,
                               file->headings[heading]);
    }
    file->place[heading] = place;
    return true;
}

static bool pass_over(const sheet *file, size_t place, wg_span folded, wg_reason *why) {
    const char *typed = wg_table_heading(file->table, place);
    const char *meant = folded.length > 0 ? wg_nearest_word(file->headings, folded) : NULL;
    if (meant) {
        return wg_table_refuse(
            file->table, WG_HEADER_ROW, why,
            "column %zu: unknown column '%.48s'; did you mean '%s'? If not, rename or delete it",
            place + 1, typed, meant);
    }
    if (folded.length > 0) {
        wg_reason note;
        wg_refuse(&note, "passed over column %zu ('%.48s')", place + 1, typed);
        wg_add_note(file->notes, wg_table_line(file->table, WG_HEADER_ROW), note.text);
    }
    return true;
}

static bool map_column(sheet *file, size_t place, wg_reason *why) {
    char buffer[WG_NAME_SIZE];
    const wg_span folded = wg_fold(wg_span_of(wg_table_heading(file->table, place)), buffer);
    const size_t heading = wg_find_word(file->headings, folded);
    if (heading == WG_NO_WORD) {
        return pass_over(file, place, folded, why);
    }
    for (size_t i = 0; heading >= SHORTHANDS && i < WG_COUNT(COLUMNS); i++) {
        const char *shorthand = COLUMNS[i].axis.shorthand;
        if (shorthand && wg_span_is(folded, shorthand) && !claim(file, i, place, why)) {
            return false;
        }
    }
    return claim(file, heading, place, why);
}

static bool open_sheet(sheet *file, wg_text *text, wg_reason *why) {
    for (size_t i = 0; i < HEADINGS; i++) {
        file->headings[i] = i < NAME ? COLUMNS[i].axis.name : OTHER_HEADINGS[i - NAME];
        file->place[i] = WG_NO_COLUMN;
    }
    const wg_header header = wg_find_header(text, file->headings);
    file->table = wg_read_sheet(text, &header, WG_MAX_LAYERS, file->notes, why);
    if (!file->table) {
        return false;
    }
    for (size_t place = 0; place < wg_table_columns(file->table); place++) {
        if (!map_column(file, place, why)) {
            return false;
        }
    }
    if (file->place[0] == WG_NO_COLUMN) {
        return wg_table_refuse(file->table, WG_HEADER_ROW, why,
                               "a layer table needs a header with the column 'op'");
    }
    return wg_table_rows(file->table) > 0 ||
           wg_table_refuse(file->table, WG_HEADER_ROW, why, "no layers follow the header");
}

/* ---- A row ---- */

static const char *cell_of(const sheet *file, size_t row, size_t heading) {
    return wg_table_cell(file->table, row, file->place[heading]);
}

/* Spreadsheets write a yes as TRUE, and pandas a 1 among empty cells as 1.0. */
static bool parse_cell(const wg_axis *axis, const char *cell, char separator, int64_t *value,
                       wg_reason *why) {
    if (axis->choices == RESIDUALS &&
        wg_parse_cell(&(wg_axis){.name = axis->name, .max = 1}, cell, separator, value, why)) {
        *value *= 2;
        return true;
    }
    return wg_parse_cell(axis, cell, separator, value, why);
}

static bool read_cells(const sheet *file, size_t row, wg_layer_cells *cells, wg_reason *why) {
    for (size_t i = 0; i < WG_COUNT(COLUMNS); i++) {
        const char *cell = cell_of(file, row, i);
        int64_t value = ABSENT;
        if ((*cell || i == 0) &&
            !parse_cell(&COLUMNS[i].axis, cell, wg_table_separator(file->table), &value, why)) {
            return wg_refuse(why, "column %zu (%s): %s", file->place[i] + 1, COLUMNS[i].axis.name,
                             why->text);
        }
        memcpy((char *)cells + COLUMNS[i].offset, &value, sizeof value);
    }
    return true;
}

static int64_t given_or(int64_t value, int64_t otherwise) {
    return value == ABSENT ? otherwise : value;
}

/* Sizes that the edges can tell become 0. */
static void fill_defaults(wg_layer_cells *cells) {
    const bool pools = cells->op == WG_LAYER_MAXPOOL || cells->op == WG_LAYER_AVGPOOL;
    cells->c = given_or(cells->c, 0);
    cells->h = given_or(cells->h, 0);
    cells->w = given_or(cells->w, cells->h);
    cells->rows = given_or(cells->rows, given_or(cells->seq, 0));
    cells->in = given_or(cells->in, 0);
    cells->r = given_or(cells->r, pools ? 0 : 1);
    cells->s = given_or(cells->s, cells->r);
    cells->stride_h = given_or(cells->stride_h, pools && cells->r > 0 ? cells->r : 1);
    cells->stride_w = given_or(cells->stride_w, cells->stride_h);
    cells->pad_h = given_or(cells->pad_h, 0);
    cells->pad_w = given_or(cells->pad_w, cells->pad_h);
    cells->dil_h = given_or(cells->dil_h, 1);
    cells->dil_w = given_or(cells->dil_w, cells->dil_h);
    cells->groups = given_or(cells->groups, 1);
    cells->kv_heads = given_or(cells->kv_heads, cells->heads);
    cells->causal = given_or(cells->causal, 0);
    cells->classes = given_or(cells->classes, 0);
    cells->anchors = given_or(cells->anchors, 1);
}

static bool check_needs(const wg_layer *layer, wg_reason *why) {
    const wg_layer_cells *cells = &layer->cells;
    const bool is_row_norm = layer->norm >= WG_CENTRED_NORM;
    if ((layer->op == WG_LAYER_CONV || layer->op == WG_LAYER_LINEAR) && layer->outputs == ABSENT) {
        return wg_refuse(why, "%s needs '%s'", OPS[layer->op],
                         layer->op == WG_LAYER_CONV ? "k" : "out");
    }
    if (layer->op == WG_LAYER_ATTENTION && (cells->heads == ABSENT || cells->head_dim == ABSENT ||
                                            cells->heads % cells->kv_heads != 0)) {
        return wg_refuse(why, "attention needs 'head_dim', and 'heads' that 'kv_heads' divides");
    }
    if (is_row_norm != (layer->op == WG_LAYER_NORM)) {
        return wg_refuse(why,
                         "norm 'layer' and 'rms' go with op norm, and 'batch' with the others");
    }
    if (layer->act == WG_EPILOGUE_SWIGLU && layer->residual == WG_RESIDUAL_BEFORE) {
        return wg_refuse(why, "swiglu takes a residual only 'after'");
    }
    return cells->classes == 0 ||
           (layer->op <= WG_LAYER_LINEAR && layer->outputs / cells->anchors >= cells->classes) ||
           wg_refuse(why, "'classes' goes with conv or linear, times 'anchors' of whose outputs");
}

static bool interpret(wg_layer *layer, bool names_residual, wg_reason *why) {
    wg_layer_cells *cells = &layer->cells;
    fill_defaults(cells);
    layer->op = (wg_layer_op)cells->op;
    layer->outputs = layer->op == WG_LAYER_CONV ? cells->k : cells->out;
    layer->norm = (wg_normalisation)given_or(
        cells->norm, layer->op == WG_LAYER_NORM ? WG_CENTRED_NORM : WG_NO_NORM);
    layer->act = cells->act > WG_EPILOGUE_BIAS ? (wg_epilogue)cells->act : WG_EPILOGUE_NONE;
    layer->residual = (wg_residual)(given_or(cells->residual, names_residual ? 2 : 0) / 2);
    if (layer->act == WG_EPILOGUE_NONE && layer->residual == WG_RESIDUAL_AFTER) {
        layer->residual = WG_RESIDUAL_BEFORE;
    }
    layer->has_bias = layer->op <= WG_LAYER_LINEAR && layer->norm == WG_NO_NORM && cells->bias != 0;
    if (names_residual && layer->residual == WG_RESIDUAL_NONE) {
        return wg_refuse(why, "'add' names a residual, but 'residual' says that there is none");
    }
    return check_needs(layer, why);
}

static bool read_row(const sheet *file, size_t row, wg_network *network, wg_reason *why) {
    const wg_wiring wiring = {.input = cell_of(file, row, INPUT),
                              .add = cell_of(file, row, ADD),
                              .may_guess = file->place[INPUT] == WG_NO_COLUMN,
                              .notes = file->notes,
                              .line = wg_table_line(file->table, row)};
    const char *name = cell_of(file, row, NAME);
    wg_layer layer = {0};
    wg_reason cause;
    if (strpbrk(name, "\r\n") || strlen(name) >= sizeof layer.name) {
        return wg_table_refuse(file->table, row, why, "a name is one line of under %d bytes",
                               WG_NAME_SIZE);
    }
    if (*name) {
        snprintf(layer.name, sizeof layer.name, "%s", name);
    } else {
        snprintf(layer.name, sizeof layer.name, "row%zu", row + 1);
    }
    return (read_cells(file, row, &layer.cells, &cause) && interpret(&layer, *wiring.add, &cause) &&
            wg_connect_layer(network, &layer, &wiring, &cause)) ||
           wg_table_refuse(file->table, row, why, "%s", cause.text);
}

bool wg_read_network(wg_text *text, wg_network *network, wg_notes *notes, wg_reason *why) {
    sheet file = {.notes = notes};
    *network = (wg_network){0};
    bool is_fine = open_sheet(&file, text, why);
    if (is_fine) {
        network->layers = calloc(2 * wg_table_rows(file.table), sizeof *network->layers);
        is_fine = network->layers || wg_refuse(why, "out of memory");
    }
    for (size_t row = 0; is_fine && row < wg_table_rows(file.table); row++) {
        is_fine = read_row(&file, row, network, why);
    }
    wg_table_free(file.table);
    return is_fine;
}

void wg_network_free(wg_network *network) {
    free(network->layers);
    *network = (wg_network){0};
}
