/* What a reader must know of a family's table. A family cannot say it itself, since linking one
 * brings in its kernels and CUDA. */
#ifndef WG_RESULTS_SCHEMA_H
#define WG_RESULTS_SCHEMA_H

#include "warpgauge.h"

typedef struct {
    const char *name;
    const char *initial; /* what an empty or missing cell means; "@h" is the value of the axis h */
} wg_axis_default;

/* Lists of schemas end with one that has no family. */
typedef struct {
    const char *family;
    wg_axis_default axes[WG_MAX_AXES + 1];
} wg_schema;

/* Each takes NULL for its list or schema, and returns NULL if it finds nothing. */
const wg_schema *wg_find_schema(const wg_schema *schemas, const char *family);
const char *wg_find_default(const wg_schema *schema, const char *axis);

#endif
