/* The command line of warpgauge-compare. */
#ifndef WG_COMPARE_REQUEST_H
#define WG_COMPARE_REQUEST_H

#include "bench/tools/compare/findings.h"

typedef enum {
    WG_COMPARE_TABLE,
    WG_COMPARE_MARKDOWN,
    WG_COMPARE_JSON,
    WG_COMPARE_JUNIT
} wg_compare_format;

typedef struct {
    const char *old_path, *new_path;
    const char *folder; /* of many runs, in place of those two */
    const char *noise;  /* a folder of repeats, or NULL */
    const char *out, *scripts;
    double threshold_pct, spread_pct;
    wg_compare_format format;
    bool is_history; /* or else the folder is a fleet */
    bool lists_all, across_cards, across_modes;
} wg_compare_request;

/* Returns false if the program should exit with `status`: after --help, or bad usage. */
bool wg_read_compare_request(int argc, char **argv, wg_compare_request *request, wg_exit *status);

/* Both print their findings, and return the exit code: WG_EXIT_USAGE if memory ran out. */
wg_exit wg_report_history(const wg_compare_request *request, const wg_row_matrix *matrix);
wg_exit wg_report_fleet(const wg_compare_request *request, const wg_row_matrix *matrix);

#endif
