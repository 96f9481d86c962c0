// wgmma at the widths between those of wgmma_operands.cuh, so that every multiple of 8 has one.
#pragma once

#include "kernels/arch/wgmma.cuh"

#define WG_NAMES_8 "%0, %1, %2, %3"
#define WG_NAMES_24 WG_NAMES_16 ", %8, %9, %10, %11"
#define WG_NAMES_40 WG_NAMES_32 ", %16, %17, %18, %19"
#define WG_NAMES_56 WG_NAMES_48 ", %24, %25, %26, %27"
#define WG_NAMES_72 WG_NAMES_64 ", %32, %33, %34, %35"
#define WG_NAMES_88 WG_NAMES_80 ", %40, %41, %42, %43"
#define WG_NAMES_104 WG_NAMES_96 ", %48, %49, %50, %51"
#define WG_NAMES_120 WG_NAMES_112 ", %56, %57, %58, %59"
#define WG_NAMES_152 WG_NAMES_144 ", %72, %73, %74, %75"
#define WG_NAMES_168 WG_NAMES_160 ", %80, %81, %82, %83"
#define WG_NAMES_184 WG_NAMES_176 ", %88, %89, %90, %91"
#define WG_NAMES_216 WG_NAMES_208 ", %104, %105, %106, %107"
#define WG_NAMES_232 WG_NAMES_224 ", %112, %113, %114, %115"
#define WG_NAMES_248 WG_NAMES_240 ", %120, %121, %122, %123"

#define WG_BIND_8(C) WG_FOUR(C, 0)
#define WG_BIND_24(C) WG_BIND_16(C), WG_FOUR(C, 8)
#define WG_BIND_40(C) WG_BIND_32(C), WG_FOUR(C, 16)
#define WG_BIND_56(C) WG_BIND_48(C), WG_FOUR(C, 24)
#define WG_BIND_72(C) WG_BIND_64(C), WG_FOUR(C, 32)
#define WG_BIND_88(C) WG_BIND_80(C), WG_FOUR(C, 40)
#define WG_BIND_104(C) WG_BIND_96(C), WG_FOUR(C, 48)
#define WG_BIND_120(C) WG_BIND_112(C), WG_FOUR(C, 56)
#define WG_BIND_152(C) WG_BIND_144(C), WG_FOUR(C, 72)
#define WG_BIND_168(C) WG_BIND_160(C), WG_FOUR(C, 80)
#define WG_BIND_184(C) WG_BIND_176(C), WG_FOUR(C, 88)
#define WG_BIND_216(C) WG_BIND_208(C), WG_FOUR(C, 104)
#define WG_BIND_232(C) WG_BIND_224(C), WG_FOUR(C, 112)
#define WG_BIND_248(C) WG_BIND_240(C), WG_FOUR(C, 120)

namespace wg {

WG_DEFINE_WGMMA(8, 4, 5, 6, 7, 8, 9)
WG_DEFINE_WGMMA(16, 8, 9, 10, 11, 12, 13)
WG_DEFINE_WGMMA(24, 12, 13, 14, 15, 16, 17)
WG_DEFINE_WGMMA(40, 20, 21, 22, 23, 24, 25)
WG_DEFINE_WGMMA(56, 28, 29, 30, 31, 32, 33)
WG_DEFINE_WGMMA(72, 36, 37, 38, 39, 40, 41)
WG_DEFINE_WGMMA(88, 44, 45, 46, 47, 48, 49)
WG_DEFINE_WGMMA(104, 52, 53, 54, 55, 56, 57)
WG_DEFINE_WGMMA(120, 60, 61, 62, 63, 64, 65)
WG_DEFINE_WGMMA(152, 76, 77, 78, 79, 80, 81)
WG_DEFINE_WGMMA(168, 84, 85, 86, 87, 88, 89)
WG_DEFINE_WGMMA(184, 92, 93, 94, 95, 96, 97)
WG_DEFINE_WGMMA(216, 108, 109, 110, 111, 112, 113)
WG_DEFINE_WGMMA(232, 116, 117, 118, 119, 120, 121)
WG_DEFINE_WGMMA(248, 124, 125, 126, 127, 128, 129)

} // namespace wg
