/* The doctor's command line. */
#ifndef WG_DOCTOR_OPTIONS_H
#define WG_DOCTOR_OPTIONS_H

#include "harness/plan/options.h"

enum { WG_EVERY_CARD = -1 };

/* What was paid for. Zeros ask for nothing. */
typedef struct {
    int64_t count;
    char model[WG_NAME_SIZE];
    int64_t memory_gib; /* as on the price list */
    int64_t generation, width, nvlinks;
} wg_expectations;

typedef struct {
    int device;     /* a CUDA index, or WG_EVERY_CARD */
    unsigned suite; /* WG_QUICK, WG_STANDARD or WG_FULL */
    uint64_t seed;
    double timeout_s; /* for any one step */
    double burn_s;
    wg_expectations expect;
    wg_format format;
    const char *folder; /* may be NULL */
    bool is_strict;
} wg_doctor_options;

/* Returns false if the program should exit with `status`: after --help, or bad usage. */
bool wg_parse_doctor_options(int argc, char **argv, wg_doctor_options *options, wg_exit *status);

/* Such as "count=8,model=H100,memory=80G,link=5x16". */
bool wg_parse_expectations(const char *text, wg_expectations *expect, wg_reason *why);

#endif
