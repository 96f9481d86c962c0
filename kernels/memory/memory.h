/* Memory access patterns. Each has an output that depends on the case alone, never on how a kernel
 * divides the work, so that one reference checks every configuration. */
#ifndef WG_MEMORY_H
#define WG_MEMORY_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    WG_MEMORY_READ,      /* out[c] = checksum of chunk c */
    WG_MEMORY_WRITE,     /* every byte of out = WG_MEMORY_FILL_BYTE */
    WG_MEMORY_COPY,      /* out[i] = in[i] */
    WG_MEMORY_TRIAD,     /* out[i] = in[i] + WG_MEMORY_TRIAD_FACTOR * aux[i] */
    WG_MEMORY_OFFSET,    /* out[i] = in[offset + i] */
    WG_MEMORY_STRIDE,    /* out[i] = in[i * stride] */
    WG_MEMORY_GATHER,    /* out[i] = in[i + aux[i]] */
    WG_MEMORY_SCATTER,   /* out[i + aux[i]] = in[i] */
    WG_MEMORY_CHIRP,     /* out[image, j] = in[image, j] * aux[j], complex */
    WG_MEMORY_DOUBLE,    /* out[j] = 2 * in[j], complex */
    WG_MEMORY_REREAD,    /* out[pass, c] = checksum of chunk c */
    WG_MEMORY_CHASE,     /* out[w] = where the links of `in` lead from node aux[w] */
    WG_MEMORY_BANKS,     /* out[w] = checksum of what warp w reads from a table in shared memory */
    WG_MEMORY_TRANSPOSE, /* out[column, row] = in[row, column] */
    WG_MEMORY_FIELDS,    /* out[s].f = in[s].f + in[s].(f + 1), cyclically over the used fields */
    WG_MEMORY_HISTOGRAM, /* out[bin] = how many keys of `in` equal bin */
    WG_MEMORY_SOFTMAX,   /* out[row] = softmax(in[row]) */
    WG_MEMORY_RMSNORM,   /* out[row, j] = in[row, j] / rms(in[row]) * aux[j] */
    WG_MEMORY_CROSS_ENTROPY /* out[row] = -log softmax(in[row])[aux[row]] */
} wg_memory_pattern;

/* Which of a pattern's kernels runs. */
typedef enum {
    WG_FORM_ANY,
    /* chirp and double */
    WG_FORM_WORD,    /* one number per thread, moved as one word */
    WG_FORM_SCALARS, /* one number per thread, moved as two scalars */
    WG_FORM_SHUFFLE, /* one scalar per thread, which gets the other from its neighbour */
    WG_FORM_HALF,    /* one scalar per thread, which needs no other */
    /* copy */
    WG_FORM_CP_ASYNC,
    WG_FORM_TMA,
    /* transpose */
    WG_FORM_DIRECT,
    WG_FORM_SHARED, /* through shared memory; also histogram, with bins for each block */
    WG_FORM_PADDED, /* the same, without bank conflicts */
    /* fields */
    WG_FORM_AOS,
    WG_FORM_SOA,    /* the one form that changes the layout: an array for each field */
    WG_FORM_STAGED, /* an array of structures, through shared memory */
    /* histogram */
    WG_FORM_GLOBAL,
    WG_FORM_AGGREGATED, /* one shared-memory atomic for each distinct key in a warp */
    /* softmax, rmsnorm and cross-entropy */
    WG_FORM_MULTIPASS,
    WG_FORM_ONLINE,
    WG_FORM_ON_CHIP,

    WG_FORM_PAIR /* chirp: two fp32 numbers per thread, moved as one word; no axis value */
} wg_memory_form;

/* By wg_memory_form, up to WG_FORM_ON_CHIP, ending with NULL. */
extern const char *const wg_memory_forms[];

enum { WG_MEMORY_IN, WG_MEMORY_OUT, WG_MEMORY_AUX };

enum {
    WG_MEMORY_ELEMENT = 4, /* bytes, in the patterns without a dtype */
    WG_MEMORY_SECTOR = 32, /* bytes: the least that a cache fetches */
    WG_MEMORY_SECTOR_ELEMENTS = WG_MEMORY_SECTOR / WG_MEMORY_ELEMENT,
    WG_MEMORY_MAX_WORD = 16,
    WG_MEMORY_MAX_LOADS = 8,
    WG_MEMORY_WARP = 32,
    WG_MEMORY_FILL_BYTE = 0x3c, /* one byte throughout, so that a memset can compete */
    WG_MEMORY_TRIAD_FACTOR = 3,

    /* A checksum is the sum of its elements' bits modulo 2^31: exact in any order, and never
     * negative, as the poison of an unwritten output is. */
    WG_MEMORY_CHECKSUM_MASK = INT32_MAX,
    WG_MEMORY_READ_CHUNK = 16384,  /* bytes per checksum */
    WG_MEMORY_REREAD_CHUNK = 4096, /* bytes per checksum */

    /* A node is a cache line. Its first element numbers the next node, and the others are 0. */
    WG_MEMORY_NODE = 128,
    WG_MEMORY_SMALL_CHASE = 256 * 1024, /* bytes; no L1 holds more */

    /* In its read r, lane l of warp w takes table[l * stride + w % SPAN + r % SPAN]. */
    WG_MEMORY_BANK_SPAN = 32,
    WG_MEMORY_BANK_READS = 512, /* by each warp but the last */

    WG_MEMORY_MAX_FIELDS = 16,
    WG_MEMORY_BINS = 256
};

#define WG_MEMORY_RMS_EPSILON 1e-5F

typedef struct {
    wg_memory_pattern pattern;
    wg_dtype type;
    int64_t bytes;
    int64_t inputs, outputs; /* the elements of `in` and `out` */

    /* Fixed by the case; 0 leaves it to autotuning. */
    int word, loads, threads;
    wg_memory_form form;

    int64_t offset, stride, window; /* in elements */
    int64_t images, image_scalars;  /* chirp */
    int64_t chunk, chunks;          /* read, reread: the bytes of a chunk, and chunks per pass */
    int64_t nodes, hops;            /* chase */
    int64_t warp_reads;             /* banks: by all warps together */
    int64_t rows, row_length;       /* of `in`: transpose and the row reductions */
    int64_t structures;             /* fields: a multiple of 32 */
    int fields, used_fields;        /* of a structure of `in`, and of one of `out` */
    int skew; /* histogram: the percentage of keys that are drawn as one bin */
} wg_memory;

static inline bool wg_memory_reduces_rows(const wg_memory *problem) {
    return problem->pattern >= WG_MEMORY_SOFTMAX && problem->pattern <= WG_MEMORY_CROSS_ENTROPY;
}

/* Where a field lies, in an array whose structures have `fields` of them. */
static inline int64_t wg_memory_field_index(const wg_memory *problem, int fields, int64_t structure,
                                            int field) {
    return problem->form == WG_FORM_SOA ? field * problem->structures + structure
                                        : structure * fields + field;
}

extern const wg_family wg_memory_family;

extern const wg_variant wg_memory_auto, wg_memory_cudamemcpy, wg_memory_cpu;

#ifdef __cplusplus
}
#endif

#endif
