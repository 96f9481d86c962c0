/* A measuring executable's main, in two steps, between which a program may act on its own flags.
 * wg_main is both, for a benchmark that has only a wg_program. */
#ifndef WG_CLI_MAIN_H
#define WG_CLI_MAIN_H

#include "harness/plan/job_list.h"

/* Returns false if the program should exit with `status`: after --help, or bad usage. */
bool wg_parse_options(const wg_benchmark *benchmark, int argc, char **argv, wg_options *options,
                      wg_exit *status);

/* Lists or measures the cases, and explains any failure on standard error. */
wg_exit wg_run_benchmark(const wg_benchmark *benchmark, const wg_options *options);

int wg_benchmark_main(const wg_benchmark *benchmark, int argc, char **argv);

#endif
