// The operand lists of wgmma, which names each of a thread's accumulators in the instruction's
// text. WG_NAMES_n and WG_BIND_n serve an instruction n columns wide.
#pragma once

#define WG_FOUR(C, i) C(d[i]), C(d[(i) + 1]), C(d[(i) + 2]), C(d[(i) + 3])
#define WG_EIGHT(C, i) WG_FOUR(C, i), WG_FOUR(C, (i) + 4)

#define WG_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define WG_NAMES_32 WG_NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define WG_NAMES_48 WG_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define WG_NAMES_64 WG_NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define WG_NAMES_80 WG_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define WG_NAMES_96 WG_NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define WG_NAMES_112 WG_NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define WG_NAMES_128 WG_NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WG_NAMES_136 WG_NAMES_128 ", %64, %65, %66, %67"
#define WG_NAMES_144 WG_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define WG_NAMES_160 WG_NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define WG_NAMES_176 WG_NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define WG_NAMES_192 WG_NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define WG_NAMES_200 WG_NAMES_192 ", %96, %97, %98, %99"
#define WG_NAMES_208 WG_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define WG_NAMES_224 WG_NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define WG_NAMES_240 WG_NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define WG_NAMES_256 WG_NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define WG_BIND_16(C) WG_EIGHT(C, 0)
#define WG_BIND_32(C) WG_BIND_16(C), WG_EIGHT(C, 8)
#define WG_BIND_48(C) WG_BIND_32(C), WG_EIGHT(C, 16)
#define WG_BIND_64(C) WG_BIND_48(C), WG_EIGHT(C, 24)
#define WG_BIND_80(C) WG_BIND_64(C), WG_EIGHT(C, 32)
#define WG_BIND_96(C) WG_BIND_80(C), WG_EIGHT(C, 40)
#define WG_BIND_112(C) WG_BIND_96(C), WG_EIGHT(C, 48)
#define WG_BIND_128(C) WG_BIND_112(C), WG_EIGHT(C, 56)
#define WG_BIND_136(C) WG_BIND_128(C), WG_FOUR(C, 64)
#define WG_BIND_144(C) WG_BIND_128(C), WG_EIGHT(C, 64)
#define WG_BIND_160(C) WG_BIND_144(C), WG_EIGHT(C, 72)
#define WG_BIND_176(C) WG_BIND_160(C), WG_EIGHT(C, 80)
#define WG_BIND_192(C) WG_BIND_176(C), WG_EIGHT(C, 88)
#define WG_BIND_200(C) WG_BIND_192(C), WG_FOUR(C, 96)
#define WG_BIND_208(C) WG_BIND_192(C), WG_EIGHT(C, 96)
#define WG_BIND_224(C) WG_BIND_208(C), WG_EIGHT(C, 104)
#define WG_BIND_240(C) WG_BIND_224(C), WG_EIGHT(C, 112)
#define WG_BIND_256(C) WG_BIND_240(C), WG_EIGHT(C, 120)

// X(width, the numbers of the six operands that follow the accumulators)
#define WG_EACH_WIDTH(X)                                                                           \
    X(32, 16, 17, 18, 19, 20, 21)                                                                  \
    X(48, 24, 25, 26, 27, 28, 29)                                                                  \
    X(64, 32, 33, 34, 35, 36, 37)                                                                  \
    X(80, 40, 41, 42, 43, 44, 45)                                                                  \
    X(96, 48, 49, 50, 51, 52, 53)                                                                  \
    X(112, 56, 57, 58, 59, 60, 61)                                                                 \
    X(128, 64, 65, 66, 67, 68, 69)                                                                 \
    X(136, 68, 69, 70, 71, 72, 73)                                                                 \
    X(144, 72, 73, 74, 75, 76, 77)                                                                 \
    X(160, 80, 81, 82, 83, 84, 85)                                                                 \
    X(176, 88, 89, 90, 91, 92, 93)                                                                 \
    X(192, 96, 97, 98, 99, 100, 101)                                                               \
    X(200, 100, 101, 102, 103, 104, 105)                                                           \
    X(208, 104, 105, 106, 107, 108, 109)                                                           \
    X(224, 112, 113, 114, 115, 116, 117)                                                           \
    X(240, 120, 121, 122, 123, 124, 125)                                                           \
    X(256, 128, 129, 130, 131, 132, 133)
