/* Tells a machine without a card from one whose card does not work. */
#ifndef WG_DIAGNOSIS_H
#define WG_DIAGNOSIS_H

#include "harness/device/backend.h"

/* Values of cudaError_t, and of the driver's CUresult, for code that is built without a toolkit. */
enum {
    WG_CUDA_OUT_OF_MEMORY = 2,
    WG_CUDA_STUB_LIBRARY = 34,
    WG_CUDA_OLD_DRIVER = 35,
    WG_CUDA_DEVICE_BUSY = 46,
    WG_CUDA_NO_DEVICE = 100,
    WG_CUDA_INVALID_DEVICE = 101,
    WG_CUDA_NO_KERNEL_IMAGE = 209,
    WG_CUDA_BAD_ECC = 214,
    WG_CUDA_UNSUPPORTED_PTX = 222,
    WG_CUDA_SYSTEM_NOT_READY = 802,
    WG_CUDA_DRIVER_MISMATCH = 803,
    WG_CUDA_NO_FORWARD_COMPATIBILITY = 804
};

typedef struct {
    int index;                   /* of the device that was asked for */
    bool has_device_node;        /* such as /dev/nvidia0 */
    int device_nodes;            /* how many */
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL */
    int devices_named;           /* in that list */
    int runtime_version;         /* 12040 for 12.4; 0 in a build without CUDA */
    int driver_version;          /* 0 without a driver */
    int device_count;
    int error; /* a cudaError_t */
    const char *error_text;
} wg_cuda_state;

/* Fills the members that need no CUDA call. */
wg_cuda_state wg_read_cuda_state(int index);

/* What to do about an error. */
const char *wg_cuda_advice(int error);

/* Explains why a GPU did not open. */
wg_open_status wg_diagnose(const wg_cuda_state *state, wg_reason *why);

#endif
