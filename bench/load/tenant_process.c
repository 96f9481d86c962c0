/* A byte on a socket starts the tenant, and the next stops it. Each gets a reply. */
#include "bench/load/tenant_process.h"

#include "bench/load/tenant.h"
#include "bench/network/planner_context.h"
#include "harness/run/child.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    wg_status status;
    wg_reason why;
    char name[WG_NAME_SIZE];
} tenant_reply;

static int channel = -1;

/* ---- In the child ---- */

static bool await_request(void) {
    return recv(channel, &(char){0}, 1, 0) == 1;
}

static void run_tenant(wg_backend *backend, tenant_reply *reply) {
    static wg_planner_context context;
    static wg_tenant tenant;
    memset(&tenant, 0, sizeof tenant);
    reply->status = wg_build_tenant(WG_COMPUTE_TENANT, wg_bind_planner(&context, backend, NULL, 1),
                                    &tenant, &reply->why);
    if (reply->status == WG_OK && !wg_start_tenant(&tenant, &reply->why)) {
        reply->status = WG_FAILED;
    }
    if (reply->status == WG_OK) {
        snprintf(reply->name, sizeof reply->name, "%.32s, another process", tenant.name);
        send(channel, reply, sizeof *reply, MSG_NOSIGNAL);
        await_request();
    }
    wg_free_tenant(&tenant);
    if (backend->broken) {
        *reply = (tenant_reply){.status = WG_FAILED, .why = backend->fault};
    } else {
        wg_arena_close(backend);
    }
}

/* A card in exclusive-process mode refuses a second context, and the row is then skipped. */
static void serve_requests(int device) {
    wg_backend *backend = NULL;
    while (await_request()) {
        tenant_reply reply = {.status = WG_SKIPPED};
        if (backend || wg_backend_open(device, &backend, &reply.why) == WG_OPENED) {
            run_tenant(backend, &reply);
        }
        send(channel, &reply, sizeof reply, MSG_NOSIGNAL);
    }
}

/* ---- In the worker ---- */

void wg_fork_tenant_process(int device) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) {
        return;
    }
    const bool is_child = wg_fork_child() == 0;
    channel = ends[is_child];
    close(ends[!is_child]);
    if (is_child) {
        serve_requests(device);
        _exit(0);
    }
}

static tenant_reply request(wg_reason *why) {
    tenant_reply reply;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1 ||
        recv(channel, &reply, sizeof reply, 0) != (ssize_t)sizeof reply) {
        reply = (tenant_reply){.status = WG_FAILED, .why = {"it is not running"}};
    }
    if (reply.status != WG_OK) {
        wg_refuse(why, "the tenant's process: %s", reply.why.text);
    }
    return reply;
}

wg_status wg_start_tenant_process(char name[WG_NAME_SIZE], wg_reason *why) {
    const tenant_reply reply = request(why);
    memcpy(name, reply.name, WG_NAME_SIZE);
    return reply.status;
}

wg_status wg_stop_tenant_process(wg_reason *why) {
    return request(why).status;
}
