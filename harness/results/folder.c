#include "harness/results/folder.h"

#include "harness/table/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = PATH_MAX + WG_TEXT_SIZE };

static const char *path_of(const wg_folder_entry *entry, const char *stem, const char *extension,
                           char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%.*s/%s%s", PATH_MAX, entry->path, stem, extension);
    return path;
}

static bool refuse_results(const wg_folder_entry *entry, wg_reason *why) {
    if (errno == EEXIST) {
        return wg_refuse(
            why, "%s.csv is there already; choose another folder, or finish it with --resume",
            entry->family);
    }
    return wg_refuse(why, "cannot create %s.csv: %s", entry->family, strerror(errno));
}

bool wg_folder_check(const wg_folder_entry *entry, wg_reason *why) {
    char path[PATH_SIZE];
    struct stat status;
    if (lstat(path_of(entry, entry->family, ".csv", path), &status) == 0) {
        errno = EEXIST;
    }
    return errno == ENOENT || refuse_results(entry, why);
}

/* As mkdir -p; returns the folder, open, or -1. */
static int make_folder(const char *folder, wg_reason *why) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%.*s/", PATH_MAX, folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST) {
            wg_refuse(why, "cannot create the folder: %s", strerror(errno));
            return -1;
        }
        *slash = '/';
    }
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) {
        wg_refuse(why, "cannot open the folder: %s", strerror(errno));
    }
    return descriptor;
}

bool wg_folder_has(const wg_folder_entry *entry, const char *name) {
    char path[PATH_SIZE];
    struct stat status;
    return lstat(path_of(entry, name, "", path), &status) == 0;
}

bool wg_folder_read(const wg_folder_entry *entry, const char *name, wg_text *text, wg_reason *why) {
    char path[PATH_SIZE];
    struct stat status;
    *text = (wg_text){0};
    const bool is_empty =
        stat(path_of(entry, name, "", path), &status) == 0 ? status.st_size == 0 : errno == ENOENT;
    return is_empty || wg_text_load(path, text, why);
}

static bool write_and_close(FILE *stream, const char *name, wg_span text, wg_reason *why) {
    if (!stream) {
        return wg_refuse(why, "cannot write %s: %s", name, strerror(errno));
    }
    fwrite(text.start, 1, text.length, stream);
    return wg_close(stream, name, why);
}

bool wg_folder_append(const wg_folder_entry *entry, const char *name, wg_span text,
                      wg_reason *why) {
    char path[PATH_SIZE];
    return write_and_close(fopen(path_of(entry, name, "", path), "ae"), name, text, why);
}

/* Through a draft, so that neither a kill nor a full disk costs what the file held. */
bool wg_folder_replace(const wg_folder_entry *entry, const char *name, wg_span text,
                       wg_reason *why) {
    char draft[PATH_SIZE];
    char path[PATH_SIZE];
    const bool is_replaced =
        write_and_close(fopen(path_of(entry, name, ".new", draft), "we"), name, text, why) &&
        (rename(draft, path_of(entry, name, "", path)) == 0 ||
         wg_refuse(why, "cannot replace %s: %s", name, strerror(errno)));
    if (!is_replaced) {
        unlink(draft);
    }
    return is_replaced;
}

static bool save_environment(const wg_folder_entry *entry, const wg_environment *record,
                             wg_reason *why) {
    static const char name[] = "environment.csv";
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return wg_refuse(why, "no memory for %s", name);
    }
    wg_environment_write(record, stream);
    const bool is_saved =
        wg_close(stream, name, why) && wg_folder_replace(entry, name, (wg_span){text, size}, why);
    free(text);
    return is_saved;
}

static bool record_environment(const wg_folder_entry *entry, const wg_environment *run,
                               wg_reason *why) {
    char path[PATH_SIZE];
    wg_environment record = {0};
    bool is_new = access(path_of(entry, "environment", ".csv", path), F_OK) != 0;
    bool recorded = (is_new || wg_environment_load(path, &record, why)) &&
                    wg_environment_merge(&record, run, entry->family, why) &&
                    save_environment(entry, &record, why);
    wg_environment_free(&record);
    return recorded;
}

static void write_shell_word(FILE *stream, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789%+,-./:=@_";
    if (*word && word[strspn(word, plain)] == '\0') {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (; *word; word++) {
        if (*word == '\'') {
            fputs("'\\''", stream);
        } else {
            fputc(*word, stream);
        }
    }
    fputc('\'', stream);
}

static bool record_command(const wg_folder_entry *entry, wg_reason *why) {
    char path[PATH_SIZE];
    FILE *stream = fopen(path_of(entry, "commands", ".txt", path), "ae");
    if (!stream) {
        return wg_refuse(why, "cannot write commands.txt: %s", strerror(errno));
    }
    write_shell_word(stream, entry->program_name);
    for (size_t i = 0; i < entry->argument_count; i++) {
        fputc(' ', stream);
        write_shell_word(stream, entry->arguments[i]);
    }
    fputc('\n', stream);
    return wg_close(stream, "commands.txt", why);
}

/* False if another process has it. Unlike flock's, this lock does not live on in a worker. */
static bool claim(FILE *results) {
    return lockf(fileno(results), F_TLOCK, 0) == 0 || (errno != EAGAIN && errno != EACCES);
}

FILE *wg_folder_join(const wg_folder_entry *entry, const wg_environment *run, wg_reason *why) {
    int folder = make_folder(entry->path, why);
    if (folder < 0) {
        return NULL;
    }
    /* Families may start together. Where a file system has no locks, they go without. */
    flock(folder, LOCK_EX);
    char path[PATH_SIZE];
    FILE *results = fopen(path_of(entry, entry->family, ".csv", path), "wxe");
    if (!results) {
        refuse_results(entry, why);
    } else if (!claim(results)) {
        wg_refuse(why, "another process is writing %s.csv", entry->family);
        fclose(results);
        results = NULL;
    } else if (!record_environment(entry, run, why) || !record_command(entry, why)) {
        fclose(results);
        unlink(path);
        results = NULL;
    }
    close(folder);
    return results;
}

bool wg_folder_reopen(const wg_folder_entry *entry, FILE **results, wg_reason *why) {
    char path[PATH_SIZE];
    *results = fopen(path_of(entry, entry->family, ".csv", path), "r+e");
    if (!*results) {
        return errno == ENOENT ||
               wg_refuse(why, "cannot open %s.csv: %s", entry->family, strerror(errno));
    }
    return claim(*results) || wg_refuse(why, "another process is writing %s.csv", entry->family);
}

bool wg_folder_rejoin(const wg_folder_entry *entry, const wg_environment *run, FILE *results,
                      size_t kept_bytes, wg_reason *why) {
    int folder = make_folder(entry->path, why);
    if (folder < 0) {
        return false;
    }
    flock(folder, LOCK_EX);
    bool joined =
        record_environment(entry, run, why) && record_command(entry, why) &&
        ((ftruncate(fileno(results), (off_t)kept_bytes) == 0 && fseek(results, 0, SEEK_END) == 0) ||
         wg_refuse(why, "cannot continue %s.csv: %s", entry->family, strerror(errno)));
    close(folder);
    return joined;
}

bool wg_folder_load_environment(const wg_folder_entry *entry, wg_environment *record,
                                wg_reason *why) {
    char path[PATH_SIZE];
    return wg_environment_load(path_of(entry, "environment", ".csv", path), record, why);
}
