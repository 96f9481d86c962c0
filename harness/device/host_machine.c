#include "harness/device/host_machine.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, ASSUMED_CACHE_BYTES = 32 << 20 };

/* The rest of the first line that starts with `key`, less the separator. */
static bool read_field(const char *path, const char *key, char value[WG_NAME_SIZE]) {
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    char line[WG_TEXT_SIZE];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strncmp(line, key, strlen(key)) == 0;
    }
    (void)fclose(file);
    if (found) {
        const char *rest = line + strlen(key);
        rest += strspn(rest, " \t:");
        (void)snprintf(value, WG_NAME_SIZE, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    return found;
}

double wg_read_system_number(const char *path, const char *key) {
    char value[WG_NAME_SIZE];
    return read_field(path, key, value) ? (double)strtoll(value, NULL, 10) : (double)NAN;
}

/* 0 where there is no such number. */
static size_t read_size(const char *path, const char *key) {
    return (size_t)fmax(wg_read_system_number(path, key), 0);
}

static int64_t last_level_cache_bytes(void) {
#ifdef _SC_LEVEL3_CACHE_SIZE
    const long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    if (bytes > 0) {
        return bytes;
    }
#endif
    return ASSUMED_CACHE_BYTES;
}

wg_device wg_describe_host(void) {
    wg_device device = {.name = "CPU",
                        .sm_count = omp_get_max_threads(),
                        .threads_per_sm = 1,
                        .l2_bytes = last_level_cache_bytes(),
                        .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    (void)read_field("/proc/cpuinfo", "model name", device.name);
    return device;
}

bool wg_name_processor(char name[WG_TEXT_SIZE]) {
    (void)snprintf(name, WG_TEXT_SIZE, "%s (family %zu, model %zu)", wg_describe_host().name,
                   read_size("/proc/cpuinfo", "cpu family"), read_size("/proc/cpuinfo", "model\t"));
    return read_size("/proc/cpuinfo", "cpu family") > 0;
}

size_t wg_host_free_bytes(void) {
    size_t bytes = read_size("/proc/meminfo", "MemAvailable") * KIB;
    if (bytes == 0) {
        bytes = (size_t)(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
    }
    const size_t limit = read_size("/sys/fs/cgroup/memory.max", "");
    const size_t used = read_size("/sys/fs/cgroup/memory.stat", "anon ");
    if (limit == 0) {
        return bytes;
    }
    const size_t allowed = limit > used ? limit - used : 0;
    return allowed < bytes ? allowed : bytes;
}
