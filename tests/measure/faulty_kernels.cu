// GPU variants of the mirror family that each break one rule, for the harness to catch.
#include "tests/measure/mirror.h"

#include <cuda_runtime.h>

namespace {

constexpr int threads = 128;
constexpr uint64_t hang_ns = 4'000'000'000;

enum class Bug { none, wrong, overrun, once, fault, hang, nondeterministic };
enum class Route { given, other, legacy, split, synchronous };

__device__ uint64_t now() {
    uint64_t nanoseconds = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

// `launches` counts the earlier launches, since a second kernel steps it.
__global__ void mirror(Bug bug, const float *x, const int *from, float *y, int64_t count,
                       const int *launches, float *nowhere) {
    const int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x;
    if (i >= count || (bug == Bug::once && *launches > 0)) {
        return;
    }
    y[i] = 2 * x[from[i]];
    if (i != count - 1) {
        return;
    }
    if (bug == Bug::wrong) {
        y[i] += 1;
    } else if (bug == Bug::nondeterministic) {
        y[i] += 1e-5F * static_cast<float>(*launches % 2);
    } else if (bug == Bug::overrun) {
        y[count] = 0;
    } else if (bug == Bug::fault) {
        *nowhere = 0;
    } else if (bug == Bug::hang) {
        for (const uint64_t start = now(); now() - start < hang_ns;) {
        }
    }
}

__global__ void tally(int *launches) {
    ++*launches;
}

cudaStream_t other_stream() {
    static cudaStream_t stream = nullptr;
    if (!stream) {
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    }
    return stream;
}

bool plan_counter(const wg_task *, wg_plan *plan, wg_reason *) {
    plan->workspace_bytes = sizeof(int);
    return true;
}

template <Bug bug, Route route>
bool launch(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const int64_t count = *static_cast<const int64_t *>(task->problem);
    auto *given = static_cast<cudaStream_t>(buffers->stream);
    auto *launches = static_cast<int *>(buffers->workspace);
    cudaStream_t stream = route == Route::legacy ? cudaStreamLegacy : given;
    if (route == Route::other || route == Route::split) {
        stream = other_stream();
    }
    mirror<<<(count + threads - 1) / threads, threads, 0, stream>>>(
        bug, static_cast<const float *>(buffers->operands[WG_MIRROR_X]),
        static_cast<const int *>(buffers->operands[WG_MIRROR_FROM]),
        static_cast<float *>(buffers->operands[WG_MIRROR_Y]), count, launches, nullptr);
    tally<<<1, 1, 0, route == Route::split ? given : stream>>>(launches);
    const cudaError_t error =
        route == Route::synchronous ? cudaStreamSynchronize(given) : cudaGetLastError();
    return error == cudaSuccess || wg_refuse(why, "%s", cudaGetErrorString(error));
}

template <Bug bug, Route route = Route::given>
constexpr wg_variant faulty(const char *name, bool is_baseline = false) noexcept {
    wg_variant variant = {};
    variant.name = name;
    variant.summary = name;
    variant.origin = WG_OURS;
    variant.is_baseline = is_baseline;
    variant.plan = plan_counter;
    variant.launch = launch<bug, route>;
    return variant;
}

const wg_variant right = faulty<Bug::none>("right", true);
const wg_variant wrong = faulty<Bug::wrong>("wrong");
const wg_variant nondeterministic = faulty<Bug::nondeterministic>("nondeterministic");
const wg_variant overrun = faulty<Bug::overrun>("overrun");
const wg_variant once = faulty<Bug::once>("once");
const wg_variant fault = faulty<Bug::fault>("fault");
const wg_variant hang = faulty<Bug::hang>("hang");
const wg_variant other = faulty<Bug::none, Route::other>("other-stream");
const wg_variant legacy = faulty<Bug::none, Route::legacy>("legacy-stream");
const wg_variant split = faulty<Bug::none, Route::split>("split");
const wg_variant synchronous = faulty<Bug::none, Route::synchronous>("synchronous");

} // namespace

const wg_variant *const wg_faulty_kernels[] = {
    &right, &wrong, &nondeterministic, &overrun, &once,       &fault,
    &hang,  &other, &legacy,           &split,   &synchronous};
const size_t wg_faulty_kernel_count = WG_COUNT(wg_faulty_kernels);
