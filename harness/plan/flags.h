/* Sorts the words of a command line by flag, without yet reading their values. */
#ifndef WG_FLAGS_H
#define WG_FLAGS_H

#include "harness/options/flags.h"

typedef enum {
    WG_FLAG_SHAPES,
    WG_FLAG_SUITE,
    WG_FLAG_SWEEP,
    WG_FLAG_LIST,
    WG_FLAG_VARIANT,
    WG_FLAG_CONFIG,
    WG_FLAG_TUNE,
    WG_FLAG_DEVICE,
    WG_FLAG_CACHE,
    WG_FLAG_MODE,
    WG_FLAG_DATA,
    WG_FLAG_WARMUP,
    WG_FLAG_ITERATIONS,
    WG_FLAG_SEED,
    WG_FLAG_TIMEOUT,
    WG_FLAG_FORMAT,
    WG_FLAG_OUT,
    WG_FLAG_RESUME,
    WG_FLAG_PROFILE,
    WG_FLAG_VERBOSE,
    WG_FLAG_HELP,
    WG_FLAG_VERSION,
    WG_FLAG_COUNT
} wg_common_flag;

typedef struct {
    const char *name;
    const char *value; /* how help shows it; NULL for a flag that takes none */
    const char *help;
    bool in_sweeps; /* a built-in sweep may set it */
} wg_flag_info;

extern const wg_flag_info wg_flag_table[WG_FLAG_COUNT];

/* The text given for each flag: NULL if it is absent, and "" for one that takes no value. */
typedef struct {
    const char *common[WG_FLAG_COUNT];
    const char *axis[WG_MAX_AXES];
    const char *shorthand[WG_MAX_AXES]; /* kept under the first axis that names it */
} wg_flags;

/* `flags` points into `words`. */
bool wg_scan_flags(const wg_family *family, size_t count, char *const *words, wg_flags *flags,
                   wg_reason *why);
/* The same for flags in one string, which is cut up at its spaces. */
bool wg_scan_flag_line(const wg_family *family, char *line, wg_flags *flags, wg_reason *why);

/* What messages call a program that was started as `path`. */
const char *wg_program_name(const char *path);

#endif
