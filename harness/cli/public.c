/* The mains of warpgauge.h. */
#include "harness/cli/main.h"

int wg_main(const wg_program *program, int argc, char **argv) {
    return wg_benchmark_main(&(wg_benchmark){.program = program}, argc, argv);
}

int wg_main_with(const wg_program *program, const wg_variant *variants, size_t count, int argc,
                 char **argv) {
    const wg_variant *table[WG_MAX_VARIANTS];
    wg_family family = *program->family;
    const size_t built_in = family.variant_count;
    family.variant_count += count; /* too many are refused before the table is read */
    for (size_t i = 0; i < family.variant_count && i < WG_MAX_VARIANTS; i++) {
        table[i] = i < built_in ? family.variants[i] : &variants[i - built_in];
    }
    family.variants = table;
    wg_program widened = *program;
    widened.family = &family;
    return wg_benchmark_main(&(wg_benchmark){&widened, .added_variants = count}, argc, argv);
}
