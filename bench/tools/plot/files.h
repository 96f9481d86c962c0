/* Paths, folders and files, with failures that name them. */
#ifndef WG_PLOT_FILES_H
#define WG_PLOT_FILES_H

#include <limits.h>
#include <stdio.h>

#include "warpgauge.h"

typedef struct {
    char text[PATH_MAX];
} wg_path;

bool wg_format_path(wg_path *path, wg_reason *why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* "b" of "a/b" and of "a/b/". */
wg_path wg_last_name(const char *path);

/* With its parents; it may exist already. */
bool wg_ensure_folder(const char *folder, wg_reason *why);

/* A new, private folder under $TMPDIR, which is to hold no folders. */
bool wg_make_scratch(wg_path *folder, wg_reason *why);
void wg_remove_scratch(const wg_path *folder);

/* NULL on failure. */
FILE *wg_begin_file(const wg_path *path, wg_reason *why);
/* Closes the file, and fails if any write to it did. */
bool wg_end_file(FILE *file, const wg_path *path, wg_reason *why);

/* Within one file system. */
bool wg_move_file(const wg_path *from, const wg_path *to, wg_reason *why);
/* What was at `to` stays there unless the whole copy succeeds. */
bool wg_replace_file(const wg_path *from, const wg_path *to, wg_reason *why);

#endif
