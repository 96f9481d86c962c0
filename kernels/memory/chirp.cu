// The chirp multiply: every image times one array of complex factors. A thread holds one position
// of `loads` consecutive images, so it fetches its factor once for all of them. The forms differ
// only in how much of a number a thread holds, and in how many accesses it moves it.
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

constexpr int64_t max_grid_y = 65535;

// The scalars that a thread holds.
constexpr int scalars_per_thread(wg_memory_form form) {
    if (form == WG_FORM_PAIR) {
        return 4;
    }
    return form == WG_FORM_SHUFFLE ? 1 : 2;
}

template <typename Scalar, int count>
__device__ __forceinline__ Vector<Scalar, count>
multiply(const Vector<Scalar, count> &number, const Vector<Scalar, count> &factor, unsigned) {
    Vector<Scalar, count> product;
#pragma unroll
    for (int re = 0, im = 1; re < count; re += 2, im += 2) {
        product.at[re] = number.at[re] * factor.at[re] - number.at[im] * factor.at[im];
        product.at[im] = number.at[re] * factor.at[im] + number.at[im] * factor.at[re];
    }
    return product;
}

// Even lanes hold real parts and odd lanes imaginary ones. With `other` the neighbour's part,
// either product is mine x the factor's real part, plus or minus other x its imaginary part.
template <typename Scalar>
__device__ __forceinline__ Vector<Scalar, 1>
multiply(const Vector<Scalar, 1> &mine, const Vector<Scalar, 2> &factor, unsigned lanes) {
    const Scalar other = __shfl_xor_sync(lanes, mine.at[0], 1);
    const Scalar cross = threadIdx.x % 2 == 0 ? -factor.at[1] : factor.at[1];
    return {{mine.at[0] * factor.at[0] + other * cross}};
}

// Whole numbers are ready as they are, and a half needs its neighbour's.
template <typename Scalar, int count>
__device__ __forceinline__ auto whole_factor(const Vector<Scalar, count> &mine, unsigned lanes) {
    if constexpr (count == 1) {
        const Scalar other = __shfl_xor_sync(lanes, mine.at[0], 1);
        return threadIdx.x % 2 == 0 ? Vector<Scalar, 2>{{mine.at[0], other}}
                                    : Vector<Scalar, 2>{{other, mine.at[0]}};
    } else {
        return mine;
    }
}

// Multiplies position `at` of `count` images, the first of which starts at `first`.
template <typename Images, typename Factors, int count>
__device__ __forceinline__ void multiply_images(const Operands &args, int64_t first, int64_t at,
                                                int64_t positions, unsigned lanes) {
    typename Images::Value numbers[count];
#pragma unroll
    for (int i = 0; i < count; i++) {
        numbers[i] = Images::get(args.in, first + at + i * positions);
    }
    const auto factor = whole_factor(Factors::get(args.aux, at), lanes);
#pragma unroll
    for (int i = 0; i < count; i++) {
        Images::put(args.out, first + at + i * positions, multiply(numbers[i], factor, lanes));
    }
}

template <typename Images, typename Factors, int loads>
__global__ void __launch_bounds__(max_block_size / 2, 1)
    chirp(Operands args, int64_t positions, int64_t images) {
    const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    // The halves of a number are both inside the image, or both outside.
    const unsigned lanes = __ballot_sync(full_mask, at < positions);
    if (at >= positions) {
        return;
    }
    int64_t image = int64_t{blockIdx.y} * loads;
#pragma unroll 1
    for (; image + loads <= images; image += int64_t{gridDim.y} * loads) {
        multiply_images<Images, Factors, loads>(args, image * positions, at, positions, lanes);
    }
#pragma unroll 1
    for (; image < images; image++) {
        multiply_images<Images, Factors, 1>(args, image * positions, at, positions, lanes);
    }
}

template <typename Scalar, wg_memory_form form, wg_memory_hint hint>
bool run_hinted(const wg_memory_call *call) {
    using Images = Scalars<Scalar, scalars_per_thread(form), form != WG_FORM_SCALARS, hint>;
    using Factors = Scalars<Scalar, scalars_per_thread(form), form != WG_FORM_SCALARS>;
    const int64_t images = call->problem->images;
    const int64_t positions = call->problem->image_scalars / scalars_per_thread(form);
    const int64_t groups = ceil_div<int64_t>(images, call->tuning.loads);
    const Grid grid = {ceil_div<int64_t>(positions, call->tuning.block),
                       static_cast<unsigned>(groups < max_grid_y ? groups : max_grid_y)};
    return with_loads(call, [&](auto loads) {
        return run(call, chirp<Images, Factors, decltype(loads)::value>, grid, operands_of(call),
                   positions, images);
    });
}

template <typename Scalar, wg_memory_form form> bool run_form(const wg_memory_call *call) {
    if constexpr (form != WG_FORM_SCALARS &&
                  scalars_per_thread(form) * sizeof(Scalar) == WG_MEMORY_MAX_WORD) {
        if (call->tuning.hint == WG_HINT_STREAM) {
            return run_hinted<Scalar, form, WG_HINT_STREAM>(call);
        }
    }
    return run_hinted<Scalar, form, WG_HINT_NONE>(call);
}

template <typename Scalar, wg_memory_form... forms> bool run_scalar(const wg_memory_call *call) {
    return with_constant<forms...>(call, call->tuning.form, [&](auto form) {
        return run_form<Scalar, decltype(form)::value>(call);
    });
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_chirp(const wg_memory_call *call) {
    using namespace wg::memory;
    if (call->problem->type == WG_FP64) {
        return run_scalar<double, WG_FORM_WORD, WG_FORM_SCALARS, WG_FORM_SHUFFLE>(call);
    }
    return run_scalar<float, WG_FORM_WORD, WG_FORM_SCALARS, WG_FORM_SHUFFLE, WG_FORM_PAIR>(call);
}
