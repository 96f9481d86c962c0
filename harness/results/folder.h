/* A run folder: each family's FAMILY.csv and FAMILY.settings, environment.csv and commands.txt. */
#ifndef WG_FOLDER_H
#define WG_FOLDER_H

#include "harness/base/text.h"
#include "harness/base/words.h"
#include "harness/results/environment.h"

typedef struct {
    const char *path;
    const char *family;
    const char *program_name;
    char *const *arguments; /* those after the program's name */
    size_t argument_count;
    /* For a family that writes its rows as it goes; else 0 and NULL. */
    size_t rows; /* in FAMILY.csv once it is whole */
    const wg_environment *settings;
} wg_folder_entry;

/* Refuses if the family's results are there already. It changes nothing, and needs no device. */
bool wg_folder_check(const wg_folder_entry *entry, wg_reason *why);

/* Creates the folder if need be, records the run in it, and returns its new, empty FAMILY.csv.
 * Returns NULL if the folder is another device's or cannot be written. */
FILE *wg_folder_join(const wg_folder_entry *entry, const wg_environment *run, wg_reason *why);

/* Opens FAMILY.csv to be read and continued, unless another process is writing it. `*results` is
 * NULL where there is no such file. */
bool wg_folder_reopen(const wg_folder_entry *entry, FILE **results, wg_reason *why);
/* As wg_folder_join, for reopened results, of which the first `kept_bytes` stay. */
bool wg_folder_rejoin(const wg_folder_entry *entry, const wg_environment *run, FILE *results,
                      size_t kept_bytes, wg_reason *why);
/* Joining records the family as unfinished, until this is called. */
bool wg_folder_finish(const wg_folder_entry *entry, wg_reason *why);

/* Each leaves `record` empty if its file is absent. */
bool wg_folder_load_settings(const wg_folder_entry *entry, wg_environment *record, wg_reason *why);
bool wg_folder_load_environment(const wg_folder_entry *entry, wg_environment *record,
                                wg_reason *why);

/* For any other file of the folder. An absent one reads as empty. */
bool wg_folder_has(const wg_folder_entry *entry, const char *name);
bool wg_folder_read(const wg_folder_entry *entry, const char *name, wg_text *text, wg_reason *why);
bool wg_folder_replace(const wg_folder_entry *entry, const char *name, wg_span text,
                       wg_reason *why);
bool wg_folder_append(const wg_folder_entry *entry, const char *name, wg_span text, wg_reason *why);

#endif
