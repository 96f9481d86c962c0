/* The memory family's axes, and for each pattern which of them apply and what a case then is. */
#ifndef WG_MEMORY_PATTERNS_H
#define WG_MEMORY_PATTERNS_H

#include "kernels/memory/memory.h"

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define MAX_BYTES (256 * GIB) /* node numbers must fit an int32 */
#define MAX_WINDOW (2 * GIB)  /* and so must the offsets within a window */

#define BIT(index) (1U << (index))

enum {
    PATTERN,
    BYTES,
    WORD,
    LOADS,
    THREADS,
    OFFSET,
    STRIDE,
    WINDOW,
    FORM,
    DTYPE,
    ROW_LENGTH,
    ROWS,
    REPEATS,
    WALKERS,
    FIELDS,
    USED_FIELDS,
    SKEW,
    AXIS_COUNT
};

typedef struct {
    /* Completes a problem that has the case's pattern, type, bytes and choice of kernel. */
    bool (*describe)(const wg_case *point, wg_memory *problem, wg_work *work, wg_reason *why);
    unsigned axes;         /* as bits, besides `pattern`, `bytes`, `form` and `dtype` */
    unsigned forms, types; /* as bits; none, if that axis does not apply */
} wg_pattern_definition;

/* By wg_memory_pattern. */
extern const wg_pattern_definition wg_memory_patterns[];

bool wg_check_whole_units(const wg_memory *problem, int64_t unit, const char *what, wg_reason *why);

#endif
