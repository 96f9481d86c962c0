/* Counter-based inputs: element i of an operand is table[wg_table_slot(key, i)].
 *
 * The device's fill and the host's reference share the hash and the table, so inputs are never
 * copied back, and any slice of a huge operand costs only its own length.
 */
#ifndef WG_INPUTS_H
#define WG_INPUTS_H

#include "harness/base/hash.h"
#include "harness/measure/measure.h"
#include "warpgauge.h"

/* The inputs of a case; only the roles and types of its operands matter. NULL if memory ran out. */
wg_inputs *wg_inputs_create(const wg_work *work, wg_data data, double gain, uint64_t seed);
void wg_inputs_destroy(wg_inputs *inputs);

/* Where a run of elements that a reference asks for really lies. It may change the operand. */
typedef int64_t wg_relocation(const void *context, int *operand, int64_t first);

/* The same inputs, for a reference that expects another layout. Destroy it before the original.
 * NULL if memory ran out. */
wg_inputs *wg_inputs_view(const wg_inputs *inputs, wg_relocation *relocate, const void *context);

/* WG_TABLE_SIZE elements of the operand's type, and the key that goes with them. */
const void *wg_input_table(const wg_inputs *inputs, int operand);
uint64_t wg_input_key(const wg_inputs *inputs, int operand);

#endif
