/* Names the kernels of a graph. It asks the driver, as the runtime knows only its own kernels. */
#include "harness/device/cuda_backend.h"
#include "harness/device/kernel_name.h"

#include <cuda.h>

enum { MAX_NODES = 16, NAMING_VERSION = 12030 /* the first driver that names kernels */ };

typedef union {
    void *address;
    CUresult (*node_parameters)(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *parameters);
    CUresult (*function_name)(const char **name, CUfunction function);
    CUresult (*kernel_name)(const char **name, CUkernel kernel);
} driver_function;

void *wg_cuda_driver_function(const char *name) {
    void *address = NULL;
    enum cudaDriverEntryPointQueryResult status = cudaDriverEntryPointSymbolNotFound;
#if CUDART_VERSION >= 12050
    const cudaError_t error = cudaGetDriverEntryPointByVersion(name, &address, NAMING_VERSION,
                                                               cudaEnableDefault, &status);
#else
    const cudaError_t error = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, &status);
#endif
    return error == cudaSuccess && status == cudaDriverEntryPointSuccess ? address : NULL;
}

static const char *kernel_symbol(cudaGraphNode_t node) {
    const driver_function get = {wg_cuda_driver_function("cuGraphKernelNodeGetParams")};
    CUDA_KERNEL_NODE_PARAMS_v2 parameters = {0};
    if (!get.address || get.node_parameters(node, &parameters) != CUDA_SUCCESS) {
        return NULL;
    }
    const char *name = NULL;
    const driver_function of_function = {wg_cuda_driver_function("cuFuncGetName")};
    if (parameters.func && of_function.address &&
        of_function.function_name(&name, parameters.func) == CUDA_SUCCESS) {
        return name;
    }
    const driver_function of_kernel = {wg_cuda_driver_function("cuKernelGetName")};
    if (parameters.kern && of_kernel.address &&
        of_kernel.kernel_name(&name, parameters.kern) == CUDA_SUCCESS) {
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
