#include "harness/cli/help.h"

#include "harness/options/help.h"
#include "harness/run/rows.h"

#include <string.h>

static void print_variant(FILE *stream, const wg_variant *variant) {
    char text[WG_HELP_ENTRY_SIZE] = "";
    const char *as_default = variant->remedies ? ", default where it applies" : ", default";
    wg_append(text, sizeof text, "%s (%s%s%s)", variant->summary ? variant->summary : variant->name,
              wg_origin_names[variant->origin], variant->is_default ? as_default : "",
              variant->is_baseline ? ", baseline" : "");
    if (variant->absent) {
        wg_append(text, sizeof text, "; absent: %s", variant->absent);
    }
    wg_print_help_entry(stream, variant->name, text);
}

/* Prints the suites that hold a sweep's name, if this is the first sweep of that name. */
static void print_sweep(FILE *stream, const wg_program *program, size_t index) {
    const char *name = program->sweeps[index].name;
    unsigned suites = 0;
    for (size_t i = 0; i < program->sweep_count; i++) {
        if (strcmp(program->sweeps[i].name, name) == 0) {
            if (i < index) {
                return;
            }
            suites |= program->sweeps[i].suites;
        }
    }
    char text[WG_TEXT_SIZE];
    snprintf(text, sizeof text, "in%s%s%s%s", suites & WG_QUICK ? " quick," : "",
             suites & WG_STANDARD ? " standard," : "", suites & WG_FULL ? " full," : "",
             suites & WG_ON_HOST ? " any suite with --device cpu," : "");
    text[strlen(text) - 1] = '\0';
    wg_print_help_entry(stream, name, suites ? text : "in no suite");
}

void wg_print_variants_and_sweeps(FILE *stream, const void *context) {
    const wg_program *program = context;
    const wg_family *family = program->family;
    fputs("\nVariants\n", stream);
    for (size_t i = 0; i < family->variant_count; i++) {
        print_variant(stream, family->variants[i]);
    }
    fputs(program->sweep_count > 0 ? "\nSweeps\n" : "", stream);
    for (size_t i = 0; i < program->sweep_count; i++) {
        print_sweep(stream, program, i);
    }
}
