#include "harness/cli/help.h"

#include "harness/plan/cases.h"
#include "harness/run/rows.h"

#include <string.h>

enum { TERM_WIDTH = 26, LINE_WIDTH = 100, ENTRY_SIZE = 1024 };

/* A term, and beside it a text that wraps at its spaces. */
static void print_entry(FILE *stream, const char *term, const char *text) {
    int indent = fprintf(stream, "  %-*s", TERM_WIDTH, term);
    size_t column = (size_t)indent;
    wg_span rest = wg_span_of(text);
    for (wg_span word; wg_next_item(&rest, ' ', &word);) {
        if (column + 1 + word.length > LINE_WIDTH) {
            fprintf(stream, "\n%*s", indent, "");
            column = (size_t)indent;
        }
        fprintf(stream, " %.*s", (int)word.length, word.start);
        column += 1 + word.length;
    }
    fputc('\n', stream);
}

static void print_flag(FILE *stream, const char *name, const char *value, const char *text) {
    char spelling[WG_NAME_SIZE];
    char term[WG_TEXT_SIZE];
    snprintf(term, sizeof term, "--%s %s", wg_flag_spelling(name, spelling), value ? value : "");
    print_entry(stream, term, text);
}

static void print_axis(FILE *stream, const wg_axis *axis) {
    char text[ENTRY_SIZE] = "";
    char buffer[WG_NAME_SIZE];
    wg_append(text, sizeof text, "%s", axis->help ? axis->help : axis->name);
    if (axis->choices) {
        wg_append(text, sizeof text, ": ");
        wg_append_words(text, sizeof text, axis->choices);
    }
    wg_append(text, sizeof text, " (default %s%s)", axis->follows ? "--" : "",
              axis->follows ? wg_flag_spelling(axis->follows, buffer)
                            : wg_value_text(axis, axis->initial, buffer));
    print_flag(stream, axis->name, axis->choices ? "NAME" : "N", text);
}

/* Prints an axis's shorthand if this is the last axis that it sets. */
static void print_shorthand(FILE *stream, const wg_family *family, size_t axis) {
    const char *shorthand = family->axes[axis].shorthand;
    wg_axis_set axes = shorthand ? wg_shorthand_axes(family, wg_span_of(shorthand)) : 0;
    if (axes >> axis != 1) {
        return;
    }
    char text[ENTRY_SIZE] = "";
    for (size_t i = 0; i <= axis; i++) {
        char spelling[WG_NAME_SIZE];
        if (axes & wg_axis_bit(i)) {
            wg_append(text, sizeof text, "%s --%s", text[0] ? " and" : "sets",
                      wg_flag_spelling(family->axes[i].name, spelling));
        }
    }
    print_flag(stream, shorthand, "N", text);
}

static void print_variant(FILE *stream, const wg_variant *variant) {
    char text[ENTRY_SIZE] = "";
    const char *as_default = variant->remedies ? ", default where it applies" : ", default";
    wg_append(text, sizeof text, "%s (%s%s%s)", variant->summary ? variant->summary : variant->name,
              wg_origin_names[variant->origin], variant->is_default ? as_default : "",
              variant->is_baseline ? ", baseline" : "");
    if (variant->absent) {
        wg_append(text, sizeof text, "; absent: %s", variant->absent);
    }
    print_entry(stream, variant->name, text);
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
    print_entry(stream, name, suites ? text : "in no suite");
}

static void print_examples(FILE *stream, const char *examples) {
    fputs("\nExamples\n", stream);
    wg_span rest = wg_span_of(examples);
    for (wg_span line; wg_next_item(&rest, '\n', &line);) {
        line = wg_trim(line);
        if (line.length > 0) {
            fprintf(stream, "  %.*s\n", (int)line.length, line.start);
        }
    }
}

void wg_print_family_help(FILE *stream, const wg_program *program, const char *program_name) {
    const wg_family *family = program->family;
    fprintf(stream, "Usage: %s [--AXIS VALUES]... [FLAG]...\n%s\n", program_name,
            family->summary ? family->summary : family->name);
    fprintf(stream,
            "\nAxes take 4096, 1,4,16, 24:48, 64:512:32 or 1K:1G:x2 (K is 1024). Several give "
            "their product,\nof at most %d cases. With no axis and no file, a suite runs.\n",
            WG_MAX_CASES);
    for (size_t axis = 0; axis < family->axis_count; axis++) {
        print_axis(stream, &family->axes[axis]);
        print_shorthand(stream, family, axis);
    }
    fputs("\nFlags\n", stream);
    for (const wg_flag_info *flag = wg_flag_table; flag < wg_flag_table + WG_FLAG_COUNT; flag++) {
        print_flag(stream, flag->name, flag->value, flag->help);
    }
    fputs("\nVariants\n", stream);
    for (size_t i = 0; i < family->variant_count; i++) {
        print_variant(stream, family->variants[i]);
    }
    fputs(program->sweep_count > 0 ? "\nSweeps\n" : "", stream);
    for (size_t i = 0; i < program->sweep_count; i++) {
        print_sweep(stream, program, i);
    }
    if (program->examples) {
        print_examples(stream, program->examples);
    }
    fputs("\nExit status: 0 fine; 1 a wrong or failed row, or nothing measured; 2 bad usage or "
          "input;\n3 no usable GPU.\n",
          stream);
}
