#include "bench/doctor/command.h"

#include "bench/doctor/gather.h"
#include "bench/doctor/output.h"
#include "harness/run/signals.h"

#define PROGRAM "warpgauge-doctor"

static wg_exit fail(wg_exit status, const wg_reason *why) {
    return wg_complain(PROGRAM, status, why->text);
}

static wg_exit fail_in_folder(const wg_folder_entry *folder, wg_reason *why) {
    wg_blame_flag("out", folder->path, why);
    return fail(WG_EXIT_USAGE, why);
}

static wg_exit run_doctor(const wg_doctor_options *options, const wg_folder_entry *folder) {
    static wg_checks checks;
    wg_reason why = {"out of memory"};
    if (options->burn_s > 0) {
        fprintf(stderr, PROGRAM ": the checks come first, and then a burn of %g s\n",
                options->burn_s);
    }
    wg_facts *facts = wg_gather_facts(options, wg_test_plan_for(options->suite));
    if (!facts) {
        return fail(WG_EXIT_FAILED, &why);
    }
    wg_run_checks(facts, options, &checks);
    wg_print_checks(stdout, &checks, options->format);
    wg_exit status = wg_finish_output(PROGRAM, checks.status);
    const bool has_diagnosis = wg_first_usable(facts) || checks.status == WG_EXIT_NO_GPU;
    if (folder->path && has_diagnosis && !wg_save_checks(folder, facts, &checks, &why)) {
        status = fail_in_folder(folder, &why);
    }
    wg_free_facts(facts);
    return status;
}

int wg_doctor_main(int argc, char **argv) {
    const size_t count = argc > 0 ? (size_t)argc - 1 : 0;
    wg_doctor_options options;
    wg_reason why;
    wg_exit status;
    if (!wg_parse_doctor_options(argc, argv, &options, &status)) {
        return (int)status;
    }
    const wg_folder_entry folder = {.path = options.folder,
                                    .family = "doctor",
                                    .program_name = PROGRAM,
                                    .arguments = argv + 1,
                                    .argument_count = count};
    if (folder.path && !wg_folder_check(&folder, &why)) {
        return (int)fail_in_folder(&folder, &why);
    }
    wg_catch_signals();
    status = run_doctor(&options, &folder);
    wg_release_signals();
    return (int)status;
}
