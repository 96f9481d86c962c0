/* What the built-in families declare to the readers of their tables. */
#ifndef WG_ANALYSIS_SCHEMAS_H
#define WG_ANALYSIS_SCHEMAS_H

#include "harness/results/reader.h"

extern const wg_schema wg_schemas[];

#endif
