/* Takes programmatic dependent launch (PDL) out of a captured graph, to show what it is worth. */
#include "harness/device/cuda_backend.h"

#include <cuda.h>
#include <stdlib.h>

/* The driver's, since the runtime's names for these changed in CUDA 13. */
typedef union {
    void *address;
    CUresult (*list)(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                     size_t *count);
    CUresult (*change)(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                       const CUgraphEdgeData *data, size_t count);
} edge_function;

bool wg_cuda_remove_pdl(cudaGraph_t graph) {
    const edge_function get_edges = {wg_cuda_driver_function("cuGraphGetEdges")};
    const edge_function remove_edges = {wg_cuda_driver_function("cuGraphRemoveDependencies")};
    const edge_function add_edges = {wg_cuda_driver_function("cuGraphAddDependencies")};
    size_t count = 0;
    if (!get_edges.address || !remove_edges.address || !add_edges.address ||
        get_edges.list(graph, NULL, NULL, NULL, &count) != CUDA_SUCCESS) {
        return false;
    }
    if (count == 0) {
        return true;
    }
    CUgraphNode *from = calloc(count, sizeof(CUgraphNode)),
                *to = calloc(count, sizeof(CUgraphNode));
    CUgraphEdgeData *data = calloc(count, sizeof *data);
    bool is_done =
        from && to && data && get_edges.list(graph, from, to, data, &count) == CUDA_SUCCESS;
    for (size_t i = 0; is_done && i < count; i++) {
        if (data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
            is_done = remove_edges.change(graph, &from[i], &to[i], &data[i], 1) == CUDA_SUCCESS &&
                      add_edges.change(graph, &from[i], &to[i], NULL, 1) == CUDA_SUCCESS;
        }
    }
    free(from);
    free(to);
    free(data);
    return is_done;
}
