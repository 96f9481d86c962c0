/* Instructions against values worked out from the PTX manual, and formats against the harness's. */
#include "harness/base/hash.h"
#include "tests/emulator/heap.h"
#include "tests/emulator/launch.h"
#include "tests/emulator/suite/suite.h"
#include "warpgauge.h"

#include <stdio.h>

enum { PTX_SIZE = 2048, LANE = 5, DRAWS = 200000 };

/* Each leaves its answer in r or in d, and the test reads it in lane 5. `lane` is %laneid, and
 * `out` points to 8 bytes of the lane's own. */
static const struct {
    const char *code;
    uint64_t answer;
} EXAMPLES[] = {
    {"mul.hi.s32 r, -2, 0x40000000;", 0xffffffff},
    {"mul.hi.u64 d, -1, -1;", UINT64_MAX - 1},
    {"mul.hi.s64 d, -1, 5;", UINT64_MAX},
    {"mad.wide.s32 d, -3, 4, 2;", (uint64_t)-10},
    {"div.s32 r, -7, 2;", (uint32_t)-3},
    {"rem.s32 r, -7, 2;", (uint32_t)-1},
    {"div.s32 r, 0x80000000, -1;", 0x80000000},
    {"shr.s32 r, -8, 40;", 0xffffffff},
    {"shl.b32 r, 1, 32;", 0},
    {"shr.s16 h, 0x8000, 3; cvt.s32.s16 r, h;", 0xfffff000},
    {"bfe.s32 r, 0xa50, 4, 8;", 0xffffffa5},
    {"bfe.u32 r, 0xf0000000, 28, 8;", 0xf},
    {"bfi.b32 r, 0xff5, 0x1234, 4, 4;", 0x1254},
    {"bfind.s32 r, -5;", 2},
    {"clz.b32 r, 0;", 32},
    {"brev.b32 r, 6;", 0x60000000},
    {"prmt.b32 r, 0x33229100, 0x77665544, 0x7914;", 0x77ff9144},
    {"lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a},
    {"shf.l.wrap.b32 r, 0x80000000, 1, 33;", 3},
    {"shf.r.clamp.b32 r, 1, 2, 40;", 2},
    {"dp4a.s32.u32 r, 0xff02, 0xff03, 1;", (uint32_t)-248},
    {"add.cc.u32 a, -1, 1; addc.u32 r, 2, 3;", 6},
    {"sub.cc.u32 a, 0, 1; subc.u32 r, 5, 3;", 1},
    {"fma.rm.f32 r, 0f3f800001, 0fbf800001, 0f00000000;", 0xbf800003},
    {"add.rz.f32 r, 0f7f7fffff, 0f7f7fffff;", 0x7f7fffff},
    {"add.ftz.f32 r, 0f00000001, 0f00000001;", 0},
    {"max.f32 r, 0f7fffffff, 1.0;", 0x3f800000},
    {"max.NaN.f32 r, 0f7fffffff, 1.0;", 0x7fffffff},
    {"fma.rn.relu.f16x2 r, 0x4000c000, 0x42004200, 0x3c003c00;", 0x47000000},
    {"mul.bf16x2 r, 0x40004040, 0x40004040;", 0x40804110},
    {"copysign.f32 r, -1.0, 2.0;", 0xc0000000},
    {"cvt.rni.s32.f32 r, 2.5;", 2},
    {"cvt.rmi.s32.f32 r, -2.5;", (uint32_t)-3},
    {"cvt.rzi.u32.f32 r, -2.5;", 0},
    {"cvt.rzi.s32.f32 r, 0f7f800000;", 0x7fffffff},
    {"cvt.sat.s8.s32 r, -200;", (uint32_t)-128},
    {"cvt.pack.sat.s8.s32.b32 r, -200, 300, 5;", 0x5807f},
    {"cvt.u32.s8 r, 0x180;", 0xffffff80},
    {"cvt.s64.s32 d, -2;", (uint64_t)-2},
    {"cvt.rn.f32.s32 r, 16777217;", 0x4b800000},
    {"cvt.rna.tf32.f32 r, 0f3f801000;", 0x3f802000},
    {"cvt.rn.f16x2.f32 r, 1.0, 65520.0;", 0x3c007c00},
    {"cvt.rn.satfinite.e4m3x2.f32 h, 500.0, -1.0; cvt.u32.u16 r, h;", 0x7eb8},
    {"cvt.rn.f16x2.e4m3x2 r, 0x7e01;", 0x5f001800},
    {"setp.ltu.f32 p|q, 0f7fffffff, 1.0; selp.u32 a, 1, 0, p; selp.u32 r, 7, a, q;", 1},
    {"setp.hs.u32 q, -1, 1; setp.lt.and.s32 p, -1, 1, !q; selp.u32 r, 1, 2, p;", 2},
    {"set.gt.u32.f16x2 r, 0x40003c00, 0x3c004000;", 0xffff0000},
    {"mov.b64 {a, r}, 0x1200000034; mov.b64 d, {r, a}; mov.u32 r, 0;", 0x3400000012},
    {"shfl.sync.up.b32 r, lane, 2, 0x1c00, -1;", 5},
    {"shfl.sync.down.b32 r, lane, 2, 0x1c1f, -1;", 7},
    {"shfl.sync.idx.b32 r, lane, 10, 0x1c1f, -1;", 6},
    {"setp.lt.u32 p, lane, 3; vote.sync.ballot.b32 r, !p, -1;", 0xfffffff8},
    {"shr.u32 a, lane, 2; match.any.sync.b32 r, a, -1;", 0xf0},
    {"redux.sync.add.u32 r, lane, -1;", 496},
    {"setp.lt.u32 p, lane, 9; bar.red.popc.u32 r, 0, p;", 9},
    /* Element (1, 2) of the transpose is (2, 1), the high half of lane 8. */
    {"mad.lo.u32 a, lane, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 r, a;", 0x190011},
    {"st.u32 [out], 0x80; ld.s8 d, [out];", (uint64_t)-128},
    {"st.u32 [out], 7; atom.inc.u32 a, [out], 7; atom.cas.b32 a, [out], 0, 9; ld.u32 r, [out];", 9},
    {"st.u32 [out], 0x3c004000; red.add.noftz.f16x2 [out], 0x3c003c00; ld.u32 r, [out];",
     0x40004200},
    {".local .align 4 .b8 own[8]; st.local.u32 [own+4], lane; ld.local.u32 r, [own+4];", 5},
    {".shared .align 4 .b8 fresh[4]; ld.shared.u32 r, [fresh];", 0xffffffff},
    /* Lanes leave a loop at different times, and meet again. */
    {"top: add.u32 r, r, 1; setp.le.u32 p, r, lane; @p bra top; shfl.sync.bfly.b32 r, r, 8, 31, "
     "-1;",
     14},
    {"and.b32 a, lane, 1; to: .branchtargets even, odd; brx.idx a, to; even: add.u32 r, r, 1;"
     "odd: add.u32 r, r, 2;",
     2},
    /* The other lanes spin until the last has had its turn. */
    {".shared .align 4 .b8 flag[4]; setp.eq.u32 p, lane, 31; @p bra set;"
     "spin: ld.volatile.shared.u32 r, [flag]; setp.ne.u32 q, r, 3; @q bra spin;"
     "set: st.volatile.shared.u32 [flag], 3;",
     3},
};

static const char *run(const char *code, uint64_t *answer) {
    static char ptx[PTX_SIZE];
    snprintf(
        ptx, sizeof ptx,
        ".entry example(.param .u64 results) {\n"
        ".reg .b32 a, r, lane; .reg .b64 d, out; .reg .b16 h; .reg .pred p, q;\n"
        "mov.u32 lane, %%laneid; ld.param.u64 out, [results]; mad.wide.u32 out, lane, 8, out;\n"
        "mov.u32 r, 0; mov.u64 d, 0;\n%s\nmad.wide.u32 d, r, 1, d; st.u64 [out], d; }",
        code);
    static emu_module module = {.ptx = ptx};
    static emu_kernel kernel = {.module = &module, .name = "example"};
    emu_load_kernel(&kernel);
    uint64_t *results = emu_allocate(EMU_LANES * sizeof *results, false);
    const char *report = emu_run(&(emu_launch){.kernel = &kernel,
                                               .grid = {1, 1, 1},
                                               .block = {EMU_LANES, 1, 1},
                                               .cluster = {1, 1, 1},
                                               .parameters = (uint8_t *)&results});
    *answer = results[LANE];
    return report;
}

START_TEST(instructions_give_their_known_answers) {
    uint64_t answer = 0;
    const char *report = run(EXAMPLES[_i].code, &answer);
    ck_assert_msg(!report, "%s", report);
    ck_assert_msg(answer == EXAMPLES[_i].answer, "%s gives %#jx", EXAMPLES[_i].code,
                  (uintmax_t)answer);
}
END_TEST

START_TEST(an_unknown_modifier_is_not_ignored) {
    uint64_t answer = 0;
    const char *report = run("setp.eq.u32 p, 0, 0; @p prmt.b32.f4e r, 1, 2, 3;", &answer);
    ck_assert(report && strstr(report, "does not know the instruction prmt.b32.f4e,"));
}
END_TEST

START_TEST(rounding_agrees_with_the_harness) {
    static const struct {
        emu_type own;
        wg_dtype theirs;
    } TYPES[] = {{EMU_F16, WG_FP16}, {EMU_BF16, WG_BF16}, {EMU_E4M3, WG_FP8}};
    for (uint64_t i = 0; i < DRAWS; i++) {
        /* Half of them end in zeros, to meet ties. Exponents run from -31 to 32. */
        const uint32_t bits = (uint32_t)wg_hash(1, i) & (i % 2 ? 0x9fffffff : 0x9ffff000);
        const float value = emu_float(bits + (96U << 23));
        const size_t which = i % WG_COUNT(TYPES);
        const emu_type type = TYPES[which].own;
        uint16_t stored = 0;
        wg_store(TYPES[which].theirs, &stored, 0, (double)value);
        const uint32_t quick = type == EMU_F16 ? emu_to_f16(value) : emu_to_bf16(value);
        if (emu_bits_of(type, (double)value, EMU_NEAREST, type == EMU_E4M3) != stored ||
            (type != EMU_E4M3 && quick != stored) ||
            emu_value_of(type, stored) != wg_load(TYPES[which].theirs, &stored, 0)) {
            ck_abort_msg("%a as %s", (double)value, emu_formats[type].name);
        }
    }
}
END_TEST

TCase *wg_instruction_tests(void) {
    TCase *tests = tcase_create("instructions");
    tcase_add_loop_test(tests, instructions_give_their_known_answers, 0, (int)WG_COUNT(EXAMPLES));
    tcase_add_test(tests, an_unknown_modifier_is_not_ignored);
    tcase_add_test(tests, rounding_agrees_with_the_harness);
    return tests;
}
