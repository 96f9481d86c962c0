#include "bench/tools/compare/side.h"

#include "harness/base/grow.h"
#include "harness/results/result_file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = PATH_MAX + NAME_MAX + 2 };

static const char environment_file[] = "environment.csv";
static const char extension[] = ".csv";

static bool load_table(wg_side *side, const char *path, bool may_be_other, wg_reason *why) {
    wg_table **tables =
        wg_grow(side->tables, &side->table_capacity, side->table_count + 1, sizeof(wg_table *));
    if (!tables) {
        return wg_refuse(why, "out of memory");
    }
    side->tables = tables;
    wg_table *table = wg_load_result_table(path, WG_MAY_BE_TORN, why);
    if (!table) {
        return false;
    }
    if (may_be_other && !wg_holds_timings(table)) {
        wg_table_free(table);
        return true;
    }
    tables[side->table_count++] = table;
    return wg_add_timings(&side->rows, table, why);
}

static bool load_environment(wg_side *side, const char *path, wg_reason *why) {
    return access(path, F_OK) != 0 ||
           (wg_environment_load(path, &side->environment, why) &&
            (!side->environment.lost_some || wg_refuse(why, "out of memory")));
}

static int is_table(const struct dirent *entry) {
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, extension) == 0;
}

static bool load_entry(wg_side *side, const char *name, wg_reason *why) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", side->path, name);
    if (strcmp(name, environment_file) == 0) {
        return load_environment(side, path, why);
    }
    /* A family that was stopped before its first row can leave an empty file. */
    struct stat status;
    return (stat(path, &status) == 0 && status.st_size == 0) || load_table(side, path, true, why);
}

static bool load_folder(wg_side *side, wg_reason *why) {
    struct dirent **entries = NULL;
    int count = scandir(side->path, &entries, is_table, alphasort);
    if (count < 0) {
        return wg_refuse(why, "cannot read a folder (%s): %s", strerror(errno), side->path);
    }
    bool loaded = true;
    for (int i = 0; i < count; i++) {
        loaded = loaded && load_entry(side, entries[i]->d_name, why);
        free(entries[i]);
    }
    free(entries);
    side->is_empty = loaded && side->table_count == 0 && side->environment.count == 0;
    return loaded &&
           (!side->is_empty || wg_refuse(why, "no results are in the folder %s", side->path));
}

/* Only FAMILY.csv is known to belong to the record that lies beside it. */
static bool load_file(wg_side *side, wg_reason *why) {
    if (!load_table(side, side->path, false, why)) {
        return false;
    }
    const char *slash = strrchr(side->path, '/');
    const char *name = slash ? slash + 1 : side->path;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s%s", side->rows.count > 0 ? side->rows.items[0].family : "",
             extension);
    if (strcmp(name, path) != 0) {
        return true;
    }
    snprintf(path, sizeof path, "%.*s%s", (int)(name - side->path), side->path, environment_file);
    return load_environment(side, path, why);
}

bool wg_load_side(const char *path, wg_side *side, wg_reason *why) {
    *side = (wg_side){.path = path};
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!(is_folder ? load_folder : load_file)(side, why)) {
        return false;
    }
    wg_settle_timings(&side->rows);
    return true;
}

void wg_side_free(wg_side *side) {
    wg_timings_free(&side->rows);
    wg_environment_free(&side->environment);
    for (size_t i = 0; i < side->table_count; i++) {
        wg_table_free(side->tables[i]);
    }
    free(side->tables);
}

const char *wg_side_mode(const wg_side *side) {
    const char *mode = side->rows.count > 0 ? side->rows.items[0].mode : NULL;
    for (size_t i = 1; i < side->rows.count; i++) {
        if (strcmp(side->rows.items[i].mode, mode) != 0) {
            return NULL;
        }
    }
    return mode;
}

bool wg_side_names_device(const wg_side *side) {
    return *wg_environment_get(&side->environment, "device") != '\0';
}

/* Two cards of one model may be compared. A MIG slice, or fewer host threads, is another device. */
bool wg_check_devices(const wg_side *one, const char *one_name, const wg_side *other,
                      const char *other_name, wg_reason *why) {
    static const char *const keys[] = {"device", "device_kind", "sm_count"};
    for (size_t i = 0; i < WG_COUNT(keys); i++) {
        const char *was = wg_environment_get(&one->environment, keys[i]);
        const char *is = wg_environment_get(&other->environment, keys[i]);
        if (*was && *is && strcmp(was, is) != 0) {
            return wg_refuse(why,
                             "%s is '%.48s' in %.40s and '%.48s' in %.40s; --across-cards compares "
                             "them all the same",
                             keys[i], was, one_name, is, other_name);
        }
    }
    return true;
}
