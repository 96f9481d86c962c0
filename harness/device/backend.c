/* What the back ends have in common. */
#include "harness/device/diagnosis.h"
#include "harness/device/host_machine.h"
#include "harness/device/ops.h"
#include "harness/device/peaks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

wg_open_status wg_backend_open(int index, wg_backend **backend, wg_reason *why) {
    *backend = NULL;
    if (index == WG_HOST_DEVICE) {
        return wg_host_open(backend, why);
    }
    wg_cuda_state state = wg_read_cuda_state(index);
    *backend = wg_cuda_open(&state);
    return *backend ? WG_OPENED : wg_diagnose(&state, why);
}

#if !WG_CUDA
wg_backend *wg_cuda_open(wg_cuda_state *state) {
    (void)state;
    return NULL;
}
#endif

void wg_backend_close(wg_backend *backend) {
    if (backend) {
        wg_arena_close(backend);
        backend->ops->close(backend);
    }
}

const wg_device *wg_backend_device(const wg_backend *backend) {
    return &backend->device;
}

void wg_backend_expose_bounds(wg_backend *backend) {
    backend->arena.exact = true;
}

void wg_report_fact(wg_fact_sink *sink, void *context, const char *key, const char *format, ...) {
    char value[WG_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    sink(context, key, value);
}

static void report_if_known(wg_fact_sink *sink, void *context, const char *key, double value) {
    if (value > 0) {
        wg_report_fact(sink, context, key, "%.1f", value);
    }
}

void wg_backend_facts(const wg_backend *backend, wg_fact_sink *sink, void *context) {
    const wg_device *device = &backend->device;
    sink(context, "device", device->name);
    sink(context, "device_kind", wg_on_host(backend) ? "cpu" : "gpu");
    wg_report_fact(sink, context, "sm_count", "%d", device->sm_count);
    wg_report_fact(sink, context, "l2_bytes", "%" PRId64, device->l2_bytes);
    wg_report_fact(sink, context, "memory_bytes", "%" PRId64, device->memory_bytes);
    report_if_known(sink, context, "max_sm_mhz", device->sm_mhz);
    report_if_known(sink, context, "pin_gbps", device->pin_gbps);
    for (int type = 0; wg_dtype_choices[type]; type++) {
        char key[WG_NAME_SIZE];
        (void)snprintf(key, sizeof key, "peak_tflops_%s", wg_dtype_choices[type]);
        report_if_known(sink, context, key, wg_peak_tflops(device, (wg_dtype)type));
    }
    char processor[WG_TEXT_SIZE];
    if (wg_name_processor(processor)) {
        sink(context, "host_cpu", processor);
    }
    backend->ops->facts(backend, sink, context);
}

bool wg_launch_each(const wg_launch_batch *batch, void *stream, wg_reason *why) {
    const wg_operation *operation = batch->operation;
    wg_buffers buffers = {.workspace = batch->workspace, .stream = stream};
    for (int launch = 0; launch < batch->launches; launch++) {
        for (int i = 0; i < WG_MAX_OPERANDS; i++) {
            const wg_region *operand = &batch->operands[i];
            if (operand->data) {
                const int set = (batch->first_set + launch) % operand->copies;
                buffers.operands[i] = operand->data + (size_t)set * operand->stride;
            }
        }
        if (!operation->variant->launch(&operation->task, &operation->plan, &buffers, why)) {
            return false;
        }
    }
    return true;
}
