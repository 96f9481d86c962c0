// The patterns in which each result comes from its own few inputs. One kernel serves them all: a
// thread issues `loads` independent loads, a block's width apart so that a warp's are contiguous,
// and only then stores. The bytes in flight are therefore word x loads x resident threads.
//
// An operation says how item i is fetched (`get`) and what is done with it (`put`).
#include "kernels/memory/dispatch.cuh"

namespace wg::memory {
namespace {

struct Arrays : Operands {
    int64_t offset, stride;
};

template <int word> struct Write {
    using Value = Vector<uint8_t, word>;
    static __device__ Value get(const Arrays &, int64_t) {
        Value value;
        memset(&value, WG_MEMORY_FILL_BYTE, sizeof value);
        return value;
    }
    static __device__ void put(const Arrays &args, int64_t i, const Value &value) {
        store(static_cast<Value *>(args.out) + i, value);
    }
};

template <int word, wg_memory_hint hint = WG_HINT_NONE> struct Copy {
    using Value = Word<word>;
    static __device__ Value get(const Arrays &args, int64_t i) {
        return load<hint>(static_cast<const Value *>(args.in) + i);
    }
    static __device__ void put(const Arrays &args, int64_t i, const Value &value) {
        store(static_cast<Value *>(args.out) + i, value);
    }
};

using CopyElement = Copy<WG_MEMORY_ELEMENT>;

template <int word, wg_memory_hint hint = WG_HINT_NONE> struct Triad {
    static constexpr int count = word / WG_MEMORY_ELEMENT;
    using Floats = Scalars<float, count, true, hint>;
    struct Value {
        typename Floats::Value sum, addend;
    };
    static __device__ Value get(const Arrays &args, int64_t i) {
        return {Floats::get(args.in, i), Floats::get(args.aux, i)};
    }
    static __device__ void put(const Arrays &args, int64_t i, Value value) {
#pragma unroll
        for (int j = 0; j < count; j++) {
            value.sum.at[j] += float{WG_MEMORY_TRIAD_FACTOR} * value.addend.at[j];
        }
        Floats::put(args.out, i, value.sum);
    }
};

struct Strided : CopyElement {
    static __device__ Value get(const Arrays &args, int64_t i) {
        return CopyElement::get(args, args.offset + i * args.stride);
    }
};

__device__ int32_t offset_at(const Arrays &args, int64_t i) {
    return load(static_cast<const int32_t *>(args.aux) + i);
}

struct Gather : CopyElement {
    static __device__ Value get(const Arrays &args, int64_t i) {
        return CopyElement::get(args, i + offset_at(args, i));
    }
};

struct Scatter {
    struct Value {
        CopyElement::Value element;
        int32_t offset;
    };
    static __device__ Value get(const Arrays &args, int64_t i) {
        return {CopyElement::get(args, i), offset_at(args, i)};
    }
    static __device__ void put(const Arrays &args, int64_t i, const Value &value) {
        CopyElement::put(args, i + value.offset, value.element);
    }
};

template <typename Scalar, wg_memory_form form> struct Double {
    static constexpr int count = form == WG_FORM_HALF ? 1 : 2;
    using Access = Scalars<Scalar, count, form != WG_FORM_SCALARS>;
    using Value = typename Access::Value;
    static __device__ Value get(const Arrays &args, int64_t i) {
        return Access::get(args.in, i);
    }
    static __device__ void put(const Arrays &args, int64_t i, Value value) {
#pragma unroll
        for (int j = 0; j < count; j++) {
            value.at[j] *= 2;
        }
        Access::put(args.out, i, value);
    }
};

// `Tail` handles the elements [tail_first, tail_end) that fill no whole word.
template <typename Operation, typename Tail, int loads>
__global__ void __launch_bounds__(max_block_size,
                                  min_blocks(sizeof(typename Operation::Value) * loads))
    elementwise(Arrays args, int64_t items, int64_t tail_first, int64_t tail_end) {
    const int64_t width = blockDim.x;
    const int64_t tile = width * loads;
    int64_t first = blockIdx.x * tile;
#pragma unroll 1
    for (; first + tile <= items; first += gridDim.x * tile) {
        typename Operation::Value values[loads];
#pragma unroll
        for (int i = 0; i < loads; i++) {
            values[i] = Operation::get(args, first + threadIdx.x + i * width);
        }
#pragma unroll
        for (int i = 0; i < loads; i++) {
            Operation::put(args, first + threadIdx.x + i * width, values[i]);
        }
    }
    // At most one block is left with part of a tile.
#pragma unroll 1
    for (int64_t i = first + threadIdx.x; i < items; i += width) {
        Operation::put(args, i, Operation::get(args, i));
    }
    if constexpr (!std::is_same_v<Operation, Tail>) {
        const int64_t i = tail_first + threadIdx.x;
        if (blockIdx.x == 0 && i < tail_end) {
            Tail::put(args, i, Tail::get(args, i));
        }
    }
}

template <typename Operation, typename Tail = Operation>
bool run_operation(const wg_memory_call *call, int64_t items, int64_t tail_first = 0) {
    const wg_memory &problem = *call->problem;
    const Arrays args = {operands_of(call), problem.offset, problem.stride};
    const int64_t tile = int64_t{call->tuning.block} * call->tuning.loads;
    const Grid grid = {blocks_for(call, items > 0 ? ceil_div(items, tile) : 1)};
    return with_loads(call, [&](auto loads) {
        return run(call, elementwise<Operation, Tail, decltype(loads)::value>, grid, args, items,
                   tail_first, problem.outputs);
    });
}

// Runs `Wide` on the whole words of the array, and `Narrow` on any elements after them.
template <int word, typename Wide, typename Narrow> bool run_words(const wg_memory_call *call) {
    using Tail = std::conditional_t<(word > WG_MEMORY_ELEMENT), Narrow, Wide>;
    const int64_t words = call->problem->bytes / word;
    return run_operation<Wide, Tail>(call, words, words * word / WG_MEMORY_ELEMENT);
}

template <int word> bool run_write(const wg_memory_call *call) {
    return run_words<word, Write<word>, Write<WG_MEMORY_ELEMENT>>(call);
}

template <int word, template <int, wg_memory_hint> typename Operation>
bool run_hinted(const wg_memory_call *call) {
    return with_load_hint<word>(call, [&](auto hint) {
        return run_words<word, Operation<word, decltype(hint)::value>,
                         Operation<WG_MEMORY_ELEMENT, WG_HINT_NONE>>(call);
    });
}

template <typename Scalar> bool run_double(const wg_memory_call *call) {
    return with_constant<WG_FORM_WORD, WG_FORM_SCALARS, WG_FORM_HALF>(
        call, call->tuning.form, [&](auto form) {
            using Operation = Double<Scalar, decltype(form)::value>;
            return run_operation<Operation>(call, call->problem->outputs / Operation::count);
        });
}

} // namespace
} // namespace wg::memory

bool wg_memory_run_elementwise(const wg_memory_call *call) {
    using namespace wg::memory;
    const wg_memory &problem = *call->problem;
    switch (problem.pattern) {
    case WG_MEMORY_WRITE:
        return with_word(call, [&](auto word) { return run_write<decltype(word)::value>(call); });
    case WG_MEMORY_COPY:
        return with_word(call,
                         [&](auto word) { return run_hinted<decltype(word)::value, Copy>(call); });
    case WG_MEMORY_TRIAD:
        return with_constant<4, 8, 16>(call, call->tuning.word, [&](auto word) {
            return run_hinted<decltype(word)::value, Triad>(call);
        });
    case WG_MEMORY_GATHER:
        return run_operation<Gather>(call, problem.outputs);
    case WG_MEMORY_SCATTER:
        return run_operation<Scatter>(call, problem.outputs);
    case WG_MEMORY_DOUBLE:
        return problem.type == WG_FP64 ? run_double<double>(call) : run_double<float>(call);
    default: // offset and stride
        return run_operation<Strided>(call, problem.outputs);
    }
}
