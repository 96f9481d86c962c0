/* Runs wg_main as a shell would run an executable: in a process group of its own, with its
 * standard streams in files. The test's working directory must be a scratch folder. */
#ifndef WG_TEST_INVOKE_H
#define WG_TEST_INVOKE_H

#include "harness/plan/job_list.h"

#include <check.h>
#include <string.h>
#include <sys/types.h>

/* A test case whose tests each start in a new, empty folder. */
TCase *wg_scratch_tests(const char *name);

/* Reads a whole file, which must exist. The text lasts until the test ends. */
const char *wg_read_file(const char *path);
/* Waits until a file holds `part`, and returns its text from there. */
const char *wg_await_text(const char *path, const char *part);
void wg_write_file(const char *path, const char *text);
/* Parses CSV, which must be well formed. The table lasts until the test ends. */
const wg_table *wg_expect_table(const char *text);

#define wg_expect_within(text, part)                                                               \
    ck_assert_msg(strstr((text), (part)), "'%s' is not in '%.2000s'", (part), (text))

typedef struct {
    int status; /* the exit status, or minus the signal that killed it */
    const char *out, *err;
} wg_process_result;

/* `flags` is split at its spaces. Standard input is the file "stdin", if there is one. Standard
 * output goes to the descriptor `out`, or to the file "stdout" if that is negative; standard error
 * goes to the file "stderr". */
pid_t wg_launch(const wg_program *program, const char *flags, int out);
/* The same for a program that has a main of its own. */
pid_t wg_launch_main(int (*entry)(int argc, char **argv), const char *flags);
wg_process_result wg_await(pid_t pid);
wg_process_result wg_invoke(const wg_program *program, const char *flags);

/* The job list of a command line, which must be valid. Free it before the next call. */
wg_job_list wg_plan_jobs(const wg_program *program, const char *flags);

#endif
