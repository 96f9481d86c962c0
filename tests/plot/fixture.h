/* Small made-up runs, and warpgauge-plot as a user would start it. */
#ifndef WG_TEST_PLOT_FIXTURE_H
#define WG_TEST_PLOT_FIXTURE_H

#include <check.h>
#include <string.h>

#include "bench/tools/plot/files.h"

#define WG_TEST_ENVIRONMENT                                                                        \
    "key,value\ndevice,Test Card\ndevice_kind,gpu\ndate,2001-02-03T04:05:06Z\n"                    \
    "pin_gbps,1000\nl2_bytes,4194304\npeak_tflops_bf16,500\n"

#define WG_ASSERT_HAS(text, part)                                                                  \
    ck_assert_msg(strstr(text, part), "no '%s' in: %.1500s", part, text)
#define WG_ASSERT_LACKS(text, part) ck_assert_msg(!strstr(text, part), "'%s' is there", part)

/* Each test of the case then runs in an empty folder of its own. */
TCase *wg_case_in_sandbox(const char *name);
/* A path in the repository. */
wg_path wg_source_path(const char *relative);

/* Writes FOLDER/NAME, and makes the folder if need be. */
void wg_put_file(const char *folder, const char *name, const char *text);
/* The text lasts until the next call. */
const char *wg_file_text(const char *path);
size_t wg_count_entries(const char *folder);

typedef struct {
    int status;
    char out[8192], errors[8192];
} wg_plot_outcome;

wg_plot_outcome wg_start_program(const char *name, const char *const *arguments);
#define WG_PLOT(...) wg_start_program("warpgauge-plot", (const char *const[]){__VA_ARGS__, NULL})

TCase *wg_plot_text_tests(void);
TCase *wg_plot_point_tests(void);
TCase *wg_plot_summary_tests(void);
TCase *wg_plot_command_tests(void);
TCase *wg_plot_drawing_tests(void);

#endif
