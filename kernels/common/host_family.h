/* What the descriptions of GEMM, convolution and attention have in common. */
#ifndef WG_HOST_FAMILY_H
#define WG_HOST_FAMILY_H

#include "kernels/common/epilogue.h"
#include "warpgauge.h"

/* The values of the `epilogue` and `residual` axes, in their enumerations' order. */
extern const char *const wg_epilogue_choices[];
extern const char *const wg_residual_choices[];

/* Initialises the stand-in for a variant that this build leaves out. */
#define WG_STAND_IN(variant_name, variant_origin, reason)                                          \
    .name = (variant_name), .summary = "not in this build", .origin = (variant_origin),            \
    .absent = (reason)
#define WG_WITHOUT_CUDA "built without the CUDA toolkit"
#define WG_WITHOUT_CUDNN "built without cuDNN's headers"

/* Checks that a * b * c is below 2^31. `expression` names the three, as in "batch * h * w". */
bool wg_fits_index(const char *expression, int64_t a, int64_t b, int64_t c, wg_reason *why);

/* Checks that no operand is so large that counting its bytes could overflow, and sets `bytes` to
 * one reading or writing of each. */
bool wg_count_bytes(wg_work *work, wg_reason *why);

/* Adds the bias, of `columns` values, and the residual to a case, where it has them. */
void wg_add_epilogue_operands(wg_epilogue epilogue, wg_residual residual, int64_t columns,
                              const wg_operand *output, wg_operand *bias, wg_operand *added);

/* The tolerance for a dot product of `terms` elements of `type`, finished by `epilogue` and stored.
 */
double wg_matmul_tolerance(wg_dtype type, wg_dtype stored, int64_t terms, wg_epilogue epilogue);

#endif
