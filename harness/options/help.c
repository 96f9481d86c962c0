#include "harness/options/help.h"

#include <string.h>

enum { TERM_WIDTH = 28, LINE_WIDTH = 100 };

/* Continues a line that is at `column`, and starts each further one at `indent`. */
static void print_wrapped(FILE *stream, int column, int indent, const char *text) {
    wg_span rest = wg_span_of(text);
    for (wg_span word; wg_next_word(&rest, " ", &word);) {
        if (column + 1 + (int)word.length > LINE_WIDTH) {
            fprintf(stream, "\n%*s", indent, "");
            column = indent;
        }
        column += fprintf(stream, "%s%.*s", column > 0 ? " " : "", (int)word.length, word.start);
    }
    fputc('\n', stream);
}

void wg_print_help_entry(FILE *stream, const char *term, const char *text) {
    const int column = fprintf(stream, "  %-*s ", TERM_WIDTH - 1, term);
    print_wrapped(stream, column, 2 + TERM_WIDTH, text);
}

static void print_flag(FILE *stream, const wg_flag *flag) {
    char term[WG_TEXT_SIZE];
    char text[WG_HELP_ENTRY_SIZE] = "";
    snprintf(term, sizeof term, "--%s %s", flag->name, flag->value_name ? flag->value_name : "");
    wg_append(text, sizeof text, "%s", flag->help);
    if (flag->choices && flag->value_name && !strchr(flag->value_name, '|')) {
        wg_append(text, sizeof text, ": ");
        wg_append_words(text, sizeof text, flag->choices);
    }
    wg_print_help_entry(stream, term, text);
}

static void print_usage(FILE *stream, const wg_command *command) {
    const char *label = "Usage:";
    wg_span rest = wg_span_of(command->usage);
    for (wg_span line; wg_next_line(&rest, &line); label = "") {
        fprintf(stream, "%-6s %s %.*s\n", label, command->name, (int)line.length, line.start);
    }
    rest = wg_span_of(command->summary);
    for (wg_span line; wg_next_line(&rest, &line);) {
        char paragraph[WG_HELP_ENTRY_SIZE];
        snprintf(paragraph, sizeof paragraph, "%.*s", (int)line.length, line.start);
        fputc('\n', stream);
        print_wrapped(stream, 0, 0, paragraph);
    }
}

static void print_examples(FILE *stream, const char *examples) {
    fputs("\nExamples\n", stream);
    wg_span rest = wg_span_of(examples);
    for (wg_span line; wg_next_line(&rest, &line);) {
        line = wg_trim(line);
        if (line.length > 0) {
            fprintf(stream, "  %.*s\n", (int)line.length, line.start);
        }
    }
}

void wg_print_help(FILE *stream, const wg_command *command, wg_flag *const *flags, size_t count) {
    print_usage(stream, command);
    for (size_t i = 0; i < count; i++) {
        if (flags[i]->section || i == 0) {
            fprintf(stream, "\n%s\n", flags[i]->section ? flags[i]->section : "Flags");
        }
        if (!flags[i]->refusal) {
            print_flag(stream, flags[i]);
        }
    }
    if (command->print_sections) {
        command->print_sections(stream, command->context);
    }
    if (command->notes) {
        fputc('\n', stream);
        print_wrapped(stream, 0, 0, command->notes);
    }
    if (command->examples) {
        print_examples(stream, command->examples);
    }
    if (command->exit_status) {
        fputc('\n', stream);
        print_wrapped(stream, fprintf(stream, "Exit status:"), 0, command->exit_status);
    }
}
