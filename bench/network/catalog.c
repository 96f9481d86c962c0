#include "bench/network/catalog.h"

#include "harness/base/words.h"

#include <string.h>

enum { MAX_NETWORKS = 64, BUILTINS = WG_COUNT(((const char *[]){WG_BUILTIN_NAMES})) };

const char *wg_network_names[MAX_NETWORKS + 1] = {WG_BUILTIN_NAMES};
static wg_network networks[MAX_NETWORKS];
static wg_digest digests[MAX_NETWORKS];

static bool load(size_t index, const char *name, wg_notes *notes, wg_reason *why) {
    if (networks[index].layers) {
        return true;
    }
    if (!wg_load_network(name, &networks[index], notes, why)) {
        wg_network_free(&networks[index]);
        return false;
    }
    digests[index] = wg_network_digest(&networks[index]);
    return true;
}

bool wg_is_builtin_network(const char *name) {
    return wg_find_word(wg_network_names, wg_span_of(name)) < BUILTINS;
}

bool wg_add_network(const char *path, wg_notes *notes, wg_reason *why) {
    size_t index = 0;
    while (wg_network_names[index] && strcmp(wg_network_names[index], path) != 0) {
        index++;
    }
    if (index == MAX_NETWORKS) {
        return wg_refuse(why, "at most %d layer tables go in one run", MAX_NETWORKS - BUILTINS);
    }
    if (!load(index, path, notes, why)) {
        return false;
    }
    if (!wg_network_names[index] && !(wg_network_names[index] = strdup(path))) {
        wg_network_free(&networks[index]);
        return wg_refuse(why, "out of memory");
    }
    return true;
}

const wg_network *wg_catalog_network(int64_t index, wg_reason *why) {
    return load((size_t)index, wg_network_names[index], &(wg_notes){0}, why) ? &networks[index]
                                                                             : NULL;
}

const char *wg_catalog_digest(int64_t index) {
    wg_catalog_network(index, &(wg_reason){{0}});
    return digests[index].text;
}
