/* A network as its layer table gives it: layers in execution order, and the edges between them.
 * docs/model.md describes the format. */
#ifndef WG_NETWORK_H
#define WG_NETWORK_H

#include "harness/table/csv.h"
#include "kernels/layers/layers.h"

enum { WG_MAX_LAYERS = 4096, WG_MAX_EDGES = 32, WG_NO_LAYER = -1 };

/* Digests hold these numbers, so a new one goes last. */
typedef enum {
    WG_LAYER_CONV,
    WG_LAYER_LINEAR,
    WG_LAYER_ATTENTION,
    WG_LAYER_NORM,
    WG_LAYER_MAXPOOL,
    WG_LAYER_AVGPOOL,
    WG_LAYER_UPSAMPLE,
    WG_LAYER_POINTWISE,
    WG_LAYER_INPUT,
    WG_LAYER_MUL,
    WG_LAYER_PAD, /* from here on they only move elements */
    WG_LAYER_CROP,
    WG_LAYER_PERMUTE,
    WG_LAYER_RESHAPE
} wg_layer_op;

typedef enum { WG_NO_NORM, WG_BATCHNORM, WG_LAYERNORM, WG_RMSNORM, WG_GROUPNORM } wg_normalisation;

/* Of one item. Tokens are an image of one line. */
typedef struct {
    int64_t h, w, c;
} wg_extent;

static inline int64_t wg_rows_of(wg_extent extent) {
    return extent.h * extent.w;
}

typedef struct {
    int layer;
    int first, count; /* a slice of its channels; a count of 0 is all of them */
} wg_edge;

/* How a layer's input comes from what its edges bring. */
typedef enum {
    WG_NO_RESHAPE,
    WG_FLATTENED,    /* one row of everything */
    WG_FIRST_ROW,    /* a class token */
    WG_APPENDED_ROWS /* `extra_rows` more, which are zeros */
} wg_reshape;

/* The numbers of a row. Absent ones have their defaults. */
typedef struct {
    int64_t c, h, w, k, r, s, stride_h, stride_w, pad_h, pad_w, dil_h, dil_w, groups;
    int64_t rows, in, out, heads, kv_heads, seq, head_dim, causal;
    int64_t op, norm, act, residual, bias, classes, anchors, embeddings;
    int64_t pad_bottom, pad_right, transposed, out_pad_h, out_pad_w, out_h, kv_seq, window, gate;
    int64_t unfused; /* a framework stores this attention's scores */
} wg_layer_cells;

/* An item is blocks of `dims`. Dimension i of the result is dimension order[i] of a block. */
typedef struct {
    int rank;
    int64_t dims[WG_PERMUTE_RANK], order[WG_PERMUTE_RANK];
} wg_permute_spec;

typedef struct {
    char name[WG_NAME_SIZE];
    wg_layer_op op;
    wg_layer_cells cells;
    wg_permute_spec permutation;
    int64_t outputs; /* the filters of a convolution, or `out` */
    wg_normalisation norm;
    wg_epilogue act; /* WG_EPILOGUE_NONE, or an activation */
    wg_residual residual;
    bool has_bias;
    bool is_global;       /* a pool whose window is the image */
    bool is_depthwise;    /* a convolution with a group a channel */
    bool is_gelu_unfused; /* a framework runs its tanh formula as separate operations */
    bool has_tokens;      /* an input that is rows of tokens, not an image */

    wg_edge edges[WG_MAX_EDGES]; /* side by side, but for attention's and a mul's */
    int edge_count;
    int added; /* the layer whose output is the residual; one row of it is broadcast */
    wg_reshape reshape;
    int64_t extra_rows;
    int last_reader; /* WG_NO_LAYER for an output of the network */

    wg_extent gathered, in, out;
} wg_layer;

typedef struct {
    wg_layer *layers; /* the first is an input */
    int count;
    int64_t context; /* when decoding, the tokens in a cache; otherwise 0 */
} wg_network;

/* Takes the text's bytes. Free the network afterwards, even if this refuses. */
bool wg_read_network(wg_text *text, wg_network *network, wg_notes *notes, wg_reason *why);
void wg_network_free(wg_network *network);

typedef struct {
    char text[2 * sizeof(uint64_t) + 1];
} wg_digest;

/* The same for any table of the same layers, whatever its path, its format and its layers' names.
 * Stored rows hold it, so it must not change. */
wg_digest wg_network_digest(const wg_network *network);

/* The built-in networks, each with the name of its table in models/. */
#define WG_FOR_EACH_NETWORK(DO)                                                                    \
    DO(resnet50, "resnet50")                                                                       \
    DO(mobilenet, "mobilenet-v2")                                                                  \
    DO(yolov4, "yolov4-tiny")                                                                      \
    DO(yolov5, "yolov5s")                                                                          \
    DO(vit, "vit-b16")                                                                             \
    DO(jasper, "jasper10x5dr")                                                                     \
    DO(bert, "bert-base")                                                                          \
    DO(gpt2, "gpt2-small")                                                                         \
    DO(llama, "llama3-8b-block")

#define WG_NETWORK_NAME(symbol, name) (name),
#define WG_BUILTIN_NAMES WG_FOR_EACH_NETWORK(WG_NETWORK_NAME)

/* Reads a built-in network, or else the file of this name. Free it even if this refuses. */
bool wg_load_network(const char *name, wg_network *network, wg_notes *notes, wg_reason *why);

/* Zeros leave a network as its table has it. */
typedef struct {
    int64_t size, seq, classes;
    int64_t multiple; /* what to round layers' widths up to */
    bool decodes;
    int64_t width; /* of an image; 0 for `size` */
} wg_adaptation;

/* Makes an adapted copy. Free it afterwards, even if this refuses. */
bool wg_adapt_network(const wg_network *original, const wg_adaptation *wanted, wg_network *adapted,
                      wg_reason *why);

/* Works out a layer's extents from those of earlier ones, or says why they do not suit it. */
bool wg_shape_layer(const wg_network *network, wg_layer *layer, wg_reason *why);
/* Only its `gathered`. */
bool wg_gather_edges(const wg_network *network, wg_layer *layer, wg_reason *why);
int64_t wg_edge_width(const wg_network *network, wg_edge edge);
wg_extent wg_edge_extent(const wg_network *network, wg_edge edge);
/* Of one sequence of an attention layer. */
int64_t wg_query_count(const wg_layer *layer);
int64_t wg_key_count(const wg_network *network, const wg_layer *layer);
/* A convolution's kernel pads opposite sides alike, so it reads a copy that has the rest. */
wg_extent wg_padded_input(const wg_layer *layer);
int64_t wg_block_size(const wg_permute_spec *permutation);

/* The trained values, those of normalisations among them. */
double wg_layer_weights(const wg_layer *layer);
double wg_count_weights(const wg_network *network);

/* With recomputation: the first layer of the segment that ends before layer `end`. */
int wg_segment_start(const wg_network *network, int end);

#endif
