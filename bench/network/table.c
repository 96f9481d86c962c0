/* Reads a layer table's columns and cells. */
#include "bench/network/edges.h"
#include "harness/base/tally.h"
#include "harness/plan/columns.h"
#include "harness/plan/values.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST = 1 << 24, ABSENT = -1 };

static const char *const OPS[] = {"conv",    "linear",   "attention", "norm",    "maxpool",
                                  "avgpool", "upsample", "pointwise", "input",   "mul",
                                  "pad",     "crop",     "permute",   "reshape", NULL};
static const char *const NORMS[] = {"none", "batch", "layer", "rms", "group", NULL};
static const char *const GATES[] = {"none", "sigmoid", NULL};
/* A wg_epilogue, and then the GELU that Hugging Face writes out as separate operations. */
static const char *const ACTS[] = {"none", "bias", "relu",   "relu6",    "leaky",
                                   "silu", "gelu", "swiglu", "gelu_new", NULL};
enum { GELU_NEW = WG_EPILOGUE_SWIGLU + 1 };
/* Each pair is one wg_residual. */
static const char *const RESIDUALS[] = {"0", "none", "1", "before", "2", "after", NULL};

/* The axes are in the order of wg_layer_cells, which is filled as an array of their values. */
#define COLUMN(field, ...)                                                                         \
    [offsetof(wg_layer_cells, field) / sizeof(int64_t)] = {.name = #field, __VA_ARGS__}
#define SIZE(field) COLUMN(field, .min = 1, .max = LARGEST)
#define PAIRED(field, least, both)                                                                 \
    COLUMN(field, .min = (least), .max = LARGEST, .shorthand = (both))

static const wg_axis COLUMNS[sizeof(wg_layer_cells) / sizeof(int64_t)] = {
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
    COLUMN(act, .choices = ACTS),
    COLUMN(residual, .choices = RESIDUALS),
    COLUMN(bias, .max = 1),
    SIZE(classes),
    SIZE(anchors),
    SIZE(embeddings),
    COLUMN(pad_bottom, .max = LARGEST),
    COLUMN(pad_right, .max = LARGEST),
    COLUMN(transposed, .max = 1),
    PAIRED(out_pad_h, 0, "out_pad"),
    PAIRED(out_pad_w, 0, "out_pad"),
    SIZE(out_h),
    SIZE(kv_seq),
    SIZE(window),
    COLUMN(gate, .choices = GATES),
    COLUMN(unfused, .max = 1),
};

static const wg_synonym SYNONYMS[] = {
    {"in_channels,input_channels,c_in", .axes = "c"},
    {"out_channels,output_channels,c_out,filters", .axes = "k"},
    {"height,in_h,input_height", .axes = "h"},
    {"width,in_w,input_width", .axes = "w"},
    {"kernel_size,kernel,filter_size", .axes = "r,s"},
    {"kernel_h,kh", .axes = "r"},
    {"kernel_w,kw", .axes = "s"},
    {"strides", .axes = "stride_h,stride_w"},
    {"padding", .axes = "pad_h,pad_w"},
    {"pad_top", .axes = "pad_h"},
    {"pad_left", .axes = "pad_w"},
    {"output_padding", .axes = "out_pad_h,out_pad_w"},
    {"num_groups", .axes = "groups"},
    {"dilation", .axes = "dil_h,dil_w"},
    {"in_features", .axes = "in"},
    {"out_features", .axes = "out"},
    {"num_heads,n_heads,num_attention_heads", .axes = "heads"},
    {"num_kv_heads,n_kv_heads,num_key_value_heads", .axes = "kv_heads"},
    {"seq_len,sequence_length", .axes = "seq"},
    {"head_size,hdim", .axes = "head_dim"},
    {"is_causal", .axes = "causal"},
    {"activation", .axes = "act"},
    {"use_bias", .axes = "bias"},
    {"num_classes", .axes = "classes"},
    {"count,repeat,repeats,reps,times,calls,occurrences", .only = "1"}, /* a row is one layer */
};

static const wg_family LAYER = {.axes = COLUMNS,
                                .axis_count = WG_COUNT(COLUMNS),
                                .synonyms = SYNONYMS,
                                .synonym_count = WG_COUNT(SYNONYMS)};

enum { NAME, INPUT, ADD, DIMS, ORDER };
static const char *const OWN_NAMES[] = {"name", "input,inputs", "add", "dims", "order", NULL};

typedef struct {
    wg_columns columns;
    wg_notes *notes;
    wg_tally names;
} layer_table;

static const char *cell_of(const layer_table *file, size_t row, size_t heading) {
    return wg_table_cell(file->columns.table, row, file->columns.own[heading]);
}

static bool read_cells(const layer_table *file, size_t row, wg_layer_cells *cells, wg_reason *why) {
    int64_t values[WG_COUNT(COLUMNS)];
    for (size_t i = 0; i < WG_COUNT(COLUMNS); i++) {
        values[i] = ABSENT;
    }
    const bool is_read = wg_read_axes(&file->columns, row, true, values, why);
    memcpy(cells, values, sizeof values);
    return is_read &&
           (cells->op != ABSENT || wg_table_refuse(file->columns.table, row, why, "'op' is empty"));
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
    cells->embeddings = given_or(cells->embeddings, 0);
    cells->pad_bottom = given_or(cells->pad_bottom, cells->pad_h);
    cells->pad_right = given_or(cells->pad_right, cells->pad_w);
    cells->transposed = given_or(cells->transposed, 0);
    cells->out_pad_h = given_or(cells->out_pad_h, 0);
    cells->out_pad_w = given_or(cells->out_pad_w, cells->out_pad_h);
    cells->out_h = given_or(cells->out_h, 1);
    cells->kv_seq = given_or(cells->kv_seq, 0);
    cells->window = given_or(cells->window, 0);
    cells->gate = given_or(cells->gate, 0);
    cells->unfused = given_or(cells->unfused, 0);
}

/* A cell that would change the work, were it in another kind of row, is not ignored. */
static bool check_strays(const wg_layer *layer, wg_reason *why) {
    const wg_layer_cells *cells = &layer->cells;
    const wg_layer_op op = layer->op;
    const struct {
        bool is_given, suits;
        const char *rule;
    } uses[] = {
        {cells->pad_bottom != cells->pad_h || cells->pad_right != cells->pad_w,
         op == WG_LAYER_CONV ? !cells->transposed
                             : op == WG_LAYER_MAXPOOL || op == WG_LAYER_AVGPOOL ||
                                   op == WG_LAYER_PAD || op == WG_LAYER_CROP,
         "unequal padding goes with a pool, pad, crop, or a conv that is not transposed"},
        {cells->transposed != 0, op == WG_LAYER_CONV, "'transposed' goes with conv"},
        {cells->out_pad_h + cells->out_pad_w > 0,
         cells->transposed && cells->out_pad_h < cells->stride_h &&
             cells->out_pad_w < cells->stride_w,
         "'out_pad' goes with a transposed conv, and is less than its stride"},
        {cells->out_h > 1, op == WG_LAYER_RESHAPE, "'out_h' goes with reshape"},
        {cells->kv_seq + cells->window + cells->unfused > 0, op == WG_LAYER_ATTENTION,
         "'kv_seq', 'window' and 'unfused' go with attention"},
        {cells->gate != 0, op == WG_LAYER_MUL, "'gate' goes with mul"},
    };
    for (size_t i = 0; i < WG_COUNT(uses); i++) {
        if (uses[i].is_given && !uses[i].suits) {
            return wg_refuse(why, "%s", uses[i].rule);
        }
    }
    return true;
}

static bool check_needs(const wg_layer *layer, wg_reason *why) {
    const wg_layer_cells *cells = &layer->cells;
    const bool is_row_norm = layer->norm >= WG_LAYERNORM;
    if ((layer->op == WG_LAYER_CONV || layer->op == WG_LAYER_LINEAR) && layer->outputs == ABSENT) {
        return wg_refuse(why, "%s needs '%s'", OPS[layer->op],
                         layer->op == WG_LAYER_CONV ? "k" : "out");
    }
    if (layer->op == WG_LAYER_ATTENTION && (cells->heads == ABSENT || cells->head_dim == ABSENT ||
                                            cells->heads % cells->kv_heads != 0)) {
        return wg_refuse(why, "attention needs 'head_dim', and 'heads' that 'kv_heads' divides");
    }
    if (layer->op >= WG_LAYER_LINEAR && layer->op <= WG_LAYER_NORM &&
        ((cells->groups > 1 && layer->norm != WG_GROUPNORM) || cells->r * cells->s > 1 ||
         cells->stride_h * cells->stride_w > 1)) {
        return wg_refuse(why, "%s takes no groups, window or stride", OPS[layer->op]);
    }
    if (is_row_norm != (layer->op == WG_LAYER_NORM)) {
        return wg_refuse(
            why, "norm 'layer', 'rms' and 'group' go with op norm, and 'batch' with the others");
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
    layer->norm = (wg_normalisation)given_or(cells->norm, layer->op == WG_LAYER_NORM ? WG_LAYERNORM
                                                                                     : WG_NO_NORM);
    layer->is_gelu_unfused = cells->act == GELU_NEW;
    cells->act = layer->is_gelu_unfused ? WG_EPILOGUE_GELU : cells->act;
    layer->act = cells->act > WG_EPILOGUE_BIAS ? (wg_epilogue)cells->act : WG_EPILOGUE_NONE;
    layer->residual = (wg_residual)(given_or(cells->residual, names_residual ? 2 : 0) / 2);
    if (layer->act == WG_EPILOGUE_NONE && layer->residual == WG_RESIDUAL_AFTER) {
        layer->residual = WG_RESIDUAL_BEFORE;
    }
    layer->has_bias = layer->op <= WG_LAYER_LINEAR && layer->norm == WG_NO_NORM && cells->bias != 0;
    if (names_residual && layer->residual == WG_RESIDUAL_NONE) {
        return wg_refuse(why, "'add' names a residual, but 'residual' says that there is none");
    }
    return check_needs(layer, why) && check_strays(layer, why);
}

/* Gives how many there are, or -1 if the cell holds anything else, or too many. */
static int read_numbers(const char *cell, int64_t least, int64_t numbers[WG_PERMUTE_RANK]) {
    wg_span rest = wg_span_of(cell);
    int count = 0;
    for (wg_span word; wg_next_word(&rest, " \t", &word); count++) {
        if (count == WG_PERMUTE_RANK ||
            !wg_parse_integer(word, least, LARGEST, &numbers[count], &(wg_reason){{0}})) {
            return -1;
        }
    }
    return count;
}

static bool read_permutation(const layer_table *file, size_t row, wg_permute_spec *read,
                             wg_reason *why) {
    read->rank = read_numbers(cell_of(file, row, DIMS), 1, read->dims);
    const int count = read_numbers(cell_of(file, row, ORDER), 0, read->order);
    unsigned named = 0;
    for (int i = 0; i < count; i++) {
        named |= read->order[i] < count ? 1U << read->order[i] : 0;
    }
    return (count > 0 && count == read->rank && named == (1U << count) - 1) ||
           wg_refuse(why,
                     "permute needs up to %d 'dims' and an 'order' that names each once, such as "
                     "'2 58' and '1 0'",
                     WG_PERMUTE_RANK);
}

/* Other rows refer to a layer by its name, so it must be the only one. */
static bool read_name(layer_table *file, size_t row, wg_layer *layer, wg_reason *why) {
    const char *name = cell_of(file, row, NAME);
    if (strpbrk(name, "\r\n") || strlen(name) >= sizeof layer->name) {
        return wg_refuse(why, "a name is one line of under %d bytes", WG_NAME_SIZE);
    }
    if (*name) {
        snprintf(layer->name, sizeof layer->name, "%s", name);
    } else {
        snprintf(layer->name, sizeof layer->name, "row%zu", row + 1);
    }
    const wg_tally_entry *entry =
        wg_tally_add(&file->names, layer->name, wg_table_line(file->columns.table, row), 1);
    if (!entry) {
        return wg_refuse(why, "out of memory");
    }
    return entry->total == 1 ||
           wg_refuse(why, "the name '%.48s' is ambiguous: the layer on line %zu has it too",
                     layer->name, entry->first_line);
}

static bool read_row(layer_table *file, size_t row, wg_network *network, wg_reason *why) {
    const wg_table *table = file->columns.table;
    const wg_edge_cells named = {.input = cell_of(file, row, INPUT),
                                 .add = cell_of(file, row, ADD),
                                 .may_guess = file->columns.own[INPUT] == WG_NO_COLUMN,
                                 .notes = file->notes,
                                 .line = wg_table_line(table, row)};
    wg_layer layer = {0};
    if (!read_cells(file, row, &layer.cells, why)) {
        return false;
    }
    return (read_name(file, row, &layer, why) && interpret(&layer, *named.add, why) &&
            (layer.op != WG_LAYER_PERMUTE ||
             read_permutation(file, row, &layer.permutation, why)) &&
            wg_connect_layer(network, &layer, &named, why)) ||
           wg_table_refuse(table, row, why, "%s", why->text);
}

static bool read_rows(layer_table *file, wg_network *network, wg_reason *why) {
    const wg_table *table = file->columns.table;
    if (!(file->columns.axes & wg_listed_axes(&LAYER, "op"))) {
        return wg_table_refuse(table, WG_HEADER_ROW, why,
                               "a layer table needs a header with the column 'op'");
    }
    if (wg_table_rows(table) == 0) {
        return wg_table_refuse(table, WG_HEADER_ROW, why, "no layers follow the header");
    }
    network->layers = calloc(2 * wg_table_rows(table), sizeof *network->layers);
    bool is_read = network->layers || wg_refuse(why, "out of memory");
    for (size_t row = 0; is_read && row < wg_table_rows(table); row++) {
        is_read = read_row(file, row, network, why);
    }
    return is_read;
}

bool wg_read_network(wg_text *text, wg_network *network, wg_notes *notes, wg_reason *why) {
    layer_table file = {.columns = {.family = &LAYER, .own_names = OWN_NAMES}, .notes = notes};
    *network = (wg_network){0};
    wg_table *table = wg_read_columns(text, WG_MAX_LAYERS, &file.columns, notes, why);
    const bool is_read = table && read_rows(&file, network, why);
    wg_tally_free(&file.names);
    wg_table_free(table);
    return is_read;
}

void wg_network_free(wg_network *network) {
    free(network->layers);
    *network = (wg_network){0};
}
