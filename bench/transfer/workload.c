#include "bench/transfer/workload.h"

#include <inttypes.h>

wg_workload_choice wg_chosen_workload = {"resnet50", 16};

static bool read_network(wg_network *network, wg_reason *why) {
    wg_network table = {0};
    wg_notes notes = {0};
    const bool is_read = wg_load_network(wg_chosen_workload.model, &table, &notes, why) &&
                         wg_adapt_network(&table, &(wg_adaptation){0}, network, why);
    wg_network_free(&table);
    return is_read;
}

wg_status wg_build_workload(wg_planner_context *context, wg_backend *backend, uint64_t seed,
                            wg_workload *workload, wg_reason *why) {
    const wg_pass_spec spec = {.batch = wg_chosen_workload.batch, .type = WG_FP16};
    snprintf(workload->name, sizeof workload->name, "%s fp16, batch %" PRId64,
             wg_chosen_workload.model, spec.batch);
    if (!read_network(&workload->network, why)) {
        return WG_FAILED;
    }
    return wg_capture_pass(&workload->network, spec, wg_bind_planner(context, backend, NULL, seed),
                           &workload->net, why);
}
