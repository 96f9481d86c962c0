// A GEMM of your own, timed beside Warpgauge's and cuBLASLt; on the host, beside `cpu`.
#include <warpgauge.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

static ANYWHERE void compute(const wg_gemm &gemm, const wg_buffers &in, int64_t index) {
    const float *a = (const float *)in.operands[WG_GEMM_A] + index / gemm.n * gemm.a.pitch;
    const float *b = (const float *)in.operands[WG_GEMM_B] + index % gemm.n * gemm.b.pitch;
    float sum = 0;
    for (int64_t i = 0; i < gemm.k; i++) {
        sum += a[i] * b[i];
    }
    ((float *)in.operands[WG_GEMM_C])[index] = sum;
}

static bool plan(const wg_task *task, wg_plan *, wg_reason *why) {
    const wg_gemm &gemm = *(const wg_gemm *)task->problem;
    return (gemm.type == WG_FP32 && !gemm.a_transposed && gemm.b_transposed && gemm.matrices == 1 &&
            gemm.epilogue == WG_EPILOGUE_NONE && gemm.residual == WG_RESIDUAL_NONE) ||
           wg_refuse(why, "takes only one plain fp32 GEMM in layout nt");
}

static bool on_host(const wg_task *task, const wg_plan *, const wg_buffers *in, wg_reason *) {
    const wg_gemm &gemm = *(const wg_gemm *)task->problem;
    for (int64_t index = 0; index < gemm.m * gemm.n; index++) {
        compute(gemm, *in, index);
    }
    return true;
}

#ifdef __CUDACC__
__global__ void dot(wg_gemm gemm, wg_buffers in) {
    if (const int64_t index = blockIdx.x * 256LL + threadIdx.x; index < gemm.m * gemm.n) {
        compute(gemm, in, index);
    }
}

static bool on_gpu(const wg_task *task, const wg_plan *, const wg_buffers *in, wg_reason *) {
    const wg_gemm &gemm = *(const wg_gemm *)task->problem;
    dot<<<(gemm.m * gemm.n + 255) / 256, 256, 0, (cudaStream_t)in->stream>>>(gemm, *in);
    return true;
}
#endif

int main(int argc, char **argv) {
    const wg_variant variants[] = {
#ifdef __CUDACC__
        {.name = "mine", .origin = WG_USER, .is_default = true, .plan = plan, .launch = on_gpu},
#endif
        {.name = "loop", .origin = WG_HOST, .is_default = true, .plan = plan, .launch = on_host}};
    return wg_main_with(&wg_gemm_program, variants, WG_COUNT(variants), argc, argv);
}
