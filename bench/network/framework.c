/* One walk over the layers finds each one's type under autocast, what autograd saves for it, and
 * its temporaries. The peak is then the largest sum at any layer of the forward pass, at the loss,
 * at any layer of the backward pass, or in the optimizer. */
#include "bench/network/framework.h"

#include <math.h>
#include <stdlib.h>

enum { FP32 = 4, MASK = 1, INDEX = 8 }; /* bytes an element */

static const double MIB = 1 << 20;
static const double CUBLAS_WORKSPACE_MIB = 33; /* for each thread: the caller's, and autograd's */

/* The caching allocator's slack, as measured: see training_slack and inference_slack. */
static const double SLACK_SHARE = 0.06;
static const double SPARE_TENSORS_IN_TRAINING = 0.7, SPARE_TENSORS_IN_INFERENCE = 2;
static const double SPLIT_SHARE = 0.4, SPLIT_PER_MOMENT = 2.2;
static const double SPARE_OUTPUTS = 1.2, COPIES_THAT_PIN_ALL = 32;

typedef struct {
    double width;    /* bytes an element of the output */
    bool is_saved;   /* the output, by this layer or a reader */
    double saved;    /* what lasts until this layer's backward pass */
    double forward;  /* temporaries, besides its inputs and its output */
    double backward; /* temporaries, besides the gradient of its output */
    double crossing; /* the outputs of earlier layers that this or a later one reads */
} layer_memory;

typedef struct {
    const wg_network *network;
    const wg_pass_spec *spec;
    layer_memory *layers;
    double narrow;  /* bytes an element of a GEMM's or a convolution's operands */
    double wide;    /* and of the weights, inputs and norms: fp32 under autocast */
    double largest; /* of the tensors, leaving out the outputs in inference */
    int peak_layer; /* in inference; the last, of several */
} estimate;

static double elements(const estimate *self, wg_extent extent) {
    return (double)self->spec->batch * (double)wg_rows_of(extent) * (double)extent.c;
}

static double output_bytes(const estimate *self, int index) {
    return elements(self, self->network->layers[index].out) * self->layers[index].width;
}

/* A tensor that several operations save is held once. */
static double save_output(estimate *self, int index) {
    const bool was_saved = self->layers[index].is_saved;
    self->layers[index].is_saved = true;
    return was_saved ? 0 : output_bytes(self, index);
}

/* ---- A layer ---- */

/* The layer's tensor so far. It is a view of its edges' sources until something computes. */
typedef struct {
    const wg_layer *layer;
    layer_memory *memory;
    double count, width;
    bool is_view, is_saved;
} tensor;

/* A framework has a gated layer as two. */
static double modules_of(const wg_layer *layer) {
    return layer->act == WG_EPILOGUE_SWIGLU ? 2 : 1;
}

static void compute(estimate *self, tensor *x, double count, double width) {
    x->memory->forward = fmax(x->memory->forward, x->is_view ? 0 : x->count * x->width);
    *x = (tensor){x->layer, x->memory, count, width, false, false};
    if (x->layer->last_reader != WG_NO_LAYER) {
        self->largest = fmax(self->largest, count * width);
    }
}

static void save(estimate *self, tensor *x) {
    for (int i = 0; x->is_view && i < x->layer->edge_count; i++) {
        x->memory->saved += save_output(self, x->layer->edges[i].layer);
    }
    x->memory->saved += x->is_view || x->is_saved ? 0 : x->count * x->width;
    x->is_saved = true;
}

static void cast(estimate *self, tensor *x, double width) {
    if (x->width != width) {
        compute(self, x, x->count, width);
    }
}

static void need(layer_memory *memory, double forward, double backward) {
    memory->forward = fmax(memory->forward, forward);
    memory->backward = fmax(memory->backward, backward);
}

/* A concatenation has the widest of its pieces' types, and a class token is a weight. */
static tensor gather(estimate *self, int index) {
    const wg_layer *layer = &self->network->layers[index];
    tensor x = {layer, &self->layers[index], elements(self, layer->in), .is_view = true};
    for (int i = 0; i < layer->edge_count; i++) {
        x.width = fmax(x.width, self->layers[layer->edges[i].layer].width);
    }
    if (layer->reshape == WG_APPENDED_ROWS) {
        compute(self, &x, x.count, self->wide);
    } else if (layer->op == WG_LAYER_ATTENTION) {
        x.count = 0;
        for (int i = 0; i < layer->edge_count; i++) {
            x.count += elements(self, wg_edge_extent(self->network, layer->edges[i]));
        }
    } else if (layer->edge_count > 1 && layer->op != WG_LAYER_MUL) {
        compute(self, &x, x.count, x.width);
    }
    return x;
}

/* Autocast copies a wide input for each reader, and widens the gradients of that and of the
 * weights. cuDNN's workspace holds NHWC copies of a convolution's operands. */
static void add_matmul(estimate *self, tensor *x) {
    const wg_layer *layer = x->layer;
    const double padded = elements(self, wg_padded_input(layer));
    if (padded > x->count) {
        compute(self, x, padded, x->width);
    }
    const double in = x->count * self->narrow;
    const double wide_in = x->width > self->narrow ? x->count * x->width : 0;
    const double count = elements(self, (wg_extent){layer->out.h, layer->out.w, layer->outputs});
    const double weights = wg_layer_weights(layer) / modules_of(layer);
    const double workspace = layer->op == WG_LAYER_CONV ? in + (count + weights) * self->narrow : 0;
    x->memory->saved += wide_in > 0 ? (modules_of(layer) - 1) * in : 0;
    cast(self, x, self->narrow);
    save(self, x);
    need(x->memory, (x->is_view ? 0 : in) + workspace,
         in + weights * self->narrow + fmax(workspace, wide_in + weights * FP32));
    compute(self, x, count, self->narrow);
}

/* FlashAttention saves its operands and a log-sum-exp, and accumulates dQ in fp32. With GQA it
 * gives dK and dV for each query head. Unfused attention, to which GQA falls back in fp32, saves
 * whole matrices of probabilities in fp32, and autocast's copy of them. */
static void add_attention(estimate *self, tensor *x) {
    const wg_layer_cells *cells = &x->layer->cells;
    const double count = elements(self, x->layer->out), queries = count / (double)cells->head_dim;
    const double keys =
        fmax((double)self->network->context, (double)wg_key_count(self->network, x->layer));
    const double more_keys = fmax(keys / (double)wg_query_count(x->layer), 1);
    const bool is_grouped = cells->kv_heads < cells->heads;
    const bool is_unfused = cells->unfused || (self->narrow == FP32 && is_grouped);
    const double scores = is_unfused ? queries * keys * FP32 : 0;
    const double copy = self->narrow < FP32 ? scores / FP32 * self->narrow : 0;
    const double repeated = is_unfused && is_grouped ? 2 * count * more_keys * self->narrow : 0;
    cast(self, x, self->narrow);
    save(self, x);
    compute(self, x, count, self->narrow);
    save(self, x);
    x->memory->saved += queries * FP32 + scores + copy + repeated;
    need(x->memory, 3 * scores + 2 * repeated,
         count * (2 * (1 + more_keys) * self->narrow + FP32) + 3 * scores);
    self->largest = fmax(self->largest, scores);
}

/* RMSNorm is written out in elementary operations, which save the normalised input too. */
static void add_norm(estimate *self, tensor *x) {
    const double bytes = x->count * FP32;
    const bool is_rms = x->layer->norm == WG_RMSNORM;
    cast(self, x, self->wide);
    save(self, x);
    compute(self, x, x->count, self->wide);
    x->memory->saved += is_rms ? bytes : 0;
    need(x->memory, is_rms ? 2 * bytes : 0, is_rms ? 4 * bytes : bytes);
}

/* Autocast upsamples in fp32. */
static void add_pool(estimate *self, tensor *x) {
    const wg_layer *layer = x->layer;
    const double count = elements(self, (wg_extent){layer->out.h, layer->out.w, layer->in.c});
    const double indices = layer->op == WG_LAYER_MAXPOOL ? count * INDEX : 0;
    if (layer->op == WG_LAYER_UPSAMPLE) {
        cast(self, x, self->wide);
    } else if (indices > 0 || !layer->is_global) {
        save(self, x);
    }
    x->memory->saved += indices;
    need(x->memory, indices + (x->is_view ? 0 : x->count * x->width), x->count * x->width);
    compute(self, x, count, x->width);
}

/* A product saves both operands, or the gate's sigmoid in place of the gate. The gradient of a gate
 * that was broadcast has the value's size before it is summed. */
static void add_mul(estimate *self, tensor *x) {
    const wg_edge *edges = x->layer->edges;
    const double gate = elements(self, wg_edge_extent(self->network, edges[1])) *
                        self->layers[edges[1].layer].width;
    const double bytes = x->count * x->width;
    x->memory->saved += save_output(self, edges[0].layer) +
                        (x->layer->cells.gate ? gate : save_output(self, edges[1].layer));
    need(x->memory, x->layer->cells.gate ? gate : 0, 2 * bytes + gate);
    compute(self, x, x->count, x->width);
}

/* Nothing is saved. The backward pass makes the gradient of the input. */
static void add_copy(estimate *self, tensor *x) {
    const wg_layer *layer = x->layer;
    need(x->memory, 0, x->count * x->width);
    compute(self, x, elements(self, (wg_extent){layer->out.h, layer->out.w, layer->in.c}),
            x->width);
}

/* A transformer's residual branches end in dropout. */
static void add_residual(estimate *self, tensor *x) {
    x->memory->saved += x->layer->op == WG_LAYER_LINEAR ? x->count * MASK : 0;
    compute(self, x, x->count, fmax(x->width, self->layers[x->layer->added].width));
}

static void add_activation(estimate *self, tensor *x) {
    const double bytes = x->count * x->width, wide = x->count * self->wide;
    if (x->layer->act == WG_EPILOGUE_RELU || x->layer->act == WG_EPILOGUE_LEAKY) {
        compute(self, x, x->count, x->width); /* their gradients follow from the output */
        save(self, x);
        need(x->memory, 0, bytes);
    } else if (x->layer->is_gelu_unfused) { /* autocast runs pow, and all after it, in fp32 */
        x->memory->saved += 3 * wide + bytes;
        need(x->memory, 3 * wide + 2 * bytes, 2 * wide);
        compute(self, x, x->count, self->wide);
    } else {
        const bool is_gated = x->layer->act == WG_EPILOGUE_SWIGLU;
        save(self, x);
        x->memory->saved += is_gated ? bytes / 2 : 0;
        need(x->memory, is_gated ? bytes : 0, bytes);
        compute(self, x, is_gated ? x->count / 2 : x->count, x->width);
    }
}

static void add_layer(estimate *self, int index) {
    const wg_layer *layer = &self->network->layers[index];
    tensor x = gather(self, index);
    if (layer->op <= WG_LAYER_LINEAR) {
        add_matmul(self, &x);
    } else if (layer->op == WG_LAYER_ATTENTION) {
        add_attention(self, &x);
    } else if (layer->op == WG_LAYER_NORM) {
        add_norm(self, &x);
    } else if (layer->op == WG_LAYER_MUL) {
        add_mul(self, &x);
    } else if (layer->op >= WG_LAYER_PAD && layer->op <= WG_LAYER_PERMUTE) {
        add_copy(self, &x);
    } else if (layer->op != WG_LAYER_POINTWISE && layer->op != WG_LAYER_RESHAPE) {
        add_pool(self, &x);
    }
    if (layer->norm == WG_BATCHNORM) {
        save(self, &x);
        compute(self, &x, x.count, x.width);
        need(x.memory, 0, x.count * x.width);
    }
    if (layer->residual == WG_RESIDUAL_BEFORE) {
        add_residual(self, &x);
    }
    if (layer->act != WG_EPILOGUE_NONE) {
        add_activation(self, &x);
    }
    if (layer->residual == WG_RESIDUAL_AFTER) {
        add_residual(self, &x);
    }
    x.memory->width = x.width;
    x.memory->is_saved = x.is_saved && !x.is_view;
}

/* ---- A pass ---- */

static bool is_input(const estimate *self, int index) {
    return self->network->layers[index].op == WG_LAYER_INPUT;
}

/* An output is alive from the next layer to its last reader. Inputs are counted apart. */
static void find_crossings(estimate *self) {
    for (int i = 0; i < self->network->count; i++) {
        const int last = self->network->layers[i].last_reader;
        if (last != WG_NO_LAYER && !is_input(self, i)) {
            self->layers[i + 1].crossing += output_bytes(self, i);
            self->layers[last + 1].crossing -= output_bytes(self, i);
        }
        self->layers[i + 1].crossing += self->layers[i].crossing;
    }
}

static double result_bytes(const estimate *self, int index) {
    const bool is_result = self->network->layers[index].last_reader == WG_NO_LAYER;
    return is_result && !is_input(self, index) ? output_bytes(self, index) : 0;
}

/* The KV cache, which a language model fills in inference too. */
static double cache_bytes(const estimate *self, int index) {
    const wg_layer *layer = &self->network->layers[index];
    const int64_t tokens =
        self->network->context > 0 ? self->network->context : wg_rows_of(layer->in);
    const wg_extent keys = {1, tokens, layer->cells.kv_heads * layer->cells.head_dim};
    return layer->op == WG_LAYER_ATTENTION && layer->cells.causal
               ? 2 * elements(self, keys) * self->narrow
               : 0;
}

/* Python's frames keep the inputs of the enclosing blocks alive, for which there is room of the
 * largest output so far. Appending to a cache copies it. */
static double inference_peak(estimate *self) {
    double peak = 0, held = 0, largest = 0;
    for (int i = 0; i < self->network->count; i++) {
        if (is_input(self, i)) {
            continue;
        }
        held += cache_bytes(self, i);
        const double bytes = held + cache_bytes(self, i) + largest + self->layers[i].crossing +
                             self->layers[i].forward + output_bytes(self, i);
        self->peak_layer = bytes >= peak ? i : self->peak_layer;
        peak = fmax(peak, bytes);
        held += result_bytes(self, i);
        self->largest = fmax(self->largest, cache_bytes(self, i) / 2);
        largest = fmax(largest, output_bytes(self, i));
    }
    return peak;
}

/* What is saved in layers `first` to `end`, with the inputs of every segment up to theirs. */
static double saved_bytes(const estimate *self, int first, int end) {
    double bytes = 0;
    for (int i = first; i < end; i++) {
        bytes += self->layers[i].saved;
    }
    for (int cut = first; cut > 0; cut = wg_segment_start(self->network, cut)) {
        bytes += self->layers[cut].crossing;
    }
    return bytes;
}

/* The cross entropy works in fp32: at its peak it holds the log-probabilities and two gradients.
 * The backward pass then frees what each layer saved, and gives its weights their gradients. */
static double training_peak(estimate *self) {
    const wg_network *network = self->network;
    const double copy = self->narrow < FP32 ? self->narrow : 0;
    const double gradient = self->spec->micro_batches > 1 ? 0 : FP32;
    double results = 0, logits = 0, weights = 0;
    for (int i = 0; i < network->count; i++) {
        const double count = result_bytes(self, i) / self->layers[i].width;
        results += result_bytes(self, i);
        logits += count;
        weights += wg_layer_weights(&network->layers[i]) * copy;
        self->largest = fmax(self->largest, count * FP32);
    }
    double peak = 0;
    for (int end = network->count, first = 0; end > 0; end = first) {
        first = self->spec->recomputes ? wg_segment_start(network, end) : 0;
        double saved = saved_bytes(self, first, end);
        peak = fmax(peak, weights + saved + results + (end == network->count) * 3 * FP32 * logits);
        for (int i = end - 1; i >= first; i--) {
            const double own = wg_layer_weights(&network->layers[i]);
            const double gradients = self->layers[i + 1].crossing + result_bytes(self, i);
            peak = fmax(peak, weights + saved + results + gradients + self->layers[i].backward);
            weights += own * (gradient - copy);
            saved -= self->layers[i].saved;
        }
    }
    return peak;
}

/* The allocator cannot give back a block of which any part is in use. So a large tensor may find no
 * room among free pieces. And AdamW's moments, made after the first backward pass, take blocks that
 * activations have left, so that later ones split larger blocks. A transformer reuses those pieces,
 * since its tensors are multiples of one size; a convolutional network often cannot. */
static double training_slack(const estimate *self, double allocated) {
    double saved = 0, moments = 0;
    for (int i = 0; i < self->network->count; i++) {
        if (self->network->layers[i].op == WG_LAYER_CONV) {
            saved += self->layers[i].saved;
            moments += 2 * FP32 * wg_layer_weights(&self->network->layers[i]);
        }
    }
    return fmax(SLACK_SHARE * allocated + SPARE_TENSORS_IN_TRAINING * self->largest,
                fmin(SPLIT_SHARE * saved, SPLIT_PER_MOMENT * moments));
}

/* Autocast's copies of weights last the whole pass, and those of over 1 MiB pin blocks that
 * activations have left. That matters only before the peak; the workspaces counted there leave room
 * enough otherwise. Without autocast nothing was measured, so the worst is assumed. A loop also
 * holds the outputs and the cache of its last pass. */
static double inference_slack(const estimate *self, double allocated) {
    double copies = self->wide > self->narrow ? 0 : COPIES_THAT_PIN_ALL, outputs = 0;
    int heads = 0;
    for (int i = 0; i < self->network->count; i++) {
        heads += result_bytes(self, i) > 0;
        copies += i < self->peak_layer &&
                  wg_layer_weights(&self->network->layers[i]) * self->narrow > MIB;
        outputs += result_bytes(self, i) + (self->network->context > 0 ? 0 : cache_bytes(self, i));
    }
    if (heads > 1 && 2 * outputs < self->largest) { /* small outputs pin large blocks too */
        copies = COPIES_THAT_PIN_ALL;
    }
    const double pinned = fmin(copies / COPIES_THAT_PIN_ALL, 1) * self->largest;
    return SLACK_SHARE * allocated +
           fmax(SPARE_TENSORS_IN_INFERENCE * pinned, SPARE_OUTPUTS * outputs);
}

wg_framework_memory wg_estimate_framework_memory(const wg_network *network,
                                                 const wg_pass_spec *spec) {
    const double narrow = fmax((double)wg_dtype_size(spec->type), 2);
    estimate self = {network, spec, calloc((size_t)network->count + 1, sizeof *self.layers), narrow,
                     .wide = network->context > 0 ? narrow : FP32};
    if (!self.layers) {
        return (wg_framework_memory){(double)NAN, (double)NAN, (double)NAN};
    }
    double weights = wg_count_weights(network), inputs = 0;
    const double copies = self.wide > narrow ? weights * narrow : 0;
    for (int i = 0; i < network->count; i++) {
        const wg_layer *layer = &network->layers[i];
        if (is_input(&self, i)) {
            weights += (double)layer->cells.embeddings * (double)layer->out.c;
            self.layers[i] = (layer_memory){self.wide, .is_saved = true};
            inputs += output_bytes(&self, i);
        } else {
            add_layer(&self, i);
        }
    }
    find_crossings(&self);
    /* AdamW keeps two moments, and its update has one temporary for each weight. */
    const double all = weights * self.wide;
    const double peak =
        spec->trains
            ? 3 * all + fmax(training_peak(&self) + (spec->micro_batches > 1) * all, 2 * all)
            : all + copies + inference_peak(&self);
    const double allocated = peak + inputs + (1 + spec->trains) * CUBLAS_WORKSPACE_MIB * MIB;
    const double reserved =
        ceil(allocated + (spec->trains ? training_slack : inference_slack)(&self, allocated));
    free(self.layers);
    return (wg_framework_memory){allocated, reserved, spec->trains ? all : (double)NAN};
}
