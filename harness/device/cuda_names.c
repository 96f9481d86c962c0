/* Names the kernels of a graph. It asks the driver, as the runtime knows only its own kernels. */
#include "harness/device/cuda_backend.h"
#include "harness/device/kernel_name.h"

#include <cuda.h>
#include <string.h>

enum { MAX_NODES = 16, NAMING_VERSION = 12030 /* the first driver that names kernels */ };

bool wg_find_driver_function(const char *name, void *pointer) {
    void *address = NULL;
    enum cudaDriverEntryPointQueryResult status = cudaDriverEntryPointSymbolNotFound;
#if CUDART_VERSION >= 12050
    const cudaError_t error = cudaGetDriverEntryPointByVersion(name, &address, NAMING_VERSION,
                                                               cudaEnableDefault, &status);
#else
    const cudaError_t error = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, &status);
#endif
    memcpy(pointer, &address, sizeof address);
    return error == cudaSuccess && status == cudaDriverEntryPointSuccess && address;
}

static const char *kernel_symbol(cudaGraphNode_t node) {
    CUresult (*get_parameters)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v2 *) = NULL;
    CUresult (*name_function)(const char **, CUfunction) = NULL;
    CUresult (*name_kernel)(const char **, CUkernel) = NULL;
    CUDA_KERNEL_NODE_PARAMS_v2 parameters = {0};
    if (!wg_find_driver_function("cuGraphKernelNodeGetParams", &get_parameters) ||
        get_parameters(node, &parameters) != CUDA_SUCCESS) {
        return NULL;
    }
    const char *name = NULL;
    if (parameters.func && wg_find_driver_function("cuFuncGetName", &name_function) &&
        name_function(&name, parameters.func) == CUDA_SUCCESS) {
        return name;
    }
    if (parameters.kern && wg_find_driver_function("cuKernelGetName", &name_kernel) &&
        name_kernel(&name, parameters.kern) == CUDA_SUCCESS) {
        return name;
    }
    return NULL;
}

static const char *node_symbol(cudaGraphNode_t node) {
    enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    (void)cudaGraphNodeGetType(node, &type);
    switch (type) {
    case cudaGraphNodeTypeKernel:
        return kernel_symbol(node);
    case cudaGraphNodeTypeMemcpy:
        return "memcpy";
    case cudaGraphNodeTypeMemset:
        return "memset";
    default:
        return NULL;
    }
}

void wg_cuda_name_kernels(cudaGraph_t graph, char kernels[WG_TEXT_SIZE]) {
    cudaGraphNode_t nodes[MAX_NODES] = {NULL};
    size_t count = MAX_NODES;
    kernels[0] = '\0';
    if (cudaGraphGetNodes(graph, nodes, &count) != cudaSuccess) {
        return;
    }
    for (size_t i = 0; i < count && i < MAX_NODES; i++) {
        const char *symbol = node_symbol(nodes[i]);
        if (symbol) {
            wg_append_kernel_name(kernels, symbol);
        }
    }
}
