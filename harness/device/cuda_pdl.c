/* Takes programmatic dependent launch (PDL) out of a captured graph, to show what it is worth. */
#include "harness/device/cuda_backend.h"

#include <cuda.h>
#include <stdlib.h>

/* The driver's, since the runtime's names for these changed in CUDA 13. */
typedef CUresult list_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                            CUgraphEdgeData *data, size_t *count);
typedef CUresult change_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                              const CUgraphEdgeData *data, size_t count);

bool wg_cuda_remove_pdl(cudaGraph_t graph) {
    list_edges *get_edges = NULL;
    change_edges *remove_edges = NULL, *add_edges = NULL;
    size_t count = 0;
    if (!wg_find_driver_function("cuGraphGetEdges", &get_edges) ||
        !wg_find_driver_function("cuGraphRemoveDependencies", &remove_edges) ||
        !wg_find_driver_function("cuGraphAddDependencies", &add_edges) ||
        get_edges(graph, NULL, NULL, NULL, &count) != CUDA_SUCCESS) {
        return false;
    }
    if (count == 0) {
        return true;
    }
    CUgraphNode *from = calloc(count, sizeof(CUgraphNode)),
                *to = calloc(count, sizeof(CUgraphNode));
    CUgraphEdgeData *data = calloc(count, sizeof *data);
    bool is_done = from && to && data && get_edges(graph, from, to, data, &count) == CUDA_SUCCESS;
    for (size_t i = 0; is_done && i < count; i++) {
        if (data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
            is_done = remove_edges(graph, &from[i], &to[i], &data[i], 1) == CUDA_SUCCESS &&
                      add_edges(graph, &from[i], &to[i], NULL, 1) == CUDA_SUCCESS;
        }
    }
    free(from);
    free(to);
    free(data);
    return is_done;
}
