/* What the parts of the emulated CUDA runtime share. */
#ifndef WG_EMULATOR_RUNTIME_H
#define WG_EMULATOR_RUNTIME_H

#include "tests/emulator/launch.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

/* A launch, a copy or a fill: what a stream runs, and a graph's node. */
typedef struct {
    enum cudaGraphNodeType type;
    emu_launch launch;
    void *to;
    const void *from;
    size_t bytes;
    int byte;
} emu_work;

/* Runs it at once, unless the stream is being captured. Takes over a launch's parameters. */
cudaError_t emu_enqueue(cudaStream_t stream, emu_work work);

/* Keeps an error for cudaGetLastError, and returns it. The reason becomes its string. */
cudaError_t emu_refuse(cudaError_t error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* As on a card, a kernel's fault stays: every later call that waits returns it. */
void emu_break_device(const char *report);
cudaError_t emu_device_state(void);

#endif
