/* Softmax, cross entropy, layer norm and RMS norm along rows of any length. Each element is read
 * from memory once, unless a row is too long for all the SMs together to hold. */
#ifndef WG_ROW_REDUCTION_H
#define WG_ROW_REDUCTION_H

#include "kernels/common/row_tiling.h"

#ifdef __cplusplus
extern "C" {
#endif

/* out = scale * (softmax(x) - the one-hot label); there is a label only if there is a loss. */
typedef struct {
    float scale;           /* positive */
    float *loss;           /* each row's cross entropy; or NULL */
    const int32_t *labels; /* NULL: row r has r * label_step modulo the columns */
    int label_step;
} wg_row_softmax;

/* out = (x - mean) * rstd * gain + bias, where rstd = 1 / sqrt(variance + epsilon). */
typedef struct {
    const void *gain, *bias; /* bias may be NULL */
    float *moments;          /* each row's mean, then each one's rstd; or NULL */
    float epsilon;
    bool centred; /* false takes the mean as 0, which is RMS norm */
} wg_row_norm;

typedef struct {
    wg_row_shape shape;
    const void *x; /* packed rows, from a 16-byte boundary */
    void *out;     /* the same; or NULL, for the loss alone */
    bool is_norm;
    wg_row_softmax softmax;
    wg_row_norm norm;
} wg_row_reduction;

/* `tiling` is one of wg_row_tilings, and `buffers` has wg_row_workspace_bytes of workspace. */
bool wg_launch_row_reduction(const wg_row_reduction *rows, const wg_row_tiling *tiling,
                             const wg_device *device, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
