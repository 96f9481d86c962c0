#include "bench/tools/plot/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/base/mkdir.h"

/* The cause comes first, where a long path cannot push it out of the reason. */
static bool cannot(wg_reason *why, const char *action, const char *path) {
    return wg_refuse(why, "cannot %s (%s): %s", action, strerror(errno), path);
}

bool wg_format_path(wg_path *path, wg_reason *why, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    return (length >= 0 && (size_t)length < sizeof path->text) ||
           wg_refuse(why, "a path is too long: %s", path->text);
}

wg_path wg_last_name(const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') {
        end--;
    }
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') {
        start--;
    }
    wg_path name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(end - start), path + start);
    return name;
}

bool wg_ensure_folder(const char *folder, wg_reason *why) {
    wg_path inside;
    return wg_format_path(&inside, why, "%s/", folder) &&
           (wg_make_folders(folder) || cannot(why, "create a folder", folder)) &&
           (access(inside.text, W_OK) == 0 || cannot(why, "write to a folder", folder));
}

bool wg_make_scratch(wg_path *folder, wg_reason *why) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) {
        parent = "/tmp";
    }
    return wg_format_path(folder, why, "%s/warpgauge-plot-XXXXXX", parent) &&
           (mkdtemp(folder->text) || cannot(why, "create a temporary folder", parent));
}

void wg_remove_scratch(const wg_path *folder) {
    DIR *listing = opendir(folder->text);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    rmdir(folder->text);
}

FILE *wg_begin_file(const wg_path *path, wg_reason *why) {
    FILE *file = fopen(path->text, "wb");
    if (!file) {
        cannot(why, "create a file", path->text);
    }
    return file;
}

bool wg_end_file(FILE *file, const wg_path *path, wg_reason *why) {
    const bool written = !ferror(file);
    return (fclose(file) == 0 && written) || cannot(why, "write a file", path->text);
}

static bool copy_file(const wg_path *from, const wg_path *to, wg_reason *why) {
    FILE *source = fopen(from->text, "rb");
    if (!source) {
        return cannot(why, "read a file", from->text);
    }
    FILE *target = wg_begin_file(to, why);
    char block[BUFSIZ];
    while (target && !feof(source) && !ferror(source)) {
        fwrite(block, 1, fread(block, 1, sizeof block, source), target);
    }
    const bool copied = target && wg_end_file(target, to, why) &&
                        (!ferror(source) || cannot(why, "read a file", from->text));
    fclose(source);
    return copied;
}

bool wg_move_file(const wg_path *from, const wg_path *to, wg_reason *why) {
    return rename(from->text, to->text) == 0 || cannot(why, "replace a file", to->text);
}

bool wg_replace_file(const wg_path *from, const wg_path *to, wg_reason *why) {
    wg_path part;
    if (!wg_format_path(&part, why, "%s.part", to->text)) {
        return false;
    }
    const bool replaced = copy_file(from, &part, why) && wg_move_file(&part, to, why);
    if (!replaced) {
        unlink(part.text);
    }
    return replaced;
}
