/* Which columns of a result table are axes, and what a missing one means. */
#ifndef WG_RESULTS_ROW_KEY_H
#define WG_RESULTS_ROW_KEY_H

#include "harness/table/csv.h"

enum { WG_AXES_TEXT_SIZE = 2048 };

/* Spells every axis of a row, as "m=5 n=8 ...". Equal cases are spelt alike. */
bool wg_spell_axes(const wg_table *table, size_t row, char text[WG_AXES_TEXT_SIZE], wg_reason *why);

/* Whether the column is an axis of this built-in family, and holds numbers. */
bool wg_is_number_axis(const char *family, const char *column);

#endif
