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

static wg_exit consult(const wg_consultation *request, const wg_folder_entry *folder) {
    static wg_checks checks;
    wg_reason why = {"out of memory"};
    if (request->burn_s > 0) {
        fprintf(stderr, PROGRAM ": the checks come first, and then a burn of %g s\n",
                request->burn_s);
    }
    wg_facts *facts = wg_gather_facts(request, wg_regimen_for(request->suite));
    if (!facts) {
        return fail(WG_EXIT_FAILED, &why);
    }
    wg_judge(facts, request, &checks);
    wg_print_checks(stdout, &checks, request->format);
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
    wg_consultation request;
    wg_reason why;
    wg_exit status;
    if (!wg_read_consultation(argc, argv, &request, &status)) {
        return (int)status;
    }
    const wg_folder_entry folder = {.path = request.folder,
                                    .family = "doctor",
                                    .program_name = PROGRAM,
                                    .arguments = argv + 1,
                                    .argument_count = count};
    if (folder.path && !wg_folder_check(&folder, &why)) {
        return (int)fail_in_folder(&folder, &why);
    }
    wg_catch_signals();
    status = consult(&request, &folder);
    wg_release_signals();
    return (int)status;
}
