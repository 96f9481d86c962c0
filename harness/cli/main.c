/* wg_main: from a command line to a job list, and from there to a list or a run. */
#include "harness/cli/family.h"
#include "harness/cli/help.h"
#include "harness/plan/flags.h"
#include "harness/run/display.h"
#include "harness/run/method.h"
#include "harness/run/rows.h"
#include "harness/run/run.h"
#include "harness/run/signals.h"
#include "version.h"

typedef struct {
    const wg_program *program;
    const char *name;
    char *const *arguments;
    size_t argument_count;
    wg_flags flags;
    wg_options options;
} command;

static wg_exit fail(const command *line, wg_exit status, const wg_reason *why) {
    fprintf(stderr, "%s: %s\n", line->name, why->text);
    return status;
}

static wg_exit finish_printing(const command *line) {
    wg_reason why;
    return wg_flush(stdout, "to standard output", &why) ? WG_EXIT_OK
                                                        : fail(line, WG_EXIT_FAILED, &why);
}

static void write_cases(const wg_job_list *job_list, wg_notation notation) {
    wg_named_row named;
    wg_case_row(job_list->family, job_list->parts, 0, &named);
    wg_writer writer = wg_writer_begin(stdout, notation, &named.row);
    for (size_t part = 0; part < job_list->part_count; part++) {
        for (size_t i = 0; i < job_list->parts[part].cases.count; i++) {
            wg_case_row(job_list->family, &job_list->parts[part], i, &named);
            wg_writer_add(&writer, &named.row);
        }
    }
    wg_writer_end(&writer);
}

static wg_exit list(const command *line, const wg_job_list *job_list) {
    if (line->options.format == WG_FORMAT_TABLE) {
        wg_display_cases(stdout, job_list);
    } else {
        write_cases(job_list, line->options.format == WG_FORMAT_CSV ? WG_AS_CSV : WG_AS_JSON);
    }
    return finish_printing(line);
}

static wg_exit measure(const command *line, const wg_job_list *job_list) {
    wg_folder_entry folder = {.path = line->flags.common[WG_FLAG_OUT],
                              .family = job_list->family->name,
                              .program_name = line->name,
                              .arguments = line->arguments,
                              .argument_count = line->argument_count};
    if (job_list->method && job_list->method->typed) {
        folder.arguments = job_list->method->typed;
        folder.argument_count = job_list->method->typed_count;
    }
    wg_catch_signals();
    wg_exit status = wg_run(&(wg_run_request){.job_list = job_list,
                                              .options = &line->options,
                                              .program_name = line->name,
                                              .folder = folder.path ? &folder : NULL,
                                              .resumes = line->flags.common[WG_FLAG_RESUME],
                                              .verbose = line->flags.common[WG_FLAG_VERBOSE]});
    wg_release_signals();
    return status;
}

static void report_on_shapes(const command *line, const wg_job_list *job_list) {
    if (job_list->shapes.table) {
        wg_print_notes(stderr, line->name, wg_table_source(job_list->shapes.table),
                       &job_list->shapes.notes);
    }
    for (size_t axis = 0; axis < job_list->family->axis_count; axis++) {
        if (job_list->overridden & wg_axis_bit(axis)) {
            fprintf(stderr, "%s: warning: the shapes file sets %s, so its flag is ignored\n",
                    line->name, job_list->family->axes[axis].name);
        }
    }
}

static wg_exit carry_out(const command *line) {
    wg_reason why;
    wg_job_list job_list;
    wg_exit status = WG_EXIT_USAGE;
    if (wg_make_job_list(line->program, &line->flags, &line->options, &job_list, &why) &&
        wg_apply_method(&job_list, &line->flags, &why)) {
        report_on_shapes(line, &job_list);
        status =
            line->flags.common[WG_FLAG_LIST] ? list(line, &job_list) : measure(line, &job_list);
    } else {
        fail(line, status, &why);
    }
    wg_job_list_free(&job_list);
    return status;
}

static bool read_command(command *line, wg_reason *why) {
    const wg_family *family = line->program->family;
    if (!wg_check_family(family, why) ||
        !wg_scan_flags(family, line->argument_count, line->arguments, &line->flags, why) ||
        !wg_read_options(&line->flags, &line->options, why)) {
        return false;
    }
    if (line->flags.common[WG_FLAG_RESUME] && !line->flags.common[WG_FLAG_OUT]) {
        return wg_refuse(why, "--resume needs --out, the folder of the run to finish");
    }
    return !line->flags.common[WG_FLAG_LIST] || !line->flags.common[WG_FLAG_OUT] ||
           wg_refuse(why, "--list measures nothing, so it cannot go with --out");
}

static int run_command(const wg_program *program, size_t added, int argc, char **argv) {
    const char *path = argc > 0 ? argv[0] : program->family->name;
    command line = {.program = program,
                    .name = wg_program_name(path),
                    .arguments = argc > 0 ? argv + 1 : argv,
                    .argument_count = argc > 0 ? (size_t)argc - 1 : 0};
    wg_reason why;
    if (!read_command(&line, &why)) {
        return (int)fail(&line, WG_EXIT_USAGE, &why);
    }
    line.options.added_variants = added;
    if (line.flags.common[WG_FLAG_HELP]) {
        wg_print_family_help(stdout, program, line.name);
    } else if (line.flags.common[WG_FLAG_VERSION]) {
        printf("%s %s (commit %s)\n", line.name, WG_VERSION, WG_COMMIT);
    } else {
        return (int)carry_out(&line);
    }
    return (int)finish_printing(&line);
}

int wg_main(const wg_program *program, int argc, char **argv) {
    return run_command(program, 0, argc, argv);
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
    return run_command(&widened, count, argc, argv);
}
