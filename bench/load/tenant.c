#include "bench/load/tenant.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each launch takes a few hundred microseconds on a large card. */
enum { LAUNCHES_PER_SYNC = 4 };
enum { MIB = 1 << 20, LINK_BYTES = 16 * MIB, MAX_STREAMED_BYTES = 256 * MIB, SPIN_US = 250 };
enum { TILE = 256, SMS_PER_TILE = 8 };

/* A square GEMM that grows with the device, as a network of one layer. */
static wg_status build_gemm(wg_tenant *self, wg_planner *planner, wg_reason *why) {
    const wg_backend *backend = self->stream.backend;
    const int side = TILE * (int)fmax(1, floor((double)backend->device.sm_count / SMS_PER_TILE));
    const wg_pass_spec spec = {.batch = 1, .type = wg_on_host(backend) ? WG_FP32 : WG_FP16};
    char table[WG_TEXT_SIZE];
    wg_text text;
    snprintf(table, sizeof table, "op,name,rows,in,out\nlinear,tenant,%d,%d,%d\n", side, side,
             side);
    const bool is_read = wg_text_copy("the tenant", table, strlen(table), &text, why) &&
                         wg_read_network(&text, &self->network, &(wg_notes){0}, why);
    free(text.bytes);
    snprintf(self->name, sizeof self->name, "%s GEMM of side %d", wg_dtype_name(spec.type), side);
    self->work = (wg_work){.flops = 2 * pow(side, 3), .math = spec.type};
    return is_read ? wg_capture_pass(&self->network, spec, planner, &self->gemm, why) : WG_FAILED;
}

static wg_status allocate_buffers(wg_tenant *self, size_t bytes, wg_reason *why) {
    wg_backend *backend = self->stream.backend;
    const bool crosses_link = self->kind == WG_PCIE_TENANT;
    self->bytes = wg_arena_round(bytes);
    self->memory = wg_arena_allocate(backend, 2 * self->bytes);
    self->pinned = crosses_link ? self->stream.ops->allocate_pinned(self->bytes) : NULL;
    if (!self->memory || (crosses_link && !self->pinned)) {
        wg_refuse(why, "no room for the tenant's buffers of %zu bytes", self->bytes);
        return WG_SKIPPED;
    }
    backend->ops->write_pattern(backend, (wg_pattern){(void *)self->memory,
                                                      (int64_t)(2 * self->bytes / sizeof(uint64_t)),
                                                      1, false});
    return wg_sync_and_check(backend, true, why);
}

static wg_status allocate_work(wg_tenant *self, wg_planner *planner, wg_reason *why) {
    const wg_backend *backend = self->stream.backend;
    if (self->kind == WG_COMPUTE_TENANT) {
        return build_gemm(self, planner, why);
    }
    if (self->kind == WG_ONE_BLOCK_TENANT) {
        snprintf(self->name, sizeof self->name, "one thread that spins");
        return allocate_buffers(self, 1, why);
    }
    if (self->kind == WG_PCIE_TENANT && wg_on_host(backend)) {
        wg_refuse(why, "the host has no PCIe link to share");
        return WG_SKIPPED;
    }
    const double beyond_l2_bytes =
        fmin(fmax(4 * (double)backend->device.l2_bytes, MIB), MAX_STREAMED_BYTES);
    const bool crosses_link = self->kind == WG_PCIE_TENANT;
    const wg_status status =
        allocate_buffers(self, crosses_link ? LINK_BYTES : (size_t)beyond_l2_bytes, why);
    snprintf(self->name, sizeof self->name, "copies of %zu MiB%s", self->bytes / MIB,
             crosses_link ? " out and back" : "");
    self->work.bytes = 2 * (double)self->bytes;
    return status;
}

static void launch(wg_tenant *self) {
    wg_stream *stream = &self->stream;
    if (self->kind == WG_COMPUTE_TENANT) {
        stream->ops->replay(stream, &self->gemm.replay);
    } else if (self->kind == WG_MEMORY_TENANT) {
        stream->ops->copy_kernel(stream, self->memory + self->bytes, self->memory, self->bytes);
    } else if (self->kind == WG_PCIE_TENANT) {
        stream->ops->copy(stream, self->pinned, self->memory, self->bytes);
        stream->ops->copy(stream, self->memory + self->bytes, self->pinned, self->bytes);
    } else {
        stream->ops->spin(stream, SPIN_US, self->memory);
    }
}

wg_status wg_build_tenant(wg_tenant_kind kind, wg_planner *planner, wg_tenant *tenant,
                          wg_reason *why) {
    wg_stream *stream = &tenant->stream;
    tenant->kind = kind;
    if (kind == WG_NO_TENANT) {
        return WG_OK;
    }
    const wg_status status = wg_open_stream(planner->session->backend, stream, why)
                                 ? allocate_work(tenant, planner, why)
                                 : WG_FAILED;
    if (status != WG_OK) {
        return status;
    }
    /* The first launch loads a module, which may stall every stream. */
    launch(tenant);
    stream->ops->wait(stream);
    *why = stream->fault;
    return stream->has_failed ? WG_FAILED : WG_OK;
}

static void *tenant_thread(void *context) {
    wg_tenant *self = context;
    wg_stream *stream = &self->stream;
    stream->ops->set_device(stream);
    do {
        const double start_us = wg_now_us();
        for (int i = 0; i < LAUNCHES_PER_SYNC; i++) {
            launch(self);
        }
        stream->ops->wait(stream);
        wg_histogram_add(&self->times, (wg_now_us() - start_us) / LAUNCHES_PER_SYNC);
    } while (!atomic_load(&self->must_stop) && !stream->has_failed);
    return NULL;
}

bool wg_start_tenant(wg_tenant *tenant, wg_reason *why) {
    if (tenant->kind == WG_NO_TENANT) {
        return true;
    }
    tenant->is_running = pthread_create(&tenant->thread, NULL, tenant_thread, tenant) == 0;
    return tenant->is_running || wg_refuse(why, "the host is out of threads");
}

void wg_stop_tenant(wg_tenant *tenant) {
    if (tenant->is_running) {
        atomic_store(&tenant->must_stop, true);
        pthread_join(tenant->thread, NULL);
        tenant->is_running = false;
    }
}

void wg_free_tenant(wg_tenant *tenant) {
    wg_stream *stream = &tenant->stream;
    wg_stop_tenant(tenant);
    wg_close_stream(stream);
    if (stream->ops) {
        wg_free_captured_pass(&tenant->gemm, stream->backend);
    }
    if (stream->ops && !stream->backend->broken) {
        stream->ops->free_pinned(tenant->pinned);
    }
    wg_network_free(&tenant->network);
}
