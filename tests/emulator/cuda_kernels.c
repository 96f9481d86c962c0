/* The emulated runtime: what nvcc's objects call to register their kernels, and launches. */
#include "tests/emulator/runtime.h"
#include "tests/emulator/support.h"

enum { MAX_THREADS = 1024, DEFAULT_SHARED = 48 << 10, DEFAULT_CLUSTER = 8, LARGE_CLUSTER = 16 };

/* The toolkit declares these for C++ only. */
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaUnregisterFatBinary(void **handle);
void __cudaRegisterFunction(void **handle, const char *stub, const char *unused, const char *name,
                            ...);
void __cudaRegisterVar(void **handle, ...);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream);
cudaError_t __cudaGetKernel(const void **kernel, const void *stub);
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream);

typedef struct {
    const void *stub;
    emu_kernel *kernel;
} registration;

static registration *registered;
static size_t registered_count;
static cudaLaunchConfig_t pushed;

/* ---- Registration ---- */

/* A fat binary is a header, and then entries that each have one of their own: machine code or PTX
 * for one architecture. */
void **__cudaRegisterFatBinary(void *wrapper) {
    enum { PTX = 1 };
    const struct {
        int32_t magic, version;
        const char *data;
    } *outer = wrapper;
    struct {
        uint32_t magic;
        uint16_t version, header_bytes;
        uint64_t bytes;
    } binary;
    struct {
        uint16_t kind, version;
        uint32_t header_bytes;
        uint64_t bytes;
    } entry;
    memcpy(&binary, outer->data, sizeof binary);
    const char *entries = outer->data + binary.header_bytes;
    for (uint64_t at = 0; at < binary.bytes; at += entry.header_bytes + entry.bytes) {
        memcpy(&entry, entries + at, sizeof entry);
        const char *code = entries + at + entry.header_bytes;
        if (entry.kind == PTX && strstr(code, ".target sm_90")) {
            emu_module *module = emu_new(1, sizeof *module);
            module->ptx = code;
            return (void **)module;
        }
    }
    emu_die("an object holds no uncompressed PTX for sm_90");
}

void __cudaRegisterFatBinaryEnd(void **handle) {
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle) {
    (void)handle;
}

/* Variables are found in the PTX, and the host cannot reach them. */
void __cudaRegisterVar(void **handle, ...) {
    (void)handle;
}

void __cudaRegisterFunction(void **handle, const char *stub, const char *unused, const char *name,
                            ...) {
    (void)unused;
    emu_kernel *kernel = emu_new(1, sizeof *kernel);
    kernel->module = (emu_module *)handle;
    kernel->name = name;
    *EMU_APPEND(registered, registered_count, registration) = (registration){stub, kernel};
}

static emu_kernel *kernel_of(const void *stub) {
    for (size_t i = 0; i < registered_count; i++) {
        if (registered[i].stub == stub) {
            emu_load_kernel(registered[i].kernel);
            return registered[i].kernel;
        }
    }
    emu_die("%p is not a kernel", stub);
}

/* ---- Attributes ---- */

static size_t dynamic_limit(const emu_kernel *kernel) {
    return kernel->dynamic_limit ? kernel->dynamic_limit : DEFAULT_SHARED - kernel->static_shared;
}

static unsigned thread_limit(const emu_kernel *kernel) {
    return kernel->max_threads ? kernel->max_threads : MAX_THREADS;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    const emu_kernel *kernel = kernel_of(func);
    *attr = (struct cudaFuncAttributes){.sharedSizeBytes = kernel->static_shared,
                                        .localSizeBytes = kernel->local_bytes,
                                        .maxThreadsPerBlock = (int)thread_limit(kernel),
                                        .ptxVersion = emu_get_card()->capability,
                                        .binaryVersion = emu_get_card()->capability,
                                        .maxDynamicSharedSizeBytes = (int)dynamic_limit(kernel)};
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    emu_kernel *kernel = kernel_of(func);
    if (attr == cudaFuncAttributeMaxDynamicSharedMemorySize) {
        if (value < 0 || kernel->static_shared + (size_t)value > emu_get_card()->shared_per_block) {
            return emu_refuse(cudaErrorInvalidValue,
                              "a block cannot have %zu + %d bytes of shared memory",
                              kernel->static_shared, value);
        }
        kernel->dynamic_limit = (size_t)value;
    } else if (attr == cudaFuncAttributeNonPortableClusterSizeAllowed) {
        kernel->allows_large_clusters = value;
    }
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize) {
    const emu_kernel *kernel = kernel_of(func);
    const bool fits = blockSize > 0 && (unsigned)blockSize <= thread_limit(kernel) &&
                      dynamicSMemSize <= dynamic_limit(kernel);
    *numBlocks = fits ? emu_resident_blocks(kernel, (unsigned)blockSize, dynamicSMemSize) : 0;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned int flags) {
    (void)flags;
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                         dynamicSMemSize);
}

/* ---- Launches ---- */

static void set_size(unsigned size[3], unsigned x, unsigned y, unsigned z) {
    size[0] = x;
    size[1] = y;
    size[2] = z;
}

static emu_launch launch_of(const cudaLaunchConfig_t *config, const void *stub) {
    emu_launch launch = {.kernel = kernel_of(stub),
                         .cluster = {1, 1, 1},
                         .dynamic_shared = config->dynamicSmemBytes};
    set_size(launch.grid, config->gridDim.x, config->gridDim.y, config->gridDim.z);
    set_size(launch.block, config->blockDim.x, config->blockDim.y, config->blockDim.z);
    if (launch.kernel->cluster[0]) {
        memcpy(launch.cluster, launch.kernel->cluster, sizeof launch.cluster);
    }
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const cudaLaunchAttributeValue *value = &config->attrs[i].val;
        if (config->attrs[i].id == cudaLaunchAttributeClusterDimension) {
            set_size(launch.cluster, value->clusterDim.x, value->clusterDim.y, value->clusterDim.z);
        } else if (config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization) {
            launch.uses_pdl = value->programmaticStreamSerializationAllowed;
        }
    }
    return launch;
}

static cudaError_t check_shape(const emu_launch *launch) {
    static const unsigned GRID[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
    static const unsigned BLOCK[] = {MAX_THREADS, MAX_THREADS, 64};
    const emu_kernel *kernel = launch->kernel;
    const unsigned largest = emu_get_card()->capability < 90 ? 1
                             : kernel->allows_large_clusters ? LARGE_CLUSTER
                                                             : DEFAULT_CLUSTER;
    for (int axis = 0; axis < 3; axis++) {
        if (launch->grid[axis] - 1 >= GRID[axis] || launch->block[axis] - 1 >= BLOCK[axis] ||
            launch->cluster[axis] == 0 || launch->grid[axis] % launch->cluster[axis] != 0) {
            return emu_refuse(
                cudaErrorInvalidConfiguration,
                "along %c, %u blocks of %u threads in clusters of %u cannot be launched",
                'x' + axis, launch->grid[axis], launch->block[axis], launch->cluster[axis]);
        }
    }
    if (emu_volume(launch->block) > thread_limit(kernel) || emu_volume(launch->cluster) > largest) {
        return emu_refuse(cudaErrorInvalidConfiguration,
                          "%u threads and a cluster of %u, where the limits are %u and %u",
                          emu_volume(launch->block), emu_volume(launch->cluster),
                          thread_limit(kernel), largest);
    }
    if (launch->dynamic_shared > dynamic_limit(kernel)) {
        return emu_refuse(cudaErrorInvalidValue,
                          "%zu bytes of dynamic shared memory, where the kernel's limit is %zu",
                          launch->dynamic_shared, dynamic_limit(kernel));
    }
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args) {
    emu_launch launch = launch_of(config, func);
    const cudaError_t error = check_shape(&launch);
    if (error != cudaSuccess) {
        return error;
    }
    const emu_kernel *kernel = launch.kernel;
    launch.parameters = emu_new(kernel->parameter_bytes + sizeof(CUtensorMap), 1);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        memcpy(launch.parameters + kernel->parameters[i].offset, args[i],
               kernel->parameters[i].bytes);
    }
    return emu_enqueue(config->stream,
                       (emu_work){.type = cudaGraphNodeTypeKernel, .launch = launch});
}

cudaError_t cudaOccupancyMaxActiveClusters(int *numClusters, const void *func,
                                           const cudaLaunchConfig_t *launchConfig) {
    const emu_launch launch = launch_of(launchConfig, func);
    const cudaError_t error = check_shape(&launch);
    const int blocks = (int)emu_volume(launch.cluster);
    if (error == cudaSuccess && blocks > 0) {
        *numClusters =
            emu_get_card()->sm_count *
            emu_resident_blocks(launch.kernel, emu_volume(launch.block), launch.dynamic_shared) /
            blocks;
    }
    return error;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    const cudaLaunchConfig_t config = {gridDim, blockDim, sharedMem, stream, NULL, 0};
    return cudaLaunchKernelExC(&config, func, args);
}

/* The rest is what <<<>>> becomes. */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    pushed = (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream) {
    *grid = pushed.gridDim;
    *block = pushed.blockDim;
    *shared = pushed.dynamicSmemBytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
